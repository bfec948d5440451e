"""Jobs and shards: every test runs once, and only all the shards of one run make a pass."""

import json
import re
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from stored_reports import RECORDED, bootgate, variant

from bootgate.config.profile.options import ClusterOptions
from bootgate.core import paths, process
from bootgate.runner import capacity, child, identity, marks, order, risks, split
from bootgate.runner.marks import Marks
from bootgate.runner.settings import RunSettings

TESTS = json.loads(RECORDED.read_text())["tests"]


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def suite(pytester):
    plugins = ["-p", "bootgate.plugin.hooks", "-p", "no:pytest11.testinfra", "-c", "/dev/null"]
    _, recorder = pytester.inline_genitems(*plugins, "--bootgate-suite=full", paths.SCENARIOS)
    return recorder.getcall("pytest_collection_finish").session.items


@pytest.mark.parametrize("share_out", [split.into, split.shards])
def test_any_split_has_each_test_once_and_keeps_a_shared_fault_together(suite, share_out):
    def named(parts):
        return [sorted(map(marks.identify, part)) for part in parts]

    for count in (1, 2, 4, 8):
        parts = share_out(count, suite)
        assert len(parts) == count
        assert sorted(sum(named(parts), [])) == named([suite])[0]  # noqa: RUF017
        assert named(parts) == named(share_out(count, suite[::-1]))
        for step in order.steps(suite, broad_first=False, shuffle=None):
            if Marks.of(step[0]).disruptive:
                assert any({*step} <= {*part} for part in parts)


def test_one_shard_alone_pays_for_a_cluster_without_pod_cidrs(suite):
    default = [item for item in suite if marks.in_suite(item, "default")]
    stages = [{Marks.of(item).stage for item in part} for part in split.shards(4, default)]
    assert sum("no-pod-cidr" in each for each in stages) == 1


@pytest.mark.parametrize("count", [2, 4])
def test_the_first_job_begins_with_no_policy_enforcer(suite, count):
    first, *others = split.into(count, suite)
    assert not any(map(split.brings_enforcer, first))
    assert any(split.brings_enforcer(item) for part in others for item in part)


def test_a_scenario_that_speaks_of_policy_is_marked_for_it(suite):
    named = [item for item in suite if re.search(r"under_policy|policy\.py", item.nodeid)]
    assert named
    assert all(map(marks.uses_policy, named))


def test_broad_checks_lead_a_run_that_fails_fast(suite):
    first = order.steps(suite, broad_first=True, shuffle=None)[0]
    assert all(map(order.is_broad, first))
    assert len(first) > 10


@pytest.mark.parametrize(
    ("path", "first"),
    [
        ("/etc/systemd/system/containerd.service", "test_enabled.py"),
        ("/etc/containerd/certs.d/r.example/hosts.toml", "test_pulls.py"),
        ("/etc/default/kubelet", "test_exposure.py"),
        ("/etc/cron.daily/tidy", "scheduled_jobs"),
        ("/etc/systemd/network/90-all.network", "test_traffic.py"),
    ],
)
def test_what_a_change_puts_at_risk_leads_in_the_first_job(suite, path, first):
    risks.mark(suite, risks.changed_parts({path: "old"}, {path: "new"}))
    own = split.into(2, suite, broad_first=True)[0]
    leading = order.steps(own, broad_first=True, shuffle=None)[0]
    assert all(map(risks.is_at_risk, leading))
    assert any(first in item.nodeid for item in leading)


def test_every_risk_names_scenarios_that_exist(suite):
    for pattern in (each for part in risks.PARTS.values() for each in part.tests.split("|")):
        assert any(re.search(pattern, marks.identify(item)) for item in suite), pattern


def test_a_change_to_everything_prefers_no_test():
    paths = "/usr/bin/kubelet", "/usr/bin/containerd", "/etc/fstab", "/etc/crontab"
    assert not risks.changed_parts({}, dict.fromkeys(paths, "new"))


def shard(index, count=2, *, code="c", **fields):
    about = {"index": index, "count": count, "code": code, "inputs": "i"}
    about["planned"] = sorted(each["id"] for each in TESTS)
    fields = {"tests": TESTS[index - 1 :: 2], "shard": about} | fields
    return Path(variant(f"shard-{index}/report.json", of=RECORDED, **fields)).parent


def test_all_the_shards_make_a_report_that_the_gate_takes():
    assert bootgate("merge", shard(2), shard(1), "--out", "whole") == 0
    assert bootgate("gate", "--candidate", "whole", "--suite", "smoke") == 0
    assert bootgate("gate", "--candidate", "shard-1") == 2


