"""The firewall rules that neither Kubernetes nor a CNI wrote, from every table and back end."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bootgate.cni import ANY_CNI
from bootgate.inspection.node_evidence import NodeEvidence

BACK_ENDS = ("legacy", "nft")
_OWNED_CHAIN = re.compile("|".join(("KUBE-", "CNI-", "DOCKER", *ANY_CNI.chains)))
_OWNED_TABLE = re.compile(rf"ip6? (kube-proxy|cni|{'|'.join(ANY_CNI.tables)})\S*")
_IPTABLES_TABLE = re.compile(r"ip6? (filter|nat|mangle|raw|security)")
_COUNTER = re.compile(r"counter packets (\d+) bytes \d+ ?")
_DIVERTS = re.compile(
    r"-j (DNAT|SNAT|REDIRECT|NOTRACK|CT|TTL|NFQUEUE|TPROXY)\b|\b(dnat|redirect|notrack|queue)\b"
)
_SOURCE_NAT = re.compile(r"(?m)^\[(\d+):\d+\] (-A (?!KUBE-|DOCKER).* -j (?:MASQUERADE|SNAT)\b.*)")


class Rule(NamedTuple):
    place: str
    text: str
    drops: bool
    # None if the rule has no counter.
    packets: int | None


def program(host: NodeEvidence) -> str:
    return "ip6tables" if host.family == "ipv6" else "iptables"


def foreign(host: NodeEvidence, folder: str, own: tuple[str, ...] = ()) -> list[Rule]:
    """Those for the host's family. `own` is how the names of a custom CNI's chains begin."""
    found = [
        rule
        for end in BACK_ENDS
        for rule in _iptables(
            host.text(f"{folder}/iptables-{end}.txt"), f"{program(host)}-{end}", own
        )
    ]
    # iptables refuses to show a table of its own that nft has written to.
    shown = f"{folder}/iptables-nft.txt"
    hidden = not host.has(shown) or "incompatible" in host.text(shown)
    other = "ip " if host.family == "ipv6" else "ip6 "
    return found + list(_nftables(host.text(f"{folder}/nftables.txt"), hidden, other, own))


def source_nat(host: NodeEvidence) -> list[str]:
    """The rules that rewrote a sender while the probes ran: a CNI's too, and no Service's."""

    def counted(folder: str) -> dict[str, int]:
        saved = "".join(host.text(f"{folder}/iptables-{end}.txt") for end in BACK_ENDS)
        return {rule: int(packets) for packets, rule in _SOURCE_NAT.findall(saved)}

    before = counted("firewall")
    return [rule for rule, now in counted("firewall-after").items() if now > before.get(rule, 0)]


def _iptables(saved: str, back_end: str, own: tuple[str, ...]) -> Iterator[Rule]:
    place = ""
    for line in saved.splitlines():
        if line.startswith("*"):
            place = f"{back_end}, table {line[1:]}"
        elif policy := re.match(r":(\S+) DROP \[(\d+):", line):
            yield Rule(place, f"-P {policy[1]} DROP", True, int(policy[2]))
        elif rule := re.match(r"\[(\d+):\d+\] (-A (\S+) .*)", line):
            # Their writers comment every rule that stops a packet. The engine's are for its DNS.
            owned = _OWNED_CHAIN.match(rule[3]) and "--comment" in line
            owned = owned or rule[3].startswith(own)
            if owned or any(mark in line for mark in ("127.0.0.11", *ANY_CNI.rule_comments)):
                continue
            drops = bool(re.search(r"-j (DROP|REJECT)\b", line))
            if drops or (_DIVERTS.search(line) and not rule[3].startswith("CNI-")):
                yield Rule(place, rule[2], drops, int(rule[1]))


def _nftables(
    ruleset: str, with_iptables: bool, other_family: str, own: tuple[str, ...]
) -> Iterator[Rule]:
    table = chain = ""
    for line in map(str.strip, ruleset.splitlines()):
        if heading := re.fullmatch(r"(table|chain|set|map) (.*) \{", line):
            table, chain = (heading[2], "") if heading[1] == "table" else (table, heading[2])
            continue
        if _OWNED_TABLE.fullmatch(table) or _OWNED_CHAIN.match(chain) or "127.0.0.11" in line:
            continue
        if (
            table.startswith(other_family)
            or table.partition(" ")[2].startswith(own)
            or chain.startswith(own)
        ):
            continue
        if _IPTABLES_TABLE.fullmatch(table) and not with_iptables:
            continue
        bare = re.sub(r'"[^"]*"', "", line)
        drops = bool(re.search(r"\b(drop|reject)\b", bare))
        if drops or _DIVERTS.search(bare):
            counter = _COUNTER.search(line)
            place = f"nftables, table {table}, chain {chain}"
            yield Rule(place, _COUNTER.sub("", line), drops, int(counter[1]) if counter else None)
