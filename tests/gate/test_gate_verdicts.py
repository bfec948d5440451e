"""No pass without a comparison, and no blame for what is not the candidate's."""

import json
import shlex
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stored_reports import PASS, bootgate, image, passed, variant, written

from bootgate.gate import compare, explain, waivers
from bootgate.gate.compare import Side
from bootgate.report import files
from bootgate.runner import child

GOOD = files.read(PASS)
FIRST, SECOND = (test.id for test in GOOD.tests[:2])
OLDEST = PASS.with_name("format-1-pass.json")


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def no_boot(monkeypatch):
    monkeypatch.setattr(child, "run", lambda *_: pytest.fail("a run was started"))


def gate(candidate, baseline=PASS, *more):
    return bootgate("gate", "--candidate", candidate, "--baseline", baseline, *more)


def waiving(*names):
    entries = [{"name": name, "reason": "known", "expires": "2999-01-01"} for name in names]
    Path("waivers.yaml").write_text(json.dumps(entries))
    return "--waivers=waivers.yaml"


def without(*areas):
    recorded = json.loads(PASS.read_text())["behaviour"]
    return {role: {k: v for k, v in recorded[role].items() if k not in areas} for role in recorded}


LOSSES = {
    "pod.seccomp": "filtered",
    "pod.capabilities": "CHOWN",
    "pod.cgroup.pids": "100",
    "pod.rlimit.nofile.hard": "1024",
    "daemon.kubelet.TasksMax": "512",
    "mount./var/lib/kubelet": "noexec",
    "kubelet.rotateCertificates": None,
    "sysctl.net.core.somaxconn": "128",
}
hosts = st.dictionaries(
    st.sampled_from(["cgroups", "cores", "engine", "kernel", "memory", "users"]),
    st.sampled_from(["1", "64", "podman", "6.8.0", "7Gi"]),
)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(hosts, hosts, st.sampled_from(sorted(LOSSES)))
def test_whatever_the_two_hosts_a_loss_is_never_a_pass(old_host, new_host, lost):
    old, new = GOOD.model_copy(deep=True), GOOD.model_copy(deep=True)
    area, _, key = lost.partition(".")
    for report, host in ((old, old_host), (new, new_host)):
        for areas in report.behaviour.values():
            areas["host"].values |= host
    values = new.behaviour["worker"][area].values
    values.update({key: LOSSES[lost]}) if LOSSES[lost] else values.pop(key)
    assert compare.decide(Side(new), Side(old), (), date.min).verdict != "pass"


@pytest.mark.parametrize("behaviour", [{}, without("sysctl"), {"worker": without()["worker"]}])
def test_what_one_side_did_not_record_is_no_verdict(behaviour):
    lacking = variant("lacking.json", behaviour=behaviour)
    assert gate(lacking) == 3
    assert not written()["renewal"]
    assert gate(PASS, lacking, waiving("*")) == 3
    assert written()["renewal"][0] in Path("results/summary.md").read_text()


def test_an_outdated_baseline_blames_no_change_on_the_candidate_but_hides_no_failure():
    old = variant("old.json", behaviour=without("sysctl"))
    assert gate(image("new.json", {"kubelet.maxPods": "9"}), old) == 3
    assert gate(image("new.json", failed=[FIRST]), old) == 1


@pytest.mark.usefixtures("no_boot")
@pytest.mark.parametrize("old", [OLDEST, PASS])
def test_an_outdated_baseline_costs_no_run_and_its_renewal_is_printed(old, capsys):
    assert gate("node:new", variant("old base.json", of=old, behaviour=without("sysctl"))) == 3
    run, promote = map(shlex.split, written()["renewal"])
    assert run[:-2] == shlex.split(files.read(old).command)
    assert promote == ["bootgate", "promote", run[-1], "--baseline", "old base.json"]
    assert shlex.join(run) in capsys.readouterr().out


@pytest.mark.usefixtures("no_boot")
@pytest.mark.parametrize("candidate", [PASS, "node:new"])
@pytest.mark.parametrize(
    ("baseline", "said"),
    [
        ({"setting": {"suite": "default"}}, "--suite default"),
        ({"setting": {"suite": "", "rollout": "replace"}, "suite_tests": None}, "of a rollout"),
        ({"shard": {"index": 1, "count": 2, "planned": [], "code": "", "inputs": ""}}, "shard 1"),
        ({"setting": {"selection": "-k a"}, "tests": passed(FIRST)}, "only -k a"),
        ({"setting": {"added_tests": ["mine"], "own_tests": True}}, "--tests mine"),
        ({"skipped": [FIRST], "failed": [SECOND]}, "before its last test"),
    ],
)
def test_a_baseline_that_the_candidate_cannot_be_held_to_is_bad_input(
    candidate, baseline, said, capsys
):
    suite = [] if candidate == PASS else ["--suite=smoke"]
    assert gate(candidate, image("old.json", **baseline), *suite) == 2
    assert said in capsys.readouterr().err


