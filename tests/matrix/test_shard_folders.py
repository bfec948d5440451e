"""Merging takes only shards of one run, and loses nothing of theirs."""

import json
from pathlib import Path

import pytest
from stored_reports import RECORDED, bootgate, variant

from bootgate.core.errors import HostError
from bootgate.matrix import launch

TESTS = json.loads(RECORDED.read_text())["tests"]
CELL = Path("results/matrix/cells/kind-flannel-1.34")


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shard(index, place, **fields):
    about = {"index": index, "count": 2, "code": "c", "inputs": "i"}
    about["planned"] = sorted(each["id"] for each in TESTS)
    fields.setdefault("tests", TESTS[index - 1 :: 2])
    variant(Path(place, "report.json"), of=RECORDED, shard=about, **fields)
    return place


def failing(tests):
    return {"tests": [tests[0] | {"outcome": "failed"}, *tests[1:]], "verdict": "fail"}


def waiving_the_first():
    Path("w.yaml").write_text(f"- {{name: '{TESTS[0]['id']}', reason: r, expires: 2999-01-01}}")
    return "--waivers=w.yaml"


def test_a_waiver_for_one_shards_test_does_not_ship_what_failed_outside_anothers():
    parts = shard(1, "a", **failing(TESTS[::2])), shard(2, "b", verdict="fail", reason="it broke")
    assert bootgate("merge", *parts, "--out=whole") == 1
    assert bootgate("gate", "--candidate=whole", waiving_the_first()) == 1


def test_old_shards_whose_failure_is_waived_do_not_stand_for_a_run_with_another():
    shard(1, CELL / "shard-1", **failing(TESTS[::2])), shard(2, CELL / "shard-2")
    assert bootgate("matrix", "merge", CELL.name, waiving_the_first()) == 0
    variant(CELL / "report.json", of=RECORDED, **failing(TESTS[::-1]))
    assert bootgate("matrix", "merge", CELL.name, waiving_the_first()) == 3


def test_a_second_record_of_behaviour_is_not_dropped():
    other = {"worker": {"pod": {"values": {"seccomp": "filtered"}}}}
    assert bootgate("merge", shard(1, "a"), shard(2, "b", behaviour=other)) == 2


@pytest.mark.parametrize(
    "setting",
    [
        {"timeout_scale": 4},
        {"cni": "calico"},
        {"nodes": ["one"]},
        {"profile_keys": {"a": "b"}},
        {"added_tests": ["ci"]},
    ],
)
def test_shards_that_were_not_run_alike_are_refused(setting):
    assert bootgate("merge", shard(1, "a"), shard(2, "b", setting=setting)) == 2


def test_each_machine_takes_as_many_jobs_as_it_can():
    assert bootgate("merge", shard(1, "a"), shard(2, "b", setting={"jobs": 4})) == 0


@pytest.mark.parametrize("places", [("shard-0", "shard-1"), ("shard-2", "shard-1")])
def test_the_evidence_of_shards_inside_the_output_folder_is_kept(places):
    bundles = [Path("results", place, "evidence-1.tar.gz") for place in places]
    for index, bundle in enumerate(bundles, 1):
        shard(index, bundle.parent, bundles=[bundle.name], verdict="fail", reason="it failed")
        bundle.write_text(str(index))
    assert bootgate("merge", *(bundle.parent for bundle in bundles)) == 1
    copies = json.loads(Path("results/report.json").read_text())["bundles"]
    assert [bundle.read_text() for bundle in bundles] == ["1", "2"]
    assert [Path("results", copy).read_text() for copy in copies] == ["1", "2"]


def test_an_old_report_does_not_stand_for_shards_that_failed_or_left_none():
    variant(CELL / "report.json", of=RECORDED)
    (CELL / "shard-1").mkdir()
    assert bootgate("matrix", "merge", CELL.name) == 0
    (CELL / "shard-1/console.log").touch()
    assert bootgate("matrix", "merge", CELL.name) == 3
    for index in (1, 2):
        shard(index, CELL / f"shard-{index}", verdict="fail", reason="it failed")
    assert bootgate("matrix", "merge", CELL.name) == 3


def test_a_cells_shards_may_have_been_merged_already():
    assert bootgate("merge", *(shard(n, CELL / f"shard-{n}") for n in (1, 2)), "--out", CELL) == 0
    assert bootgate("matrix", "merge", CELL.name) == 0


def test_a_shard_that_could_not_run_gives_its_own_reason(monkeypatch):
    def run(arguments, out):
        raise HostError("it was killed")

    monkeypatch.setattr(launch.child, "run", run)
    assert bootgate("matrix", "run", CELL.name, "--shard=2/2") == 3
    shard(1, CELL / "shard-1")

    assert bootgate("matrix", "merge", CELL.name) == 3
    (cell,) = json.loads(Path("results/matrix/matrix.json").read_text())["cells"]
    assert cell["reason"].endswith("shard-2: it was killed")
