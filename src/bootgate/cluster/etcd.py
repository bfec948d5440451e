"""The members of the etcd that kubeadm runs on the control planes."""

import json
from typing import Any
from urllib.parse import urlsplit

from bootgate.core.converge import Condition, Seen, converge, scaled
from bootgate.core.errors import ClusterError
from bootgate.core.failure import Failure
from bootgate.core.families import with_port
from bootgate.workloads.node import Node

_PKI = "/etc/kubernetes/pki/etcd"
_PEER_PORT = 2380


def members(through: Node) -> list[dict[str, Any]]:
    """Each has an `ID` and its `peerURLs`, and a `name` once it has started."""
    return list(json.loads(_etcdctl(through, "member", "list", "--write-out=json"))["members"])


def has_members(through: Node, nodes: list[Node]) -> Condition:
    def look() -> Seen:
        found = sorted(
            each.get("name", "one that never started") + " (learner)" * each.get("isLearner", False)
            for each in members(through)
        )
        return Seen(found == sorted(node.name for node in nodes), ", ".join(found))

    return Condition(f"etcd's members are {', '.join(map(str, nodes))}", look)


def reaches_peer(node: Node, peer: Node) -> Condition:
    """etcd gets by with one open direction, until two members both lack the other."""

    def look() -> Seen:
        script = """timeout "$1" bash -c ': </dev/tcp/$0/$1' "$2" "$3" """
        done = node.shell.run(
            script, f"{scaled(3):.0f}", peer.address, str(_PEER_PORT), check=False
        )
        return Seen(done.ok, "it does" if done.ok else done.stderr.strip() or "no answer")

    where = with_port(peer.address, _PEER_PORT)
    about = Failure("traffic", (peer.name, node.name), port=_PEER_PORT)
    return Condition(f"{node} reaches etcd's peer port on {peer}, at {where}", look, about)


def remove_member(through: Node, node: Node) -> None:
    """A leader hands over first, so that no write has to wait for an election."""

    def look() -> Seen:
        listed = members(through)
        for member in listed:
            if any(node.address == urlsplit(url).hostname for url in member["peerURLs"]):
                (own,) = json.loads(_etcdctl(through, "endpoint", "status", "--write-out=json"))
                if own["Status"]["leader"] == member["ID"]:
                    _etcdctl(node, "move-leader", f"{own['Status']['header']['member_id']:x}")
                return Seen(False, _etcdctl(through, "member", "remove", f"{member['ID']:x}"))
        return Seen(True, f"{len(listed)} other(s)")

    converge(Condition(f"{node} is no member of etcd", look))


def _etcdctl(node: Node, *words: str) -> str:
    if not (running := node.component("etcd").running()):
        raise ClusterError(f"etcd does not run on {node}")
    return node.runtime.crictl(
        *("exec", running[0].id, "etcdctl", f"--command-timeout={scaled(10):.0f}s"),
        *(f"--endpoints=https://{with_port(node.address, 2379)}", f"--cacert={_PKI}/ca.crt"),
        *(f"--cert={_PKI}/healthcheck-client.crt", f"--key={_PKI}/healthcheck-client.key", *words),
    )
