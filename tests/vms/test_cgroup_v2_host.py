"""bootgate itself inside a virtual machine, for a developer whose own host has cgroup v1."""

import json
import shutil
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
# Not kind, which gives a node 30 s to boot however slow its host is.
INNER = "provider: kubeadm\ncni: flannel\nworkers: 1\n"
PYTHON_VERSION = "import sys; print(*sys.version_info[:2], sep='.')"
STEP = ("sh", "/root/kit/inside/step")


def test_container_nodes_are_guarded_read_and_limited_on_cgroup_v2(lab, inside):
    assert inside("stat", "-fc", "%T", "/sys/fs/cgroup").strip() == "cgroup2fs"
    kit = lab.folder / "kit"
    shutil.copytree(Path(__file__).with_name("inside"), kit / "inside")
    (kit / "profile.yaml").write_text(INNER)
    words = ("--profile", kit / "profile.yaml", "--engine=private", "--out", kit / "assets")
    lab.start("assets", *words).exits(0)
    version = inside("python3", "-c", PYTHON_VERSION).strip()
    install = ["install", "--only-binary=:all:", f"--python-version={version}", "--no-compile"]
    install += ["-c", ROOT / "constraints.txt", "--target", kit / "python", ROOT]
    process.run([sys.executable, "-m", "pip", *install], timeout=900)
    with subprocess.Popen(["tar", "-cC", lab.folder, "kit"], stdout=subprocess.PIPE) as packed:
        inside("tar", "-xC", "/root", stdin=packed.stdout)

    def passed(step):
        inside(*STEP, step, stdout=None)
        report = json.loads(inside("cat", f"/root/kit/results/{step}/report.json"))
        assert (report["verdict"], report["findings"]) == ("pass", [])
        return report

    inside(*STEP, "up", stdout=None)
    assert len(passed("standalone")["tests"]) == 10

    # Under emulation, the API server of a whole cluster does not stay up.
    if not programs.kvm_lacks():
        limited = passed("limits")
        tried = {n: each["value"] for n, each in limited["tried"].items() if "pressure" in n}
        assert list(tried.values()) == ["works"] * 4, tried
        areas = limited["behaviour"]["worker"]
        assert not [name for name, area in areas.items() if area.get("unread")]
        passed("churn")

    inside(*STEP, "down")
    assert not inside("find", "/sys/fs/cgroup", "-name", "bootgate-*")
