"""The sandboxes and pod addresses of a node, and those of them that no pod has any use for."""

import re
from collections import Counter

from bootgate.cluster.model import Cluster
from bootgate.core import events
from bootgate.core.converge import Condition, NotConverged, Seen, converge
from bootgate.workloads.node import Node

# The kubelet collects garbage once a minute.
_COLLECTED_SECONDS = 75


def live_sandboxes(node: Node) -> set[str]:
    return {sandbox.id for sandbox in node.runtime.sandboxes() if sandbox.live}


def report(cluster: Cluster, node: Node, after: str, killed: set[str]) -> None:
    """Warn of what outlasts a garbage collection. Healthy clusters leak too, so nothing fails.

    `killed` are the sandboxes that were live until the event that `after` names.
    """
    leaked: list[str] = []

    def look() -> Seen:
        leaked[:] = _leaked(cluster, node, killed)
        return Seen(not leaked, ", ".join(leaked) or "nothing")

    try:
        converge(Condition(f"{node} has leaked nothing", look), timeout=_COLLECTED_SECONDS)
    except NotConverged as error:
        if not leaked:
            said = f"after the {after}, {node} could not be searched for leaks"
            events.record("warning", said, node=node.name, detail=error.last_seen)
    dead = [s for s in node.runtime.sandboxes() if s.id in killed and not s.live]
    events.record("step", f"{len(dead)} dead sandboxes linger after the {after}", node=node.name)
    if leaked:
        # The gate compares warnings by their words, which must not change from run to run.
        said = f"after the {after}, {node} has leaked {len(leaked)} address(es) or dead sandbox(es)"
        events.record("warning", said, node=node.name, detail=", ".join(leaked))


def nothing_is_doubled(node: Node) -> Condition:
    def look() -> Seen:
        pods = [f"{s.namespace}/{s.pod}" for s in node.runtime.sandboxes() if s.live]
        doubled = [each for each, n in Counter([*pods, *pod_addresses(node)]).items() if n > 1]
        return Seen(not doubled, f"twice: {', '.join(doubled) or 'nothing'}")

    return Condition(f"on {node}, no pod has two live sandboxes and no address two pods", look)


def _leaked(cluster: Cluster, node: Node, killed: set[str]) -> list[str]:
    # Calico leases the node an address too, for its tunnel.
    own = re.findall(r"inet6? ([\da-f.:]+)", node.shell.run("ip -o address show").stdout)
    unused = cluster.cni.leases(cluster.api, node) - {*pod_addresses(node), *own}
    sandboxes = node.runtime.sandboxes()
    # The kubelet keeps a pod's last dead sandbox on purpose, for its containers' logs.
    alive = {sandbox.uid for sandbox in sandboxes if sandbox.live}
    orphans = [s for s in sandboxes if s.id in killed and s.uid not in alive]
    return [
        *(f"the address {address}" for address in sorted(unused)),
        *(f"a dead sandbox of {s.namespace}/{s.pod}" for s in orphans),
    ]


def pod_addresses(node: Node) -> list[str]:
    live = live_sandboxes(node)
    networks = (node.runtime.query("inspectp", id_)["status"].get("network") or {} for id_ in live)
    held = (each for network in networks for each in (network, *network.get("additionalIps", [])))
    return [each["ip"] for each in held if each.get("ip")]
