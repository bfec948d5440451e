"""What a gate asks of the runs that it starts."""

from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from stored_reports import PASS, bootgate, passed, variant

from bootgate.cluster import lifecycle
from bootgate.gate import explain, renewal
from bootgate.report import files
from bootgate.runner import capacity, child, reporting

SMOKE = files.read(PASS)


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def made(monkeypatch):
    """The folder and arguments of each run. Every image is the same, and passes what it runs."""
    runs = []

    def run(arguments, out, command="run"):
        runs.append((out.name, arguments))
        if command == "run" and arguments[arguments.index("--suite") + 1] == "full":
            return files.read(Path(full_report()))
        return SMOKE

    image = SimpleNamespace(**dict(SMOKE.image), kubernetes=SMOKE.setting.kubernetes)
    provider = SimpleNamespace(site=SimpleNamespace(engine=None))
    unbooted = SimpleNamespace(image=image, profile=None, provider=provider)
    monkeypatch.setattr(child, "run", run)
    monkeypatch.setattr(lifecycle, "new", lambda _: nullcontext(unbooted))
    monkeypatch.setattr(capacity, "clusters", lambda *_: 1)
    monkeypatch.setattr(reporting, "host_facts", lambda _: SMOKE.host)
    monkeypatch.setattr(renewal, "foreseen", lambda _: [])
    monkeypatch.setattr(explain.Explainer, "explain", lambda *_: None)
    return runs


def full_report():
    ids = [*(each.id for each in SMOKE.tests), "test_reboot.py::test_slow"]
    return variant("full.json", suite_tests=ids, tests=passed(*ids), setting={"suite": "full"})


def test_a_baseline_that_ran_a_stored_candidates_suite_does_not_stand_for_the_full_one(made):
    assert bootgate("gate", "--candidate", PASS, "--baseline=node:old") == 0
    assert bootgate("gate", "--candidate=node:new", "--baseline=node:old") == 0
    assert [name for name, _ in made] == ["baseline", "baseline", "candidate"]


def test_a_stored_candidate_is_not_held_to_a_larger_suite_that_the_baseline_once_ran(made):
    assert bootgate("gate", "--candidate=node:new", "--baseline=node:old") == 0
    assert bootgate("gate", "--candidate", PASS, "--baseline=node:old") == 0


def test_the_deadline_holds_for_the_rollout_of_a_stored_candidate(made):
    bootgate("gate", "--candidate", PASS, "--baseline", PASS, "--rollout", "--deadline=20m")
    assert [(name, "--deadline" in arguments) for name, arguments in made] == [("rollout", True)]
