"""A host that breaks under a sound image gives exit 3, or heals. It never blames the image."""

import os
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from lab import BUILT, Lab
from sealed_engine import scratch_cache, sealed_engine

from bootgate.machines.engine import daemon

pytestmark = [pytest.mark.real, pytest.mark.long]
OWN = """
import pytest
from bootgate.testing import converge
pytestmark = pytest.mark.stage("no-cni")

def test_starts_a_pod(worker):
    converge(worker.static_pods.drop("echo-host.yaml").answers())

def test_fails_on_cue(worker):
    input("waiting for the cue")
    assert worker.file("/no/such/file").exists

def test_fills_the_disk(worker):
    if worker.check_output("stat -f -c %T /var") != "tmpfs":
        pytest.skip("this would fill the host's own disk")
    worker.run("cat /dev/zero > /var/filler", timeout=120)
    assert worker.run("head -c 10000000 /dev/zero > /var/more").succeeded
"""


def run(lab, test, *options, **more):
    lab.write("test_own.py", OWN)
    words = ["run", "--profile=one-node.yaml", *options, "--", f"test_own.py::{test}"]
    return lab.start(*words, **more)


def test_an_engines_full_disk(lab):
    volumes = lab.cache / "engine/data/volumes"
    script = 'mount -t tmpfs -o size=3g small "$0" && exec "$@"'
    small_disk = ["unshare", "--mount", "sh", "-c", script, volumes, *lab.program]

    full = run(lab, "test_fills_the_disk", "--engine=private", program=small_disk).exits(3)

    assert "keeps the nodes is full" in full.report["reason"]


def test_an_engine_that_hangs(lab, nothing_is_left):
    hung = run(lab, "test_fails_on_cue", "--engine=private", stdin=subprocess.PIPE).until("the cue")
    init = daemon.Daemon(lab.cache / "engine").pid()
    dockerd = int(Path(f"/proc/{init}/task/{init}/children").read_text().split()[0])
    os.kill(dockerd, signal.SIGSTOP)
    try:
        hung.process.stdin.write(b"\n")
        hung.process.stdin.close()
        hung.until("did not answer in time")
    finally:
        os.kill(dockerd, signal.SIGCONT)

    hung.exits(3)
    nothing_is_left()


def test_an_engine_that_is_restarted_under_a_cluster(lab):
    """With kubeadm, since kind's nodes start again by themselves, and the cluster heals."""
    name = ("--name", "restarted")
    profile = lab.write("kubeadm.yaml", "provider: kubeadm\ncni: flannel\nworkers: 0\n")
    lab.start("up", *name, "--profile", profile, "--stage=no-cni", "--engine=private").exits(0)
    daemon.Daemon(lab.cache / "engine").stop()

    stopped = lab.start("run", *name, "--suite=smoke", "--timeout-scale=0.3").exits(3)

    assert "was restarted" in stopped.report["reason"]


def test_a_damaged_cache(stocked, tmp_path):
    own_programs = [kind for kind in BUILT if kind != "pod-images"]
    with (
        sealed_engine(stocked) as engine,
        scratch_cache(shared=own_programs) as cache,
        closing(Lab(cache, tmp_path, engine.env)) as lab,
    ):
        run(lab, "test_starts_a_pod").exits(0)
        archives = list(cache.glob("pod-images/*/*.tar"))
        assert archives
        for archive in archives:
            os.truncate(archive, 1000)
        run(lab, "test_starts_a_pod").exits(0)

        for archive in archives:
            archive.write_bytes(bytes(archive.stat().st_size))
        assert run(lab, "test_starts_a_pod").process.wait() in (0, 3)
