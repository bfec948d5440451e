"""A sound image that was made for a machine passes, and the report says what it was given."""

import json
import sys
from pathlib import Path

import pytest

from bootgate.core import process

pytestmark = [pytest.mark.real, pytest.mark.long]
SETUP = Path(__file__).with_name("built-elsewhere.sh")
# All is read and nothing is tried, so that a broken guard cannot change this host.
CLOSED = """
HOSTS = 1 << 17 | 1 << 25 | 1 << 30

def test_no_process_has_the_hosts_clock_or_devices(cluster):
    for node in cluster.nodes:
        bounds = node.shell.run("grep -hs ^CapBnd /proc/[0-9]*/status", check=False).stdout
        assert {int(each, 16) & HOSTS for each in bounds.split()[1::2]} == {0}
        folders = "/dev/ /proc/$(pgrep -x kube-proxy)/root/dev/"
        devices = f"find {folders} -type b -o -name 'rtc*' -o -name 'watchdog*' -o -name '*control'"
        assert node.shell.run(devices).stdout == ""

def test_the_toolbox_is_not_taken_for_the_images(worker):
    assert (worker.exists("stat"), worker.exists("kubelet")) == (False, True)
"""


@pytest.mark.parametrize("profile", ["kind-flannel", "kubeadm-flannel"])
def test_it_passes_with_the_host_closed(tmp_path, profile):
    (tmp_path / "test_closed.py").write_text(CLOSED)
    options = ["--profile", profile, "--node-setup", SETUP, "--tests", tmp_path / "test_closed.py"]
    chosen = "test_closed or bootstrap or pause_image or no_unit or privileged or reboot"

    done = process.run(
        [
            sys.executable,
            "-m",
            "bootgate",
            "run",
            *options,
            "--out",
            tmp_path / "out",
            "--",
            "-k",
            chosen,
        ],
        timeout=1800,
        check=False,
    )

    assert done.ok, done.stdout + done.stderr
    added = "\n".join(json.loads((tmp_path / "out/report.json").read_text())["added"])
    for supplied in (
        "/kubelet",
        "example.test/pause:9",
        "stat",
        "/kind/version",
        "/data/containerd",
    ):
        assert supplied in added
    assert "asked a registry" not in done.stdout + done.stderr
