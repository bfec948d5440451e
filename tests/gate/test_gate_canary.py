"""What a canary gate asks of the old node, and what it makes of the two reports."""

import contextlib
import json
from pathlib import Path

import pytest
from stored_reports import recorded

from bootgate.config.canary import Canary, Visit
from bootgate.gate import canary, waivers
from bootgate.report.behaviour import Tried
from bootgate.report.model import NotCovered, TestResult
from bootgate.runner import child
from bootgate.runner.canary import NOT_ASKED
from bootgate.runner.settings import RunSettings

BOOT = "test_bootstrap.py::test_node_runs_pods"
STATIC = "test_static_pods.py::test_static_pod_runs"
FEATURES = "test_kernel.py::test_kernel_features_are_recorded"
MODULES = "test_kernel.py::test_kernel_modules_are_recorded"
MODULE, TRIAL = "kernel.module.vxlan", "kernel.link.vxlan"


def node(passed, not_covered=(), tried=()):
    report = recorded("plain")
    report.tests = [TestResult(id=each, outcome="passed", seconds=1) for each in passed]
    report.not_covered = [NotCovered(what=t, why=why) for t, why in dict(not_covered).items()]
    report.tried = {
        name: Tried(value=value, what="do it", role="worker", test=test)
        for name, value in dict(tried).items()
        for test in [FEATURES if name == MODULE else MODULES]
    }
    return report


@pytest.fixture
def gate(monkeypatch, tmp_path):
    """`old` gives the old node's report for the tests and files that it is asked to run."""
    visit = Visit(Canary(Path("k"), "new", "old"), "run-1", "uid", "probe", ("ipv4",))

    def decide(new, old, allowed=()):
        def run(arguments, *_):
            return old(json.loads(arguments[0].removeprefix("--visit="))["of_baseline"])

        monkeypatch.setattr(child, "run", run)
        monkeypatch.setattr(child, "beside", lambda *a: contextlib.nullcontext(lambda: run(*a)))
        settings = RunSettings(out=tmp_path, canary=visit)
        return canary.decide(settings, allowed, lambda _: new, narrowed=False)[0]

    return decide


@pytest.mark.parametrize(("of_old", "lost"), [(NOT_ASKED, [STATIC]), ("it has none either", [])])
def test_what_only_the_old_node_can_run_is_lost(gate, of_old, lost):
    def old(asked):
        return node([BOOT, STATIC]) if STATIC in asked else node([BOOT], {STATIC: of_old})

    decided = gate(node([BOOT], {STATIC: "its kubelet has no staticPodPath"}), old)

    assert decided.verdict == ("fail" if lost else "pass")
    assert [each.name for each in decided.regressions] == lost
    assert all("no staticPodPath" in each.detail for each in decided.regressions)


def old_node(module):
    tried = {MODULE: module} if module else {}
    return lambda _: node([BOOT, FEATURES], {MODULES: "it changes the node"}, tried)


@pytest.mark.parametrize(
    ("on_old", "on_new", "trial", "verdict"),
    [
        pytest.param("works", "works", "works", "pass", id="it works"),
        pytest.param("lacking", "lacking", "lacking", "pass", id="blocked on both"),
        pytest.param("works", "lacking", "lacking", "fail", id="newly blocked"),
        pytest.param("works", "works", "lacking", "error", id="it fails for another reason"),
        pytest.param(None, None, "lacking", "error", id="the modules were not looked at"),
    ],
)
def test_failed_module_trial_passes_only_if_the_old_node_lacks_the_module_too(
    gate, on_old, on_new, trial, verdict
):
    tried = {TRIAL: trial} | ({MODULE: on_new} if on_new else {})

    decided = gate(node([BOOT, FEATURES, MODULES], tried=tried), old_node(on_old))

    assert decided.verdict == verdict
    assert (f"ability.{TRIAL}" in decided.reason) == (verdict == "error")


def test_waiver_accepts_a_failed_trial_that_the_old_node_may_not_make(gate, tmp_path):
    file = tmp_path / "waivers.yaml"
    file.write_text(f"- {{name: ability.{TRIAL}, from: unknown, to: lacking, reason: unused}}")
    new = node([BOOT, FEATURES, MODULES], tried={MODULE: "works", TRIAL: "lacking"})

    decided = gate(new, old_node("works"), waivers.load(file))

    assert decided.verdict == "pass"
    assert [each.name for each in decided.waived] == [f"ability.{TRIAL}"]
