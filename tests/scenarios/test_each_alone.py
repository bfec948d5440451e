"""Each scenario passes with no other beside it, on a cluster from `up`, as when it is debugged."""

import os
import runpy
import secrets
import subprocess
import sys
from typing import NamedTuple
from unittest import mock

import pytest

from bootgate.cluster import record
from bootgate.core import paths
from bootgate.kube.stages import rank
from bootgate.report import files

pytestmark = [pytest.mark.real, pytest.mark.long]
# The first that has what a scenario needs; tests/vms runs those that need a kernel.
PROFILES = {"ha": "kubeadm-ha-flannel", "calico": "kind-calico"}


class Scenario(NamedTuple):
    profile: str
    stage: str
    moves_on: bool
    disruptive: bool
    test: str


def bootgate(*words):
    argv = [sys.executable, "-m", "bootgate", *map(str, words)]
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def scenarios_in(path):
    with mock.patch.object(sys, "path", [str(path.parent), *sys.path]):
        module = runpy.run_path(str(path))
    shared = module.get("pytestmark", [])
    shared = shared if isinstance(shared, list) else [shared]
    for name in (name for name in module if name.startswith("test_")):
        marks = [*getattr(module[name], "pytestmark", []), *shared]
        needs = {feature for mark in marks if mark.name == "needs" for feature in mark.args}
        staged = next((mark for mark in marks if mark.name == "stage"), None)
        # With no add-on such a test has no case. tests/addons runs those.
        if "own-kernel" not in needs and all(mark.name != "each_addon" for mark in marks):
            yield Scenario(
                next((PROFILES[need] for need in PROFILES if need in needs), "kubeadm-flannel"),
                staged.args[0] if staged else "networked",
                bool(staged and staged.kwargs),
                any(mark.name == "disruptive" for mark in marks),
                f"{path.name}::{name}",
            )


SCENARIOS = sorted(
    (each for path in sorted(paths.SCENARIOS.glob("test_*.py")) for each in scenarios_in(path)),
    key=lambda each: (each.profile, rank(each.stage), each.moves_on, each.disruptive),
)


@pytest.fixture(scope="module")
def first_cases():
    listed = bootgate("run", "--suite=full", "--", "--collect-only", "--verbosity=-1").split()
    cases = [word.rpartition("/")[2] for word in listed if "::" in word]
    return {case.partition("[")[0]: case for case in reversed(cases)}


@pytest.fixture(scope="module")
def cluster_for():
    """One cluster serves until it is past a scenario's stage, or the profile changes."""
    name, made = f"alone-{secrets.token_hex(3)}", []

    def provide(scenario):
        if made == [scenario.profile] and rank(record.load(name).stage) <= rank(scenario.stage):
            return name
        if name in record.names():
            bootgate("down", "--name", name)
        options = ["--profile", scenario.profile, "--stage", scenario.stage]
        if "calico" in scenario.profile:
            if not (assets := os.environ.get("CALICO_ASSETS")):
                pytest.skip("CALICO_ASSETS names no folder with Calico's manifest and images")
            options += ["--assets", assets]
        made.clear()
        bootgate("up", "--name", name, *options)
        made.append(scenario.profile)
        return name

    yield provide
    if name in record.names():
        bootgate("down", "--name", name)


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda s: f"{s.profile}:{s.stage}:{s.test}")
def test_scenario_passes_alone(scenario, cluster_for, first_cases, tmp_path):
    name, case = cluster_for(scenario), first_cases[scenario.test]

    bootgate("run", "--name", name, "--suite=full", "--out", tmp_path, "--", case)

    assert [(test.id, test.outcome) for test in files.read(tmp_path).tests] == [(case, "passed")]