@pytest.mark.usefixtures("no_boot")
def test_an_image_is_not_held_to_a_report_of_another_profile(capsys):
    calico = variant("calico.json", setting={"profile": "kind-calico", "cni": "calico"})
    assert gate("node:new", calico) == gate(calico, "node:old") == 2
    assert capsys.readouterr().err.count("give its profile as --profile") == 2


def test_a_larger_suite_may_be_held_to_a_smaller():
    assert gate(variant("new.json", setting={"suite": "full"})) == 0


def test_a_report_that_does_not_list_its_suite_is_no_candidate(capsys):
    assert bootgate("gate", "--candidate", OLDEST) == 2
    assert "run its image again" in capsys.readouterr().err


@pytest.mark.parametrize("stopped_early", [False, True])
def test_tests_that_never_ran_give_no_verdict(stopped_early):
    new = image("new.json", failed=[FIRST], skipped=[SECOND], stopped_early=stopped_early)
    assert gate(new, PASS, waiving(FIRST, SECOND)) == 3
    assert gate(new) == 1
    assert [each["name"] for each in written()["regressions"]] == [FIRST]


def test_a_failed_unit_is_waived_alone():
    report = json.loads(Path(image("new.json", failed=[FIRST, SECOND])).read_text())
    report["tests"][0]["failed_units"] = ["a.service", "b.mount"]
    report["tests"][1]["failed_units"] = ["a.service"]
    Path("new.json").write_text(json.dumps(report))
    assert gate("new.json", PASS, waiving("a.service")) == 1
    assert [each["name"] for each in written()["decisions"]] == ["b.mount"]
    assert gate("new.json", PASS, waiving("a.service", "*.mount")) == 0
    assert gate("new.json", PASS, waiving(FIRST, SECOND)) == 0


def with_own(file, *ids, outcome="passed"):
    own = [each | {"outcome": outcome} for each in passed(*ids)]
    tests = [*json.loads(PASS.read_text())["tests"], *own]
    verdict = "pass" if outcome == "passed" else "fail"
    setting = {"added_tests": ["mine"], "own_tests": True}
    return variant(file, tests=tests, verdict=verdict, setting=setting)


@pytest.mark.parametrize("stored", ["ci/mine/test_a.py", "mine/test_a.py", "test_a.py"])
def test_own_tests_are_known_again_from_any_working_directory(stored):
    old = with_own("old.json", f"{stored}::test_a[x/y]")
    assert gate(with_own("new.json", "mine/test_a.py::test_a[x/y]"), old) == 0
    new = with_own("new.json", "mine/test_a.py::test_a[x/y]", outcome="failed")
    assert gate(new, old) == 1
    assert written()["regressions"][0]["detail"].startswith("newly fails")
    assert gate(new, old, waiving(f"{stored}::*")) == 0


@pytest.mark.parametrize("above", ["", "ci/"])
@pytest.mark.parametrize("kept", [0, 1])
def test_one_own_test_does_not_stand_for_two_whose_paths_end_alike(kept, above):
    both = ["net/test_a.py::test_a", "mine/net/test_a.py::test_a"]
    old = with_own("old.json", *(above + each for each in both))
    assert gate(with_own("new.json", *both), old) == 0
    assert gate(with_own("new.json", both[kept]), old) == 1
    assert [each["name"] for each in written()["regressions"]] == [above + both[1 - kept]]


def test_a_new_own_test_does_not_take_the_history_of_one_whose_path_ends_alike():
    known, added = "net/test_a.py::test_a", "mine/net/test_a.py::test_a"
    new = with_own("new.json", known, added, outcome="failed")
    assert gate(new, with_own("old.json", known, outcome="failed")) == 1
    assert [each["old"] for each in written()["regressions"]] == ["failed", None]


@pytest.mark.parametrize("other", ["test_dns.py", "theirs/test_dns.py", "ne/test_dns.py"])
def test_a_waiver_for_another_file_of_that_name_covers_no_own_test(other):
    new = with_own("new.json", "mine/test_dns.py::test_a", outcome="failed")
    assert gate(new, PASS, waiving(f"{other}::*")) == 1


