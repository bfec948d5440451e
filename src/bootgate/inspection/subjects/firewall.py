"""The packet rules of every table and back end, and which of them are not the cluster's."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from bootgate.cni import ANY_CNI
from bootgate.inspection.subject import (
    Reading,
    Subject,
    Target,
)

BACK_ENDS = ("legacy", "nft")
_OWNED_CHAIN = re.compile("|".join(("KUBE-", "CNI-", "DOCKER", *ANY_CNI.chains)))
_OWNED_TABLE = re.compile(rf"ip6? (kube-proxy|cni|{'|'.join(ANY_CNI.tables)})\S*")
_OTHERS_TABLE = re.compile(r"\w+ (kube|calico|flannel|cni|cilium|bootgate)")
_IPTABLES_TABLE = re.compile(r"ip6? (filter|nat|mangle|raw|security)")
_COUNTER = re.compile(r"counter packets (\d+) bytes \d+ ?")
_DIVERTS = re.compile(
    r"-j (DNAT|SNAT|REDIRECT|NOTRACK|CT|TTL|NFQUEUE|TPROXY)\b|\b(dnat|redirect|notrack|queue)\b"
)
_SOURCE_NAT = re.compile(r"(?m)^\[(\d+):\d+\] (-A (?!KUBE-|DOCKER).* -j (?:MASQUERADE|SNAT)\b.*)")
_CLUSTERS = re.compile(
    r"KUBE-|FLANNEL|flanneld|CNI-|cali[-:]|CILIUM|DOCKER|127\.0\.0\.11\b|kube-router|bootgate"
)
# Comments, log prefixes and matched strings are free text. Quoted interface names are not.
_FREE_TEXT = re.compile(
    r"(-m comment )?(?<!\S)(--comment|--\w*log-prefix|--(hex-)?string|comment|prefix) "
    r'("(\\.|[^"\\])*"|\S+) ?'
)
_NFTABLES = "firewall/nftables.txt"


class Rule(NamedTuple):
    place: str
    text: str
    drops: bool
    # None if the rule has no counter.
    packets: int | None


def _saved(name: str, script: str) -> Reading[str]:
    def read(target: Target) -> str:
        """Only root may read the rules, so the free text of the image's own is left out."""
        lines = target.output(script, kilobytes=1024).splitlines(keepends=True)
        return "".join(x if _CLUSTERS.search(x) else _FREE_TEXT.sub("", x) for x in lines)

    return Reading(name, read, str, ipv6="ip6" in name)


class Firewall(Subject):
    READINGS = (
        *(
            _saved(f"firewall/{program}-{end}.txt", f"{program}-{end}-save -c")
            for program in ("iptables", "ip6tables")
            for end in BACK_ENDS
        ),
        _saved(_NFTABLES, "nft list ruleset 2>/dev/null"),
    )

    @property
    def unread(self) -> str:
        """An image need not have every back end, so a gap alone is no loss."""
        return "" if any(self.has(each.name) for each in self.READINGS) else super().unread

    @property
    def program(self) -> str:
        return "ip6tables" if self.node.family == "ipv6" else "iptables"

    @property
    def saved(self) -> dict[str, str]:
        """As each that answered prints them: "legacy", "nft" and "nftables"."""
        names = {end: f"firewall/{self.program}-{end}.txt" for end in BACK_ENDS}
        every = (names | {"nftables": _NFTABLES}).items()
        return {end: self.text(name) for end, name in every if self.has(name)}

    def foreign(self, own: tuple[str, ...] = ()) -> list[Rule]:
        """Those that stop or divert packets. `own` is how a custom CNI's chains' names begin."""
        saved = self.saved
        found = [
            rule
            for end in BACK_ENDS
            for rule in _iptables(saved.get(end, ""), f"{self.program}-{end}", own)
        ]
        # iptables refuses to show a table of its own that nft has written to.
        hidden = "incompatible" in saved.get("nft", "incompatible")
        other = "ip " if self.node.family == "ipv6" else "ip6 "
        return found + list(_nftables(saved.get("nftables", ""), hidden, other, own))

    @property
    def source_nat(self) -> list[str]:
        """The rules that rewrote a sender while the probes ran: a CNI's too, and no Service's."""
        before, after = (
            {
                rule: int(n)
                for n, rule in _SOURCE_NAT.findall("".join(each[Firewall].saved.values()))
            }
            for each in (self.node, self.node.later)
        )
        return [rule for rule, now in after.items() if now > before.get(rule, 0)]

    @property
    def own(self) -> list[str]:
        """Every rule of both families that is the image's own, without its counters."""
        rules = []
        for program, end in itertools.product(("iptables", "ip6tables"), BACK_ENDS):
            table = ""
            for line in self.text(f"firewall/{program}-{end}.txt").splitlines():
                table = line[1:] if line.startswith("*") else table
                if policy := re.match(r":(\S+) DROP", line):
                    rules.append(f"{program} -t {table} -P {policy[1]} DROP")
                elif (rule := re.match(r"\S+ (-A .*)", line)) and not _CLUSTERS.search(line):
                    rules.append(f"{program} -t {table} {rule[1]}")
        for table, chain, line in _chains(self.text(_NFTABLES)):
            if not (_IPTABLES_TABLE.fullmatch(table) or _OTHERS_TABLE.match(table)):
                rules.append(f"nft {table} {chain} {_COUNTER.sub('counter ', line)}")
        return [" ".join(rule.split()) for rule in rules]


def _chains(ruleset: str) -> Iterator[tuple[str, str, str]]:
    """Each line of a chain, after its table and its chain."""
    table = chain = ""
    for line in map(str.strip, ruleset.splitlines()):
        if opened := re.fullmatch(r"(table|chain|set|map|flowtable) (.*) \{( #.*)?", line):
            table = opened[2] if opened[1] == "table" else table
            chain = opened[2] if opened[1] == "chain" else ""
        elif line == "}":
            chain = ""
        elif chain and line:
            yield table, chain, line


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
    for table, chain, line in _chains(ruleset):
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
