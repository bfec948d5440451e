"""A user's own engine, behind DOCKER_HOST; and the debug loop, on one cluster in it."""

import os
import pty
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import leftovers
import pytest
from lab import BUILT, Lab
from sealed_engine import scratch_cache, sealed_engine

from bootgate.artifacts.images import releases
from bootgate.config.versions import Version, pins
from bootgate.core import process
from bootgate.core.converge import converge

pytestmark = pytest.mark.real
ROOT = Path(__file__).parents[2]
NAME = ("--name", "loop")
OWN = """
import pytest
from bootgate.testing import Condition, Seen, converge, faults
NEVER = Condition("pigs fly", lambda: Seen(False, "they walk"))

@pytest.mark.stage("no-cni")
def test_early(worker):
    assert worker.file("/no/such/file").exists

@pytest.mark.overlap
@pytest.mark.parametrize("_", ["an odd 'id'"])
def test_fails(worker, _):
    faults.change_file(worker, "/root/fault", b"on")
    converge(NEVER, timeout=0.5)

def test_waits(worker):
    faults.change_file(worker, "/root/fault", b"on")
    print("the fault is on", flush=True)
    converge(NEVER, timeout=600)

def test_hangs(worker):
    worker.run("sleep 600", timeout=1)

def test_skips(worker):
    pytest.skip("not today")

def test_listings(control_plane):
    runtime, about = control_plane.runtime, ("name", "namespace", "uid")
    assert {(s.id, s.pod, s.namespace, s.uid, s.live) for s in runtime.sandboxes()} == {
        (s["id"], *map(s["metadata"].get, about), s["state"] == "SANDBOX_READY")
        for s in runtime.query("pods")["items"]
    }
    listed = {c["id"]: c for c in runtime.query("ps", "--all")["containers"]}
    assert {c.id for c in runtime.containers()} == {*listed}
    for ours in runtime.containers():
        theirs = listed[ours.id]
        assert [ours.pod, ours.namespace, ours.uid] == [
            theirs["labels"][f"io.kubernetes.pod.{key}"] for key in about
        ]
        assert {"name": ours.name, "attempt": ours.attempt} == theirs["metadata"]
        assert (ours.sandbox, ours.image) == (theirs["podSandboxId"], theirs["imageRef"])
        assert f"CONTAINER_{ours.state.upper()}" == theirs["state"]
        assert abs(ours.created - int(theirs["createdAt"]) / 1e9) < 0.001
"""


@pytest.fixture(scope="module")
def engine(stocked):
    with sealed_engine(stocked) as users:
        yield users


@pytest.fixture(scope="module")
def lab(engine, tmp_path_factory):
    """Outside the engine's network, so with no route to a node, as under Docker Desktop."""
    folder = tmp_path_factory.mktemp("a user's folder")
    with scratch_cache(shared=BUILT) as cache, closing(Lab(cache, folder, engine.env)) as made:
        made.write("test_own.py", OWN)
        shutil.copytree(ROOT / "examples/own-network", folder / "example")
        yield made


@pytest.fixture(scope="module")
def named(lab):
    lab.start("up", *NAME, "--profile=example/profile.yaml").exits(0)
    yield lab
    lab.start("down", *NAME).process.wait()


def has_fault(lab):
    return lab.start("exec", *NAME, "worker", "--", "test", "-e", "/root/fault").process.wait() == 0


@pytest.mark.long
def test_a_failure_beside_the_engine_leaves_nothing(lab, engine):
    beside = engine.in_network(lab.program)
    words = ("run", "--profile=one-node.yaml", "--", "test_own.py::test_early")

    failed = lab.start(*words, program=beside).exits(1)

    assert "engine: host docker" in failed.output
    assert "/no/such/file" in failed.report["tests"][0]["message"]
    converge(lab.is_clean(), timeout=5)
    assert leftovers.in_engine(engine) == []


def test_the_example_passes(named):
    report = named.start("run", *NAME, "--", "example").exits(0).report
    assert [test["outcome"] for test in report["tests"]] == ["passed"] * 3
    assert "recovery: greeter killed" in report["timings"]


def test_the_probe_lists_what_crictl_lists(named):
    named.start("run", *NAME, "--", "test_own.py::test_listings").exits(0)


