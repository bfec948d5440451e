"""The proof of a reboot, on a node that bootgate did not make."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from bootgate import faults
from bootgate.core import process
from bootgate.core.scope import Scope

# Keeps what the unit would run when the node shuts down.
SYSTEMD = """systemctl() { false; }; systemd-inhibit() { :; }
systemd_run() { for word; do case $word in *ExecStop=*) echo "${word#*=*=}" >stop; esac; done; }
"""


@pytest.mark.parametrize("manifests", ["", "absent", "."])
def test_node_needs_no_folder_of_ours_and_is_left_with_none(tmp_path, manifests):
    def moved(text):
        return text.replace("/var/lib/", f"{tmp_path}/").replace("systemd-", "systemd_")

    def run(script, *words, **options):
        command = ["sh", "-c", moved(f"cd {tmp_path}; {SYSTEMD}{script}"), "sh", *map(moved, words)]
        return process.run(command, timeout=30, **options)

    def read(path):
        return b"" if run('test -e "$1"', path, check=False).ok else None

    node = Mock(shell=SimpleNamespace(run=run, read=read))
    node.name, node.static_pods.folder = "worker", manifests
    node.machine.boot.side_effect = "first", "second"
    node.machine.power_off.side_effect = lambda clean: run("sh stop && rm stop")

    with Scope().active():
        faults.reboot(Mock(), [node])

    assert not [*tmp_path.iterdir()]
