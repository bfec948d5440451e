import subprocess
from contextlib import closing

import pytest
from lab import BUILT, Lab
from sealed_engine import scratch_cache

from bootgate.artifacts.images import disks
from bootgate.config.versions import pins
from bootgate.core.converge import converge
from bootgate.machines.engine import open_engine

# bootgate runs those, on a machine.
collect_ignore = ["inside"]
HOST = "provider: kubeadm\ncni: flannel\nworkers: 0\nvm: {memory: 8G}\n"


@pytest.fixture(scope="session")
def plain():
    with open_engine("auto") as engine:
        return disks.plain(engine, str(pins()["default_kubernetes"]))


@pytest.fixture
def lab(tmp_path):
    """Its cache has a name that would break any QEMU option or ssh setting that it got into."""
    with scratch_cache("a,b %h", BUILT) as cache, closing(Lab(cache, tmp_path)) as made:
        made.write("one.yaml", "provider: kubeadm\ncni: flannel\nworkers: 0\n")
        try:
            yield made
            converge(made.is_clean(), timeout=5)
        finally:
            made.close()
            made.start("clean").process.wait()


@pytest.fixture
def inside(lab, plain):
    """Runs a command on a machine that has nothing else to do."""

    def run(*words, **options):
        argv = [*lab.program, "exec", "--name=host", "control-plane", "--", *words]
        options = {"stdout": subprocess.PIPE, "text": True, **options}
        return subprocess.run(argv, env=lab.env, check=True, timeout=3600, **options).stdout

    profile = lab.write("host.yaml", HOST)
    words = ("--name=host", "--stage=standalone", "--profile", profile, "--image", plain)
    try:
        lab.start("up", *words).exits(0)
        run("systemctl", "stop", "kubelet", "containerd")
        yield run
    finally:
        lab.start("down", "--name=host").process.wait()
