"""Firewall rules on a node. Each is for one port, never SSH's, and expires by a timer there."""

import re
import secrets
import shlex
from collections.abc import Sequence
from typing import Literal, NamedTuple

from bootgate.core.converge import Condition, Seen, converge, scaled
from bootgate.core.families import Family, family_of
from bootgate.faults.base import Fault
from bootgate.machines.groups import API_PORT
from bootgate.workloads.node import Node

How = Literal["drop", "refuse"]
_EXPIRY_SECONDS = 600
_PROGRAMS: dict[Family, str] = {"ipv4": "iptables", "ipv6": "ip6tables"}
_TABLE = "table inet %s { chain out { type filter hook output priority -1; %s; }; }"
_NFT_CAN_REFUSE = shlex.join(["nft", "--check", _TABLE % ("bootgate", "tcp dport 1 reject")])


class _Rule(NamedTuple):
    """Shell scripts."""

    add: str
    remove: str
    show: str


def block(
    node: Node,
    protocol: Literal["tcp", "udp"],
    port: int,
    how: How = "drop",
    *,
    to: str | None = None,
    proof: Condition | None = None,
) -> Fault:
    """Stop what the node itself sends to a port, over both IP families unless `to` is one address.

    By default, one stopped packet is the proof.
    """
    if port == 22:
        raise ValueError("SSH is never blocked")
    mark = f"bootgate-{secrets.token_hex(4)}"
    apart = how == "refuse" and node.shell.run(_NFT_CAN_REFUSE, check=False).ok
    rule = (
        _in_nftables(mark, protocol, port, to)
        if apart
        else _in_iptables(mark, protocol, port, to, how, node.kit.families)
    )
    lift = f"{rule.remove}; true"
    fault = Fault(
        f"{how} {protocol.upper()} to {to or 'port'}:{port}".replace("port:", "port "),
        node.name,
        lambda: node.shell.run(f"{lift}; systemctl stop {mark}.timer; true"),
    )
    timer = f"--on-active={scaled(_EXPIRY_SECONDS):.0f}"
    node.shell.run('systemd-run --quiet --collect --unit="$1" "$2" sh -c "$3"', mark, timer, lift)
    node.shell.run(rule.add)

    def look() -> Seen:
        shown = node.shell.run(rule.show).stdout.strip()
        return Seen(bool(re.search(r"(?m)^\[[1-9]|packets [1-9]", shown)), shown)

    stopped = Condition(f"the rule on {node} has stopped a packet", look)
    converge(stopped if proof is None else proof)
    return fault


def cut_off_api(node: Node, how: How = "refuse") -> Fault:
    """Keep a node from every API server. The proof is that a new connection fails."""
    server = node.shell.run("sed -n 's|^ *server: https://||p' /etc/kubernetes/kubelet.conf").stdout
    address = server.strip()

    def look() -> Seen:
        error = node.agent.call("echo", 1, address=address, protocol="tcp").get("error", "")
        return Seen(error.startswith("dial tcp") and "lookup" not in error, error)

    port = int(address.rpartition(":")[2]) if ":" in address else API_PORT
    proof = Condition(f"{node} cannot connect to {address}", look)
    return block(node, "tcp", port, how, proof=proof)


def _in_nftables(mark: str, protocol: str, port: int, to: str | None) -> _Rule:
    """In a table of its own, which nobody else rewrites."""
    target = f"ip{'6' * (':' in to)} daddr {to} " if to else ""
    refusal = "reject with tcp reset" if protocol == "tcp" else "reject"
    rule = f"{target}{protocol} dport {port:d} counter {refusal}"
    return _Rule(
        shlex.join(["nft", _TABLE % (mark, rule)]),
        f"nft delete table inet {mark}",
        f"nft list table inet {mark} | grep counter",
    )


def _in_iptables(
    mark: str, protocol: str, port: int, to: str | None, how: How, families: Sequence[Family]
) -> _Rule:
    # Only the filter table can refuse. There Felix puts its own rules first, and kube-router,
    # which saves and restores all of it, can lose one that comes in between.
    table = "raw" if how == "drop" else "filter"
    refusal = ["REJECT", "--reject-with", "tcp-reset"] if protocol == "tcp" else ["REJECT"]
    rule = [
        *("OUTPUT", "-p", protocol, "--dport", str(port), *(["-d", to] if to else [])),
        *("-m", "comment", "--comment", mark, "-j", *(["DROP"] if how == "drop" else refusal)),
    ]

    needed = [family_of(to)] if to else families
    programs = {family: _PROGRAMS[family] for family in (needed if to else _PROGRAMS)}

    def commands(verb: str) -> list[str]:
        words = shlex.join(["-w", "-t", table, verb, *rule])
        # The kubelet also reaches the API over a family that only its node has.
        return [
            f"{program} {words}"
            if family in needed
            else f"{{ {program} {words} 2>/dev/null; true; }}"
            for family, program in programs.items()
        ]

    saved = "; ".join(f"{program}-save -c -t {table}" for program in programs.values())
    return _Rule(
        " && ".join(commands("-I")), "; ".join(commands("-D")), f"({saved}) 2>&1 | grep -F {mark}"
    )
