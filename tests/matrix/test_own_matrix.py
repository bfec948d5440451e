"""A user's matrix file, and the trend of its nights."""

import json
import shlex
from pathlib import Path

import pytest
from stored_reports import RECORDED, bootgate, variant

from bootgate.core.errors import HostError
from bootgate.matrix import launch

TESTS = json.loads(RECORDED.read_text())["tests"]
CELL = "kind-flannel-node-stable"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ci").mkdir()
    Path("ci/My site.yaml").write_text("provider: kubeadm\ncni: calico\nimage: site/node:7\n")


def matrix(text):
    Path("ci/matrix.yaml").write_text(text)
    return "--matrix=ci/matrix.yaml"


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        (
            "profiles: [kind-flannel, My site.yaml]\nimages: r/node:stable\nkubernetes: 1.30",
            f"{CELL} kind-flannel-1.30 my-site-node-stable my-site-1.30",
        ),
        ("profiles: My site.yaml", "my-site-node-7"),
        ("cells: [{label: Gr\u00fcn}, {label: Gru\u0308n}]", "kind-flannel-grun"),
        (
            "images: [a/n:1]\ncells: [{image: b/n:1, label: ../B}]",
            "kind-flannel-n-1 kind-flannel-b",
        ),
    ],
)
def test_each_profile_runs_on_each_image_and_release(text, cells, capsys):
    assert bootgate("matrix", "list", matrix(text)) == 0
    assert capsys.readouterr().out.split() == cells.split()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "it has no cell"),
        ("images: [a/n:1, b/n:1]", "two different cells are named kind-flannel-n-1"),
        ("images: [gone.tar]", "gone.tar is missing"),
        ("profiles: [gone.yaml]", "ci/gone.yaml"),
        ("\nkubernetes: [one]", ":2: kubernetes"),
        ("cells: [{image: n:1, kubernetes: 1.34}]", "leave those out"),
        ("cells: [{machine: vm, rolloutFrom: 1.33}]", ":1: machine: `vm` builds a disk"),
        ("cells: [{machine: vm, kubernetes: newest}]", ":1: machine: `vm` builds a disk"),
    ],
)
def test_a_bad_file_is_refused_before_anything_runs(text, said, capsys):
    assert bootgate("matrix", "run", matrix(text)) == 2
    assert said in capsys.readouterr().err


def test_a_vm_cell_does_not_run_its_profiles_container_image(capsys):
    file = matrix("cells: [{profile: named.yaml, machine: vm}]")
    Path("ci/named.yaml").write_text("provider: kubeadm\ncni: flannel\nimage: n:1\n")
    assert bootgate("matrix", "list", file) == 2
    assert "profile with an image" in capsys.readouterr().err


@pytest.mark.parametrize(("verdict", "code"), [("pass", 0), ("fail", 1), ("error", 3)])
@pytest.mark.parametrize("shard", [[], ["--shard", "1/2"]])
def test_each_cell_is_run_with_the_options_and_judged(monkeypatch, shard, verdict, code):
    def run(arguments, out):
        given.extend(arguments)
        variant(out / "report.json", of=RECORDED, verdict=verdict)

    given, options = [], ["--suite", "smoke", *shard, "--deadline", "9m"]
    monkeypatch.setattr(launch.child, "run", run)
    assert bootgate("matrix", "run", matrix("kubernetes: 1.34"), *options) == code
    assert given == ["--profile", "kind-flannel", "--kubernetes", "1.34", *options]


def night(day, failing=(), digest="a", ref="r.test/node:stable", **fields):
    tests = [t | {"outcome": "failed"} if n in failing else t for n, t in enumerate(TESTS)]
    fields |= {"verdict": "fail", "reason": "a <b>cause</b>"} if failing else {}
    variant(
        f"results/matrix/cells/{CELL}/report.json",
        of=RECORDED,
        started=f"2027-01-{day:02}T02:00:00+00:00",
        image={"ref": ref, "digest": digest, "source": "named"},
        tests=tests,
        **fields,
    )
    return bootgate("matrix", "merge", matrix("images: [r.test/node:stable]"))


@pytest.fixture
def trend(capsys):
    def said(*flags):
        capsys.readouterr()
        assert bootgate("matrix", "trend", *flags) == 0
        return " ".join(capsys.readouterr().out.split())

    return said


def test_a_report_of_another_image_is_no_result():
    assert night(1) == 0
    assert night(2, ref="r.test/other/node:stable") == 3


def test_a_break_is_dated_and_one_that_a_new_image_mends_is_not_flaky(trend):
    night(1), night(2, [0], "b"), night(3, verdict="error"), night(4, [0], "b")
    assert "broke on 2027-01-02 02:00, with a new image, and still fails" in trend()
    night(5, digest="c")
    assert "passed again on 2027-01-05" in trend()
    assert "flaky" not in trend()
    assert "<b>cause" not in Path("results/matrix/trend.html").read_text()
    assert "was failing already on 2027-01-04" in trend("--last=2")


def test_a_test_that_comes_and_goes_on_one_image_is_flaky(trend):
    night(1), night(2, [3]), night(2, [3]), night(3)
    assert f"{TESTS[3]['id']} is flaky; it failed on 1 of 3 nights" in trend()


