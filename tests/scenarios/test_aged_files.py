"""What scheduled jobs find of a pod's files."""

import time
from types import SimpleNamespace

import pytest

from bootgate import faults
from bootgate.core import process
from bootgate.core.converge import Condition, Seen
from bootgate.core.errors import HostError
from bootgate.core.scope import Scope

UID = "0b1f6c1e-55a4-4d0c-9a53-7f3c2f1d9e42"


def run(script, *words, timeout=30, **options):
    script = script.replace("/var/log/", "/nowhere/").replace("/var/lib/", "/nowhere/")
    return process.run(["sh", "-c", script, "sh", *words], timeout=timeout, **options)


def is_old(file):
    return max(file.stat().st_mtime, file.stat().st_atime) < time.time() - 365 * 86400


@pytest.fixture
def node():
    shell = SimpleNamespace(run=run, canary_namespace="canary")
    return SimpleNamespace(name="worker", shell=shell, kit=SimpleNamespace(namespace="tests"))


@pytest.fixture
def pod(tmp_path):
    """On a node that has moved both its logs and the kubelet's root."""
    own = tmp_path / "kubelet/pods" / UID
    log, scratch = tmp_path / f"logs/tests_one_{UID}/echo/0.log", own / "volumes/scratch/file"
    foreign = tmp_path / "etc/hosts"
    for file in (log, scratch, foreign):
        file.parent.mkdir(parents=True)
        file.write_text("text")
    mounts = [{"hostPath": str(path)} for path in (own / "containers/echo/1", foreign)]
    status = {"logPath": str(log), "mounts": mounts}
    return SimpleNamespace(
        name="one",
        is_running=lambda: Condition("it runs", lambda: Seen(True, "it does")),
        running=lambda: [SimpleNamespace(id="1", uid=UID)],
        runtime=SimpleNamespace(query=lambda *_: {"status": status}),
        files=(log, scratch, foreign),
    )


def test_files_are_aged_wherever_the_node_keeps_them(node, pod):
    with Scope().active():
        faults.age_files(node, pod)

    assert [*map(is_old, pod.files)] == [True, True, False]


def test_log_that_cannot_be_aged_is_no_pass(node, pod):
    node.shell.run = lambda script, *words, **options: run(
        f"touch() {{ false; }}; {script}", *words, **options
    )

    with Scope().active(), pytest.raises(HostError, match="could not be aged"):
        faults.age_files(node, pod)


def test_log_that_a_job_has_deleted_is_left_to_the_scenario(node, pod):
    pod.files[0].unlink()

    with Scope().active():
        faults.age_files(node, pod)

    assert not pod.files[0].exists()
