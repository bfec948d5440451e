"""Crash and restart a node's daemons. Nothing here starts again what systemd should."""

import re

from bootgate.core import events, scope
from bootgate.core.converge import converge
from bootgate.node.units import Unit
from bootgate.workloads.node import Node

# Those that have tests of their own, that hold containers' files, that are our way in, or that
# systemd's authors say cannot be restarted.
_SPARED = re.compile(r"kubelet|containerd|snapshotter|ssh|getty|dbus|user@|bootgate")


def kill_unit(unit: Unit) -> None:
    """SIGKILL its main process. It returns when systemd has started another."""
    # Only after the test, so that the next one has a node.
    scope.defer(lambda: unit.control("start"))
    scope.defer(lambda: unit.control("reset-failed"))
    with events.span("fault", f"kill {unit.name}", node=unit.node_name):
        converge(unit.is_running(other_than=unit.kill()))


def restart_other_daemons(node: Node) -> list[str]:
    """Restart systemd and the services that run, as a package update does. Gives their names."""
    script = "systemctl list-units --type=service --state=running --plain --no-legend"
    running = [line.split()[0] for line in node.shell.run(script).stdout.splitlines()]
    allowed = {"RefuseManualStart": "no", "RefuseManualStop": "no", "Transient": "no"}
    names = [n for n in running if not _SPARED.search(n) and node.unit(n).show(*allowed) == allowed]
    with events.span("fault", f"restart {', '.join(['systemd', *names])}", node=node.name):
        node.shell.run("systemctl daemon-reexec")
        for name in names:
            node.unit(name).control("restart")
    return names
