"""Crash and restart a node's daemons. Nothing here starts again what systemd should."""

import re

from bootgate.core import events, scope
from bootgate.core.converge import Condition, converge
from bootgate.core.errors import ClusterError
from bootgate.core.failure import Failure
from bootgate.faults.harm import Witness
from bootgate.node.units import Unit
from bootgate.workloads.node import Node

# Those that have tests of their own, that hold containers' files, that are our way in, or that
# systemd's authors say cannot be restarted.
_SPARED = re.compile(
    r"^(kubelet|containerd)\.|snapshotter|overlay|stargz|nydus|lxcfs|ssh|getty|dbus|user@|bootgate"
)
# To reload these takes a machine's links down, or changes its kernel.
_NEVER_RELOADED = re.compile(r"systemd-|network(ing)?\.|ifup|apparmor|kdump")
# Not a package's unit whose settings are as they came, which a preset may have enabled unasked.
_RELOADABLE = """for unit; do
    show() { systemctl show --value --property=$1 -- "$unit"; }
    [ "$(show CanReload)" = yes ] && file=$(show FragmentPath) || continue
    if package=$(dpkg-query -S "$file" "${file#/usr}" 2>&- | cut -d : -f 1 | grep -m 1 .); then
        dpkg --verify "$package" | grep -q '^..5.* c /' || continue
    elif rpm -qf "$file" >/dev/null 2>&1; then rpm -Vf "$file" | grep -q '^..5.* c /' || continue
    elif [ "${file#/run/}" != "$file" ]; then continue; fi
    echo "$unit"
done"""
# A service that has started may only now get to work on the node.
_AGAIN = 'systemctl "$1" -- "$2" && sleep "$3"'
_SETTLING_SECONDS, _HARM_SECONDS = 1, 5


def kill_unit(unit: Unit) -> None:
    """SIGKILL its main process. It returns when systemd has started another."""
    # Only after the test, so that the next one has a node.
    scope.defer(lambda: unit.control("start"))
    scope.defer(lambda: unit.control("reset-failed"))
    with events.span("fault", f"kill {unit.name}", node=unit.node_name):
        converge(unit.is_running(other_than=unit.kill()))


def other_services(node: Node, state: str = "running") -> list[str]:
    script = 'systemctl list-units --type=service --state="$1" --plain --no-legend'
    names = (line.split()[0] for line in node.shell.run(script, state).stdout.splitlines())
    return [name for name in names if not _SPARED.search(name)]


def restart_other_daemons(node: Node, *spared: Condition) -> list[str]:
    """Restart systemd and the services that run, as a package update does. Gives their names.

    One that has only applied the image's settings, as a firewall has, is reloaded if it can be.
    After each, `spared` must be true, or that service is the one to blame.
    """
    __tracebackhide__ = True
    allowed = {"RefuseManualStart": "no", "RefuseManualStop": "no", "Transient": "no"}
    verbs = {n: "restart" for n in other_services(node) if node.unit(n).show(*allowed) == allowed}
    applied = [name for name in other_services(node, "exited") if not _NEVER_RELOADED.match(name)]
    verbs |= dict.fromkeys(node.shell.run(_RELOADABLE, *applied).stdout.split(), "reload")
    witness = Witness(node, "was restarted or reloaded", spared, _HARM_SECONDS)
    with events.span("fault", "restart systemd", node=node.name):
        node.shell.run("systemctl daemon-reexec")
    witness.clear("systemd")
    for name, verb in verbs.items():
        with events.span("fault", f"{verb} {name}", node=node.name):
            rest = str(_SETTLING_SECONDS * bool(spared))
            done = node.shell.run(_AGAIN, verb, name, rest, timeout=200, check=False)
        witness.clear(name)
        if not done.ok and verb == "restart":
            failure = Failure("unit-runs", (node.name,), units=(name,), seen=done.stderr)
            raise ClusterError(f"{name} on {node} does not start a second time", failure=failure)
    return list(verbs)
