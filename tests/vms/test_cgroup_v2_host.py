"""bootgate itself inside a virtual machine, for a developer whose own host has cgroup v1."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from bootgate.core import process
from bootgate.machines.qemu import programs

pytestmark = [
    *(pytest.mark.real, pytest.mark.long, pytest.mark.vm),
    pytest.mark.skipif(bool(programs.obstacle()), reason="no virtual machines here"),
]
ROOT = Path(__file__).parents[2]
HOST = "provider: kubeadm\ncni: flannel\nworkers: 0\nvm: {memory: 8G}\n"
# Not kind, which gives a node 30 s to boot however slow its host is.
INNER = "provider: kubeadm\ncni: flannel\nworkers: 0\n"
PYTHON_VERSION = "import sys; print(*sys.version_info[:2], sep='.')"
# No control plane: under emulation, the API server can miss a start-up deadline of its own.
STANDALONE = """
cd /root/kit && PYTHONPATH=python exec python3 -m bootgate run --engine=private \
    --profile=profile.yaml --assets=assets --timeout-scale=20 \
    -- -k 'test_standalone and not comes_up and not joins'
"""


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


def test_the_container_node_boots_and_runs_pods_on_cgroup_v2(lab, inside):
    assert inside("stat", "-fc", "%T", "/sys/fs/cgroup").strip() == "cgroup2fs"
    kit = lab.folder / "kit"
    kit.mkdir()
    (kit / "profile.yaml").write_text(INNER)
    words = ("--profile", kit / "profile.yaml", "--engine=private", "--out", kit / "assets")
    lab.start("assets", *words).exits(0)
    version = inside("python3", "-c", PYTHON_VERSION).strip()
    install = ["install", "--only-binary=:all:", f"--python-version={version}", "--no-compile"]
    install += ["-c", ROOT / "constraints.txt", "--target", kit / "python", ROOT]
    process.run([sys.executable, "-m", "pip", *install], timeout=900)
    with subprocess.Popen(["tar", "-cC", lab.folder, "kit"], stdout=subprocess.PIPE) as packed:
        inside("tar", "-xC", "/root", stdin=packed.stdout)

    inside("sh", "-c", STANDALONE, stdout=None)

    report = json.loads(inside("cat", "/root/kit/results/report.json"))
    assert report["verdict"] == "pass"
    assert len(report["tests"]) == 3
    assert not report["findings"]
    assert not inside("find", "/sys/fs/cgroup", "-name", "bootgate-*")
