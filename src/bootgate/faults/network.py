"""Firewall rules on a node. Each is for one port, never SSH's, and expires by a timer there."""

import secrets
import shlex
from collections.abc import Sequence
from typing import Literal

from bootgate.converge import Condition, Seen, converge, scaled
from bootgate.faults.base import Fault
from bootgate.node.host import Node
from bootgate.providers.fleets import API_PORT

How = Literal["drop", "refuse"]
_EXPIRY_SECONDS = 600


def block(
    node: Node,
    protocol: Literal["tcp", "udp"],
    port: int,
    how: How = "drop",
    *,
    to: str | None = None,
    proof: Condition | None = None,
) -> Fault:
    """Stop what the node itself sends to a port. By default, one stopped packet is the proof."""
    if port == 22:
        raise ValueError("SSH is never blocked")
    mark = f"bootgate-{secrets.token_hex(4)}"
    # Felix puts its own rules ahead of others in the filter table, but only that one can refuse.
    table = "raw" if how == "drop" else "filter"
    refusal = ["REJECT", "--reject-with", "tcp-reset"] if protocol == "tcp" else ["REJECT"]
    rule = [
        *("OUTPUT", "-p", protocol, "--dport", str(port), *(["-d", to] if to else [])),
        *("-m", "comment", "--comment", mark, "-j", *(["DROP"] if how == "drop" else refusal)),
    ]
    lift = _script(table, "-D", rule, both=not to) + "; true"
    fault = Fault(
        f"{how} {protocol.upper()} to {to or 'port'}:{port}".replace("port:", "port "),
        node.name,
        lambda: node.shell.run(f"{lift}; systemctl stop {mark}.timer; true"),
    )
    timer = f"--on-active={scaled(_EXPIRY_SECONDS):.0f}"
    node.shell.run('systemd-run --quiet --collect --unit="$1" "$2" sh -c "$3"', mark, timer, lift)
    node.shell.run(_script(table, "-I", rule, both=not to))

    def look() -> Seen:
        saved = node.shell.run('iptables-save -c -t "$1" | grep -F "$2"', table, mark).stdout
        return Seen(not saved.startswith("[0:"), saved.strip())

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


def _script(table: str, verb: str, rule: Sequence[str], *, both: bool) -> str:
    words = shlex.join(["-w", "-t", table, verb, *rule])
    # The kubelet also reaches the API over IPv6, where a node has it.
    return f"{{ ip6tables {words} 2>/dev/null; }}; " * both + f"iptables {words}"
