"""Proof that a fault took effect, from the cluster and never from the suite or its diagnosis."""

from collections.abc import Sequence

from bootgate.cluster.model import Cluster
from bootgate.core import scope
from bootgate.core.converge import Condition, Seen, converge
from bootgate.core.errors import ClusterError
from bootgate.workloads.node import Node
from bootgate.workloads.scheduled import ApiPod


def witnesses(cluster: Cluster) -> tuple[ApiPod, ApiPod]:
    """A pod on the worker, and one on the control plane."""
    here, there = scope.each(cluster.resident, [cluster.worker, cluster.control_plane])
    return here, there


def ceases(works: Condition, *controls: Condition) -> Condition:
    """Call it before the damage, as it waits until all hold. Then `works` alone must fail."""
    converge(works, *controls)

    def look() -> Seen:
        if (seen := works.observe()).ok:
            return Seen(False, "it still does")
        for control in controls:
            if not (also := control.observe()).ok:
                raise ClusterError(
                    f"cannot tell, as it is not so that {control.wants}: {also.text}"
                )
        return Seen(True, seen.text)

    return Condition(f"it ceased to be so that {works.wants}", look)


def prints(wants: str, node: Node, script: str, *args: str) -> Condition:
    """A script on the node prints something."""

    def look() -> Seen:
        lines = node.shell.run(script, *args, check=False).stdout.strip().splitlines()
        return Seen(bool(lines), lines[-1] if lines else "nothing of the kind")

    return Condition(wants, look)


def journal_says(node: Node, unit: str, pattern: str) -> Condition:
    script = 'journalctl --quiet --output=cat --unit="$1" | grep -E -o -m 1 "$2.{0,100}"'
    return prints(f"the journal of {unit} says", node, script, unit, pattern)


def log_says(node: Node, container: str, pattern: str) -> Condition:
    script = 'cat /var/log/pods/*/"$1"/*.log | grep -E -o -m 1 "$2.{0,100}"'
    return prints(f"the log of {container} says", node, script, container, pattern)


def new_pod_fails(cluster: Cluster, node: Node) -> Condition:
    warned = cluster.status(cluster.start_pod("echo.yaml", node)).has_warning(
        "FailedCreatePodSandBox"
    )
    return Condition("a new pod gets no sandbox", warned.look)


def deeds(wants: str, done: Sequence[str]) -> Condition:
    """For an agent, which adds to `done` as it goes."""
    return Condition(wants, lambda: Seen(bool(done), done[0] if done else "it had no occasion"))


def authority(cluster: Cluster) -> bytes:
    return cluster.control_plane.shell.read("/etc/kubernetes/pki/ca.crt") or b""
