"""Reboots and power cuts. The proof is a new boot, and whether a shutdown ran before it."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Literal

from bootgate.cluster.model import Cluster
from bootgate.core import events, scope
from bootgate.core.converge import Condition, Seen, converge
from bootgate.core.errors import ClusterError, HostError
from bootgate.faults import processes
from bootgate.faults.base import Fault
from bootgate.machines.base import MachineDown
from bootgate.workloads.node import Node

# Only in a graceful one does a kubelet with a shutdown grace period end its pods, for good.
How = Literal["clean", "graceful", "power-cut"]
# A server's firmware alone can take minutes.
_BOOT_SECONDS = 600
_TRACE = "/var/lib/bootgate/was-shut-down"
# Only bootgate's own files are flushed: what a cut does to the others is the point of it.
_WITNESS = f"""
mkdir -p /var/lib/bootgate; rm -f {_TRACE}
systemctl is-active --quiet bootgate-witness || systemd-run --quiet --unit=bootgate-witness \
    --remain-after-exit --property="ExecStop=$(command -v touch) {_TRACE}" true || exit
sync /var/lib/bootgate || exit
[ ! -d "$1" ] || sync "$1" $(find -H "$1" -name 'bootgate-*')
"""
_FORGET = f"rm -f {_TRACE}; rmdir /var/lib/bootgate 2>&-; true"
_DELAYS = "systemd-inhibit --list 2>&- | grep -q kubelet"


def reboot(cluster: Cluster, nodes: Sequence[Node], how: How = "clean") -> None:
    """All go off before any comes on. It returns when they take commands again."""
    with ExitStack() as stack:
        for node in nodes:
            name = "power cut" if how == "power-cut" else "reboot"
            stack.enter_context(events.span("fault", name, node=node.name))
        outages = scope.each(lambda node: _Outage(cluster, node, how), nodes)
        for outage in outages:
            scope.defer(outage.end)
        # systemd gives a container that will not stop 90 s.
        with events.span("step", f"switch off {len(nodes)} node(s)"):
            scope.each(_Outage.begin, outages)
        scope.each(_Outage.end, outages)


def take_down(cluster: Cluster, node: Node) -> Fault:
    """Cut its power until the fault is undone. One that cannot stay off loses its control plane."""
    if not node.machine.stays_off:
        fault = processes.stop_unit(node.kubelet)
        for name in ("kube-apiserver", "etcd", "kube-controller-manager", "kube-scheduler"):
            if (component := node.component(name)).running():
                processes.kill_container(component)
        return fault
    outage = _Outage(cluster, node, "power-cut")
    fault = Fault("power off", node.name, outage.end)
    outage.begin()
    try:
        node.machine.boot()
    except MachineDown:
        return fault
    raise HostError(f"{node} takes commands although its power was cut")


class _Outage:
    def __init__(self, cluster: Cluster, node: Node, how: How) -> None:
        self._cluster, self._node, self._clean = cluster, node, how != "power-cut"
        self._how = how
        self._boot = node.machine.boot()
        self._under_way = False
        node.shell.run(_WITNESS, node.static_pods.folder)

    def begin(self) -> None:
        self._under_way = self._cluster.was_rebooted = True
        if self._how == "clean" and self._node.shell.run(_DELAYS, check=False).ok:
            self._node.kubelet.keep_stopped()
        self._node.agent.close()
        self._node.machine.power_off(clean=self._clean)

    def end(self) -> None:
        if not self._under_way:
            return
        self._under_way, node = False, self._node

        def look() -> Seen:
            booted = node.machine.boot() != self._boot
            return Seen(booted, "a new boot" if booted else "it has not gone down")

        node.machine.power_on()
        converge(Condition(f"{node} has booted again", look), timeout=_BOOT_SECONDS)
        node.agent.close()
        self._cluster.access.drop_connections()
        was_shut_down = node.shell.read(_TRACE) is not None
        node.shell.run(_FORGET)
        if self._clean and not was_shut_down:
            raise ClusterError(f"{node} went down without stopping its services")
        if was_shut_down and not self._clean:
            raise HostError(f"{node} shut down in order, so that was no power cut")