def test_a_stored_candidate_must_have_run_the_tests_that_are_given(capsys):
    new = with_own("new.json", "ci/mine/test_a.py::test_a")
    Path("mine").mkdir()
    assert gate(new, PASS, "--tests=mine") == 2
    assert "holds no test" in capsys.readouterr().err
    Path("mine/test_a.py").write_text("def test_a(worker): pass\n")
    assert gate(new, PASS, "--tests=mine") == 0
    Path("mine/test_a.py").write_text("def test_a(worker): pass\ndef test_b(worker): pass\n")
    assert gate(new, PASS, "--tests=mine") == 2
    assert "test_a.py::test_b" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["kubelet.maxPods", "kubelet.*", "*"])
def test_a_waiver_with_no_from_and_to_accepts_no_change_and_gets_its_replacement(name, capsys):
    new = image("new.json", {"kubelet.maxPods": "50"})
    assert gate(new, PASS, waiving(name)) == 1
    (replacement,) = written()["replacements"]
    assert replacement in capsys.readouterr().out
    Path("waivers.yaml").write_text(replacement)
    assert waivers.load(Path("waivers.yaml"))[0].reason == "known"
    assert gate(new, PASS, "--waivers=waivers.yaml") == 0


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ("from: 110, to: 50", 0),
        ("from: 110, to: 5", 1),
        ("from: 110, to: '*'", 1),
        ("from: 100, to: 50", 1),
        ("from: 110, to: 50, expires: 2020-01-01", 1),
        ("from: 110, to: 50, profile: kind-calico", 1),
        ("to: 50, expires: 2999-01-01", 2),
        ("from: 110, to: 50, kind: test", 2),
    ],
)
def test_an_acceptance_is_for_that_very_change(keys, code):
    Path("w.yaml").write_text(f"- {{name: kubelet.maxPods, reason: r, {keys}}}")
    assert gate(image("new.json", {"kubelet.maxPods": "50"}), PASS, "--waivers=w.yaml") == code


@pytest.mark.parametrize("gone", ["absent", "null", ""])
def test_a_value_that_is_gone_is_written_as_absent_or_null(gone):
    old = image("old.json", {"unit.logrotate.timer": "enabled"})
    assert gate(PASS, old) == 1
    Path("w.yaml").write_text(
        f"- name: unit.logrotate.timer\n  from: enabled\n  to: {gone}\n  reason: r"
    )
    assert gate(PASS, old, "--waivers=w.yaml") == 0


def test_warnings_are_compared_whatever_the_nodes_were_called(capsys):
    def warned(file, cluster, *warnings):
        nodes = [f"{cluster}-control-plane", f"{cluster}-worker"]
        said = [f"{nodes[1]} {each}" for each in warnings]
        return variant(file, warnings=said, setting={"nodes": nodes})

    old = warned("old.json", "bootgate-run-aa11", "took 12 s", "had swap")
    assert gate(warned("new.json", "bootgate-run-bb22", "took 9.5 s", "asked a registry"), old) == 0
    assert [each["on"] for each in written()["warnings"]] == ["candidate", "both", "baseline"]
    for shown in (capsys.readouterr().out, Path("results/summary.md").read_text()):
        assert "New warning: worker asked a registry" in shown
    assert "had swap" in Path("results/report.html").read_text()


@pytest.mark.parametrize(("trouble", "code"), [(RecursionError, 1), (KeyboardInterrupt, 130)])
def test_nothing_in_the_comparison_of_the_images_loses_the_verdict(trouble, code, monkeypatch):
    def opened(*_):
        raise trouble

    broken = files.read(Path(image("new.json", failed=[FIRST])))
    monkeypatch.setattr(child, "run", lambda *_: broken)
    monkeypatch.setattr(explain.images, "opened", opened)
    monkeypatch.setattr("bootgate.gate.renewal.foreseen", lambda _: [])
    assert gate("node:new", PASS, "--suite=smoke") == code
    assert written()["verdict"] == "fail"


@pytest.mark.usefixtures("no_boot")
def test_a_rollout_over_too_many_releases_is_refused_before_anything_runs(capsys):
    assert gate(PASS, variant("old.json", setting={"kubernetes": "1.31.0"}), "--rollout") == 2
    assert "version skew" in capsys.readouterr().err
