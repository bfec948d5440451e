"""Behaviour, failing fast, rollouts and baselines that were seen, on reports of real runs."""

import json
from datetime import date
from pathlib import Path

import pytest
from stored_reports import RECORDED, bootgate, variant

from bootgate.config.profile.options import ClusterOptions
from bootgate.gate import compare, fail_fast, runs, seen, waivers
from bootgate.gate.compare import Side
from bootgate.report import files
from bootgate.report.model import TestResult
from bootgate.runner.settings import RunSettings

GOOD = files.read(RECORDED)
DAY = date(2027, 1, 1)


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))


def without_quotas():
    stored = json.loads(RECORDED.read_text())
    stored["behaviour"]["worker"]["kubelet"]["values"]["cpuCFSQuota"] = "false"
    stored["inventory"]["/etc/default/kubelet"] = "KUBELET_EXTRA_ARGS=--cpu-cfs-quota=false\n"
    return variant("new.json", of=RECORDED, **{k: stored[k] for k in ("behaviour", "inventory")})


def failing(*ids, **fields):
    tests = [TestResult(id=name, outcome="failed", seconds=1, message="no") for name in ids]
    tests += [each.model_copy(update={"outcome": "skipped"}) for each in GOOD.tests[5:]]
    return GOOD.model_copy(update={"verdict": "fail", "tests": tests, **fields})


def waiver(name, **keys):
    return waivers.Waiver(name=name, reason="r", expires="2099-01-01", **keys)


def test_a_lost_ability_blocks_with_its_file_and_the_listed_waiver_accepts_it():
    sides = "--candidate", without_quotas(), "--baseline", RECORDED
    assert bootgate("gate", *sides) == 1
    gate = json.loads(Path("results/gate.json").read_text())
    assert [(r["kind"], r["name"]) for r in gate["regressions"]] == [
        ("behaviour", "kubelet.cpuCFSQuota")
    ]
    assert [each["name"] for each in gate["decisions"]] == ["/etc/default/kubelet"]
    assert gate["findings"][0]["id"] == "behaviour-changed"
    assert "/etc/default/kubelet" in gate["findings"][0]["summary"]

    Path("waivers.yaml").write_text(gate["waiver"])
    assert bootgate("gate", *sides, "--waivers", "waivers.yaml") == 0


def test_the_summary_of_a_pass_says_what_it_does_not_cover():
    assert bootgate("gate", "--candidate", RECORDED, "--baseline", RECORDED) == 0
    summary = Path("results/summary.md").read_text()
    assert "A pass covers" in summary
    assert "kubeadm's preflight checks" in summary


def test_a_run_that_stopped_early_is_blocked_for_its_failure_alone_and_no_waiver_ships_it():
    stopped = Side(failing("a.py::test", stopped_early=True))
    blocked = compare.decide(stopped, Side(GOOD), [], DAY)
    assert [each.name for each in blocked.regressions] == ["a.py::test"]
    assert compare.decide(stopped, Side(GOOD), [waiver("*")], DAY).verdict == "error"


def test_a_gates_run_does_not_stop_at_what_is_waived():
    worse = files.read(Path(without_quotas())).behaviour
    strict = fail_fast.GateJudge([], GOOD.behaviour)
    accepted = waiver("kubelet.cpuCFSQuota", to="false", **{"from": "true"})
    lenient = fail_fast.GateJudge([waiver("a.py::*"), waiver("a.mount"), accepted], GOOD.behaviour)
    assert not lenient.ends_at("b.py::test", GOOD.setting, ["a.mount"])
    assert lenient.ends_at("b.py::test", GOOD.setting, ["a.mount", "b.mount"])
    assert strict.ends_at("a.py::test", GOOD.setting)
    assert "cpuCFSQuota" in strict.objection(worse, GOOD.setting)
    assert not lenient.ends_at("a.py::test", GOOD.setting)
    assert not lenient.objection(worse, GOOD.setting)


def decide_with(rollout, allowed=()):
    sides = [runs.Source(role, Path(role), stored=GOOD) for role in ("candidate", "baseline")]
    return runs.decide(*sides, allowed, runs.Course(rollout=lambda: rollout))[0]


def test_a_failed_step_of_the_rollout_blocks_and_a_waiver_for_it_ships_no_later_step():
    rollout = failing("rollout::join-worker")
    rollout.tests.insert(0, TestResult(id="rollout::start", outcome="passed", seconds=1))
    first = decide_with(rollout).regressions[0]
    assert (first.kind, first.name) == ("rollout", "rollout::join-worker")
    assert decide_with(rollout, [waiver("rollout::*")]).verdict == "error"


def test_a_rollout_that_fails_before_the_candidate_has_a_part_is_no_verdict():
    assert decide_with(failing("rollout::start")).verdict == "error"
    rollout = failing("rollout::rehearse-worker")
    rollout.tests.insert(0, TestResult(id="rollout::start", outcome="passed", seconds=1))
    assert decide_with(rollout).verdict == "error"


def test_a_baseline_is_used_again_only_if_it_passed_and_everything_is_the_same():
    def key(digest="sha256:1", host=GOOD.host, **settings):
        return seen.key(RunSettings(**settings), digest, host)

    Path("setup.sh").write_text("true")
    scripted = ClusterOptions(node_setup=Path("setup.sh"))
    others = [
        key(digest="sha256:2"),
        key(host=GOOD.host.model_copy(update={"cores": 64})),
        key(suite="full"),
        key(jobs=3),
        key(cluster=ClusterOptions("kubeadm-flannel")),
        key(cluster=scripted),
    ]
    Path("setup.sh").write_text("false")
    others.append(key(cluster=scripted))
    seen.remember(key(), GOOD)
    seen.remember(others[0], failing("a.py::test"))

    assert seen.recall(key()) == GOOD
    assert len({key(), *others}) == 8
    assert not any(map(seen.recall, others))


@pytest.mark.parametrize(("image", "kept"), [("node:1", False), (f"node@sha256:{'0' * 64}", True)])
def test_a_baseline_is_not_kept_when_a_node_has_an_image_whose_tag_can_move(image, kept):
    nodes = f"[{{role: control-plane}}, {{role: worker, image: '{image}'}}]"
    Path("mixed.yaml").write_text(f"provider: kind\ncni: flannel\nnodes: {nodes}\n")
    settings = RunSettings(ClusterOptions("mixed.yaml"))
    assert bool(seen.key(settings, "sha256:1", GOOD.host)) == kept


def test_failing_fast_spares_the_baselines_run(monkeypatch):
    ran = []

    def run(arguments, out):
        ran.append(out.name)
        return failing("a.py::test", stopped_early=True)

    monkeypatch.setattr(runs.child, "run", run)
    sides = [runs.Source(role, Path(role), arguments=["-"]) for role in ("candidate", "baseline")]
    gate, _ = runs.decide(*sides, [], runs.Course(fail_fast=True))
    assert (gate.verdict, ran) == ("fail", ["candidate"])


def test_the_verdict_is_not_taken_for_a_password(capsys):
    assert bootgate("gate", "--candidate", RECORDED) == 0
    assert "PASS: The candidate may ship" in capsys.readouterr().out