@pytest.mark.parametrize(
    ("second", "code"),
    [
        (None, 3),
        ({"tests": []}, 3),
        ({"verdict": "error", "reason": "no engine"}, 3),
        ({"verdict": "fail", "reason": "it failed"}, 1),
        ({"count": 3}, 2),
        ({"code": "other"}, 2),
        ({"image": {"ref": "node", "digest": "sha256:other"}}, 2),
        ({"setting": {"profile": "kind-calico"}}, 2),
        ({"setting": {"kubernetes": "1.33.4"}}, 2),
        ({"shard": None}, 2),
    ],
)
def test_a_missing_or_foreign_shard_is_never_green(second, code):
    others = [] if second is None else [shard(2, **second)]
    assert bootgate("merge", shard(1), *others, "--out", "whole") == code
    if code == 2:
        assert not Path("whole/report.json").exists()
    else:
        assert bootgate("gate", "--candidate", "whole", "--suite", "smoke") == code


def test_the_matrix_joins_a_cells_shards():
    cell = Path("results/matrix/cells/kind-flannel-1.34")
    cell.mkdir(parents=True)
    shard(1).rename(cell / "shard-1")
    assert bootgate("matrix", "merge", cell.name) == 3
    shard(2).rename(cell / "shard-2")
    assert bootgate("matrix", "merge", cell.name) == 0


@pytest.mark.parametrize(
    "flags",
    [
        *(["--shard", given] for given in ("0/2", "3/2", "2", "", "1/999")),
        *(["--jobs", "0"], ["--jobs", "2", "--keep"], ["--jobs", "2", "--name", "lab"]),
        ["--tests", "nowhere"],
    ],
)
def test_what_cannot_be_done_is_refused(flags, capsys):
    assert bootgate("run", *flags) == 2
    assert flags[0] in capsys.readouterr().err


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000"}),
        (
            "3:cpu,cpuacct:/a",
            {"cpu/a/cpu.cfs_quota_us": "50000", "cpu/a/cpu.cfs_period_us": "100000"},
        ),
    ],
)
def test_the_tightest_cgroup_limits_the_cores(membership, files, tmp_path):
    every = {f"sys/fs/cgroup/{name}": files[name] for name in files}
    for name, text in (every | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert capacity.cores(tmp_path) == 0.5


def test_added_tests_join_the_suite_even_under_our_own_file_names():
    Path("mine").mkdir()
    Path("mine/steps.py").write_text("MINE = 1")
    Path("mine/test_dns.py").write_text("from steps import MINE\ndef test_mine(cluster): ...")
    run = [sys.executable, "-m", "bootgate", "run", "--suite=smoke", "--tests=mine"]
    listed = process.run([*run, "--", "--collect-only"], timeout=120).stdout
    assert "mine/test_dns.py::test_mine" in listed
    assert "test_dns_finds_a_new_service" in listed


def listing(*words, cwd=None):
    run = [*child.PROGRAM, "run", "--suite=smoke", *words, "--collect-only"]
    return process.run(run, timeout=120, check=False, cwd=cwd)


def test_an_added_test_has_one_id_from_any_folder_and_is_found_by_it():
    Path("ci/mine").mkdir(parents=True)
    Path("ci/mine/test_a.py").write_text("def test_mine(cluster): ...")
    name = "mine/test_a.py::test_mine"
    assert name in listing("--tests=.", "--", cwd=Path("ci/mine")).stdout.splitlines()
    assert name in listing("--tests=ci/mine/test_a.py", "--", name).stdout.splitlines()


@pytest.mark.parametrize(
    "words", [["--tests=empty", "--", "-k", "dns"], ["--", "test_dns.py", "empty"]]
)
def test_a_folder_with_no_test_is_refused(words):
    Path("empty").mkdir()
    Path("empty/dns_tests.py").write_text("def test_mine(cluster): ...")
    refused = listing(*words)
    assert (refused.code, "empty holds no test" in refused.stderr) == (2, True)


def test_a_listing_of_one_shard_is_refused():
    refused = listing("--shard=1/2", "--")
    assert (refused.code, "leave out the shard" in refused.stderr) == (2, True)
    assert ".py::" not in refused.stdout


@pytest.mark.parametrize("file", ["app.tar", "assets/image.tar", "mine/test_a.py"])
def test_inputs_are_told_apart_by_content_and_not_by_place(file, tmp_path):
    def inputs(name, content):
        folder = tmp_path / name
        for each in ("app.tar", "assets/image.tar", "mine/test_a.py"):
            (folder / each).parent.mkdir(parents=True, exist_ok=True)
            (folder / each).write_text(content if each == file else "same")
        (folder / "p.yaml").write_text("provider: kind\ncni: flannel\npodImages: [app.tar]\n")
        options = ClusterOptions(str(folder / "p.yaml"), assets=folder / "assets")
        return identity.inputs(RunSettings(options, tests=(folder / "mine",)))

    assert inputs("here", "one") == inputs("there", "one") != inputs("changed", "two")


@pytest.mark.parametrize(("free", "clusters"), [(1e12, 8), (14e9, 3), (1e9, 1)])
def test_free_disk_space_limits_the_jobs(monkeypatch, free, clusters):
    monkeypatch.setattr(capacity, "cores", lambda: 64)
    monkeypatch.setattr(capacity, "memory", lambda: 1e12)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    assert capacity.clusters(ClusterOptions().resolve(), None) == clusters