@pytest.mark.parametrize(
    ("times", "drifts"), [((20, 21, 30, 33), True), ((20, 21, 60, 22), False), ((20, 40), False)]
)
def test_a_timing_drifts_when_the_later_nights_are_slower(trend, times, drifts):
    for day, seconds in enumerate(times, 1):
        night(day, timings={"bootstrap": seconds})
    assert ("bootstrap has drifted from 20.5 s to 30.0 s" in trend()) == drifts


def test_a_test_that_a_smaller_suite_leaves_out_is_not_flaky(trend):
    night(1, [3], setting={"suite": "full"}), night(2)
    assert "flaky" not in trend()


def test_runs_are_told_apart_by_more_than_their_start(trend):
    night(1), night(1, [3]), night(1)
    assert "it failed on 1 of 3 nights" in trend()


def test_the_last_green_run_that_an_earlier_release_kept_is_compared_with():
    green = {"format": 1, "revision": "abc", "report": json.loads(RECORDED.read_text())}
    Path("results/matrix/history").mkdir(parents=True)
    Path(f"results/matrix/history/{CELL}.json").write_text(json.dumps(green))
    assert night(1, [0]) == 1
    assert "Changed since it was green" in Path("results/matrix/summary.md").read_text()


def test_a_slower_kind_of_machine_is_no_drift(trend):
    for day in range(1, 7):
        night(day, timings={"bootstrap": 20 if day < 5 else 90}, host={"cpu": str(day < 5)})
    assert "no timing drifted in 6 night(s)" in trend()


def test_a_damaged_night_is_named_and_none_at_all_is_refused(trend):
    assert bootgate("matrix", "trend") == 2
    night(1)
    Path("results/matrix/history/nights/cut.json").write_text("{")
    assert "cut.json: cut short" in trend()


def test_the_summarys_command_repeats_a_cell_that_could_not_run(monkeypatch):
    def run(arguments, out):
        given.append(arguments)
        raise HostError("no engine")

    given = []
    monkeypatch.setattr(launch.child, "run", run)
    Path("ci/My matrix.yaml").write_text("profiles: [My site.yaml]")
    Path("ci/test_site.py").write_text("def test_site(worker): assert worker")
    options = ("--matrix=ci/My matrix.yaml", "--suite=smoke", "--tests=ci/test_site.py")
    assert bootgate("matrix", "run", *options) == 3
    (cell,) = json.loads(Path("results/matrix/matrix.json").read_text())["cells"]

    assert bootgate(*shlex.split(cell["command"])[1:]) == 3
    first, again = given
    assert again == first


def command_for_a_missing_cell(*options):
    file = matrix("kubernetes: [1.33, 1.34]")
    assert bootgate("matrix", "merge", file, *options) == 3
    missing, _ = json.loads(Path("results/matrix/matrix.json").read_text())["cells"]
    return missing["command"].removeprefix(
        "bootgate matrix run kind-flannel-1.33 --matrix ci/matrix.yaml"
    )


@pytest.mark.parametrize("option", ["--tests=ci/tests", "--config=ci/settings.yaml"])
def test_a_missing_cells_command_has_the_tests_that_the_merge_was_given(option):
    Path("ci/settings.yaml").write_text("tests: tests")
    Path("ci/tests").mkdir()
    assert command_for_a_missing_cell(option) == f" --tests {Path.cwd()}/ci/tests"


@pytest.mark.parametrize(("options", "tests"), [((), "/a/b"), (("--tests=ci",), "ci")])
def test_what_the_merge_was_not_given_is_as_the_other_cells_ran(options, tests):
    variant("results/matrix/cells/kind-flannel-1.34/report.json", setting={"added_tests": ["/a/b"]})
    assert command_for_a_missing_cell(*options) == f" --suite smoke --tests {Path.cwd() / tests}"


def test_a_cell_stays_green_if_the_added_tests_write_beside_themselves(monkeypatch):
    def run(arguments, out):
        variant(out / "report.json", setting={"added_tests": ["ci"], "tests_digest": "earlier"})

    monkeypatch.setattr(launch.child, "run", run)
    assert bootgate("matrix", "run", matrix("kubernetes: 1.34"), "--suite=smoke", "--tests=ci") == 0


@pytest.mark.parametrize("shard", [[], ["--shard=1/2"]])
@pytest.mark.parametrize(("cells", "code"), [("*", 0), ("*-1.33", 3)])
def test_a_non_blocking_cell_decides_only_by_itself(monkeypatch, shard, cells, code):
    def run(arguments, out):
        variant(out / "report.json", verdict="error" if "1.33" in arguments else "pass")

    monkeypatch.setattr(launch.child, "run", run)
    file = matrix("cells: [{kubernetes: 1.34}, {kubernetes: 1.33, blocking: false}]")
    assert bootgate("matrix", "run", file, "--suite=smoke", *shard, cells) == code


def test_a_rollout_to_the_newest_release_gets_that_releases_image(monkeypatch):
    given = []
    monkeypatch.setattr(launch.child, "run", lambda arguments, *_: given.extend(arguments))
    monkeypatch.setattr(launch, "newest_image", lambda repository: f"{repository}:v1.35.0")
    bootgate("matrix", "run", matrix("cells: [{kubernetes: newest, rolloutFrom: 1.34}]"))
    assert given[-2:] == ["--from=1.34", "--to=docker.io/kindest/node:v1.35.0"]