def test_a_wheel_carries_the_scenarios(named, tmp_path):
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target"]
    process.run([*install, tmp_path, ROOT], timeout=300)
    installed = ["env", f"PYTHONPATH={tmp_path}", *named.program]
    test = "test_bootstrap.py::test_bootstrap_reaches_every_node"

    report = named.start("run", *NAME, "--", test, program=installed).exits(0).report

    assert [each["id"] for each in report["tests"]] == [test]
    assert (tmp_path / "bootgate/py.typed").exists()
    assert any(tmp_path.glob("bootgate/data/e2e/__pycache__/*")) or sys.dont_write_bytecode


@pytest.mark.long
def test_plain_pytest_gives_a_verdict(named):
    words = [ROOT / "e2e", "--bootgate-name=loop", "-k", "test_bootstrap_reaches_every_node"]
    passed = named.start(*words, program=[sys.executable, "-m", "pytest"]).exits(0)
    assert "PASS:" in passed.output


def test_exec_passes_on_input_arguments_and_the_exit_code(named):
    script = ["sh", "-c", 'cat; echo "$0" on $(hostname); exit 7', "a $b"]
    with (named.folder / "one-node.yaml").open() as file:
        done = named.start("exec", *NAME, "worker", "--", *script, stdin=file).exits(7)
    assert done.output.endswith("workers: 0\na $b on bootgate-loop-worker\n")
    named.start("exec", *NAME, "nobody", "--", "true").exits(2)


def test_exec_gives_a_terminal(named):
    ours, theirs = pty.openpty()
    argv = [*named.program, "exec", *NAME, "control-plane"]
    with subprocess.Popen(argv, env=named.env, stdin=theirs, stdout=theirs) as shell:
        try:
            os.write(ours, b"test -t 0 && test -t 1 && exit 42; exit 1\n")
            assert shell.wait(120) == 42
        finally:
            shell.kill()
            os.close(ours)
            os.close(theirs)


def test_the_kubeconfig_works_with_kubectl(named):
    first, second = (named.start("kubeconfig", *NAME).exits(0).output for _ in range(2))
    kubectl = releases.binaries(Version.parse(pins()["default_kubernetes"]), "client") / "kubectl"
    options = ["--kubeconfig", named.write("kubeconfig", first), "--cache-dir=kubectl"]

    listed = named.start(*options, "get", "nodes", program=[kubectl]).exits(0)

    assert listed.output.count(" Ready ") == 2
    assert first == second


def test_a_failure_pauses_with_its_fault_on_and_can_be_repeated(named):
    words = ["--pause-on-failure", "--timeout-scale=4", "--", "test_own.py", "-k", "fails"]
    paused = named.start("run", *NAME, *words, stdin=subprocess.PIPE).until("press Enter")
    assert has_fault(named)
    assert "is using the cluster" in named.start("down", *NAME).exits(2).output

    paused.process.communicate(b"\n")

    (test,) = paused.exits(1).report["tests"]
    assert "timed out after 2 s waiting until pigs fly; last saw: they walk" in test["message"]
    assert not has_fault(named)
    (again,) = named.start(*shlex.split(test["repeat"])[1:]).exits(1).report["tests"]
    assert (again["id"], again["message"]) == (test["id"], test["message"])


@pytest.mark.parametrize(
    ("test", "cue"),
    [("waits", "the fault is on"), pytest.param("fails", "press Enter", marks=pytest.mark.long)],
)
def test_ctrl_c_undoes_the_fault(named, test, cue):
    words = ["--pause-on-failure", "--", "test_own.py", "-k", test]
    running = named.start("run", *NAME, *words, stdin=subprocess.PIPE).until(cue)

    running.process.send_signal(signal.SIGINT)

    running.exits(130).process.stdin.close()
    assert not has_fault(named)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("--deadline=8s -- test_own.py::test_waits", "the deadline of 8s"),
        pytest.param("-- test_own.py::test_hangs", "sleep 600", marks=pytest.mark.long),
        pytest.param("-- test_own.py::test_skips", "but was skipped", marks=pytest.mark.long),
    ],
)
def test_what_says_nothing_of_the_image_exits_3(named, words, reason):
    assert reason in named.start("run", *NAME, *words.split()).exits(3).report["reason"]


def test_down_leaves_nothing(named, engine):
    assert "exists" in named.start("up", *NAME).exits(2).output
    assert "spared: loop" in named.start("clean").exits(0).output

    named.start("down", *NAME).exits(0)

    converge(named.is_clean(), timeout=5)
    assert leftovers.in_engine(engine) == []
