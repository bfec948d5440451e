"""The scripts for units and images, run by a shell in which systemctl and ctr are functions."""

import shlex

import pytest

from bootgate.core import process
from bootgate.node.runtime import Runtime
from bootgate.node.units import Unit

PROGRAMS = r"""
systemctl() {
    case $1 in
        show) printf '%s\n' 'kubelet.service idle.service' '' agent.service ;;
        is-active) [ "$4" != idle.service ] ;;
        cat) echo ExecStart=containerd ;;
        *) echo "$*" >>"$log" ;;
    esac
}
ctr() {
    [ "$3" = list ] || { echo "$4 $5" >>"$log"; return; }
    echo 'REF TYPE DIGEST SIZE PLATFORMS LABELS
a.test/coredns:1 manifest sha256:1 2.0 MiB linux/amd64 io.cri-containerd.image=managed
sha256:c manifest sha256:1 2.0 MiB linux/amd64 io.cri-containerd.image=managed
a.test/pause:3 manifest sha256:2 1.0 MiB linux/amd64 -
sha256:d manifest sha256:2 1.0 MiB linux/amd64 -
a.test/agent:1 manifest sha256:3 1.0 MiB linux/amd64 io.cri-containerd.pinned=pinned
sha256:e manifest sha256:3 1.0 MiB linux/amd64 -'
}
"""


class LocalShell:
    canary_namespace = ""

    def __init__(self, log):
        self.log = log

    def require_disposable(self, what):
        pass

    def run(self, script, *args, timeout=30, check=True):
        whole = f"log={shlex.quote(str(self.log))}\n{PROGRAMS}{script}"
        return process.run(["sh", "-c", whole, "sh", *args], timeout=timeout, check=check)


@pytest.fixture
def shell(tmp_path):
    return LocalShell(tmp_path / "log")


def test_units_that_were_stopped_along_are_started_again_once(shell):
    unit = Unit("containerd", "node", shell)

    for verb in ("stop", "start", "start"):
        unit.control(verb)

    assert shell.log.read_text().splitlines() == [
        "stop -- containerd",
        "start -- containerd",
        "start --no-block -- kubelet.service agent.service",
        "start -- containerd",
    ]


def test_images_are_pinned_except_pause_and_those_that_were(shell):
    Runtime("node", shell, None).pin_images()

    assert shell.log.read_text() == "sha256:c io.cri-containerd.pinned=pinned\n"
