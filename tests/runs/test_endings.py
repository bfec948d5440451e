"""However a run on the private engine ends, its exit code is right and nothing is left."""

import os
import signal

import pytest

from bootgate.machines.engine import daemon

pytestmark = pytest.mark.real
ONE_NODE = ("run", "--engine=private", "--profile=one-node.yaml")
PASSES = """
import pytest
from bootgate.testing import converge
@pytest.mark.stage("no-cni")
def test_it(worker):
    converge(worker.static_pods.drop("echo-host.yaml").answers())
"""


@pytest.fixture
def booting(lab):
    """A run in the middle of kubeadm's work."""
    return lab.start(*ONE_NODE, "--suite=smoke").until(lab.has_a_node)


@pytest.mark.parametrize(
    ("number", "code"),
    [pytest.param(signal.SIGINT, 130, marks=pytest.mark.long), (signal.SIGTERM, 143)],
)
def test_a_signal_during_bootstrap(booting, nothing_is_left, number, code):
    booting.process.send_signal(number)
    booting.until("remove the cluster").process.send_signal(signal.SIGINT)

    assert booting.exits(code).report["verdict"] == "error"
    nothing_is_left()


def test_a_pass_after_a_killed_run(lab, booting, nothing_is_left):
    booting.process.kill()
    booting.exits(-signal.SIGKILL)
    assert any("kubelet" in str(each) or "init" in str(each) for each in lab.left())

    passed = lab.start(*ONE_NODE, "--", lab.write("test_own.py", PASSES)).exits(0)

    assert "which a dead run left" in passed.output
    assert [test["outcome"] for test in passed.report["tests"]] == ["passed"]
    nothing_is_left()


def test_clean_spares_a_live_run_and_removes_a_killed_one(lab, booting, nothing_is_left):
    assert "removed: nothing" in lab.start("clean").exits(0).output
    assert lab.has_a_node()
    booting.process.kill()
    booting.exits(-signal.SIGKILL)

    assert "removed: run-" in lab.start("clean").exits(0).output
    nothing_is_left()


@pytest.mark.long
def test_a_killed_engine_is_no_verdict(lab, booting, nothing_is_left):
    os.kill(daemon.Daemon(lab.cache / "engine").pid(), signal.SIGKILL)

    assert booting.exits(3).report["verdict"] == "error"
    lab.start("clean").exits(0)
    nothing_is_left()


@pytest.mark.long
def test_a_kept_cluster_stays_until_down(lab, nothing_is_left):
    kept = lab.start(*ONE_NODE, "--keep", "--", lab.write("test_own.py", PASSES)).exits(0)
    down = kept.output.partition("remove it with: bootgate ")[2].split()

    assert f"spared: {down[-1]}" in lab.start("clean").exits(0).output
    lab.start("exec", "--name", down[-1], "control-plane", "--", "true").exits(0)
    lab.start(*down).exits(0)
    nothing_is_left()


@pytest.mark.long
def test_a_removed_plugin_fails_the_image(lab, nothing_is_left):
    setup = lab.write("set up.sh", "rm /opt/cni/bin/bridge\r\n")

    failed = lab.start("run", "--engine=private", "--suite=smoke", "--node-setup", setup).exits(1)

    for words in ("waiting until", "last saw:", 'failed to find plugin "bridge"'):
        assert words in failed.output.partition("remove the cluster")[2]
    nothing_is_left()
