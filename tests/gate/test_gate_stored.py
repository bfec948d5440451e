"""A stored candidate is judged for what it ran, and no more."""

import json

import pytest
from click.testing import CliRunner

from bootgate.cli.gate import command
from bootgate.core import atomic, paths
from bootgate.core.errors import HostError, UsageError
from bootgate.report import files
from bootgate.report.model import TestResult
from bootgate.runner.cluster_manager import ClusterManager


@pytest.fixture
def gate(pytester, monkeypatch):
    """Gates the report of a run with these arguments, as if it had passed."""

    def no_cluster(_):
        raise HostError("no cluster here")

    def after(selection, *flags, suite="full"):
        plugins = ["-c", "/dev/null", "-p", "bootgate.plugin.hooks", "-p", "no:cacheprovider"]
        plugins += ["-p", "no:pytest11.testinfra", f"--rootdir={pytester.path}"]
        pytester.inline_run(*plugins, f"--bootgate-suite={suite}", *selection)
        report = files.read(pytester.path / "results")
        report.verdict, report.booted = "pass", True
        report.tests = [TestResult(id="ok", outcome="passed", seconds=1)]
        atomic.write_json(pytester.path / "stored.json", report)
        CliRunner().invoke(command, ["--candidate=stored.json", *flags], catch_exceptions=False)
        return json.loads((pytester.path / "results/gate.json").read_text())

    monkeypatch.setattr(ClusterManager, "open", no_cluster)
    pytester.makepyfile(test_own="def test_it(worker): pass")
    return after


@pytest.mark.parametrize("flags", [[], ["--suite=full"]])
@pytest.mark.parametrize(
    "selection", [[paths.SCENARIOS, "-k", "dns"], [paths.SCENARIOS / "test_bootstrap.py"]]
)
def test_part_of_a_suite_is_refused(gate, selection, flags):
    with pytest.raises(UsageError, match="not the whole full suite"):
        gate(selection, *flags)


def test_a_smaller_suite_is_named(gate):
    decided = gate([paths.SCENARIOS], suite="smoke")
    assert decided["verdict"] == "pass"
    assert "in the smoke suite" in decided["reason"]


def test_own_tests_are_judged_but_never_as_a_suite(gate):
    assert "in the selection test_own.py" in gate(["test_own.py"])["reason"]
    with pytest.raises(UsageError, match="not the whole full suite"):
        gate(["test_own.py"], "--suite=full")
