"""The packet rules that are the image's own, and not Kubernetes's, the CNI's or the engine's."""

import re

from bootgate.inspection.behaviour.readers.subject import Subject
from bootgate.report.behaviour import Area

_IPTABLES = """
for program in iptables-legacy iptables-nft ip6tables-legacy ip6tables-nft; do
    echo "=${program%-*}"; $program-save 2>/dev/null
done; true
"""
_CLUSTERS = re.compile(
    r"KUBE-|FLANNEL|flanneld|CNI-|cali[-:]|CILIUM|DOCKER|127\.0\.0\.11\b|kube-router|bootgate"
)
# The first are iptables's own tables, which it has listed already.
_OTHERS_TABLES = re.compile(
    r"ip6? (filter|nat|mangle|raw|security)$|\w+ (kube|calico|flannel|cni|cilium|bootgate)"
)
# Comments, log prefixes and matched strings are free text. Quoted interface names are not.
_FREE_TEXT = re.compile(
    r"(-m comment )?(?<!\S)(--comment|--\w*log-prefix|--(hex-)?string|comment|prefix) "
    r'("(\\.|[^"\\])*"|\S+)'
)


def read(subject: Subject) -> Area:
    rules = [*_iptables(subject.lines(_IPTABLES)), *_nftables(subject)]
    plain = (" ".join(_FREE_TEXT.sub("", rule).split()) for rule in rules)
    return Area(values=dict.fromkeys(plain, "present"))


def _iptables(lines: list[str]) -> list[str]:
    rules, family, table = [], "", ""
    for line in lines:
        if line.startswith("="):
            family = line[1:]
        elif line.startswith("*"):
            table = line[1:]
        elif policy := re.match(r":(\S+) (DROP)", line):
            rules.append(f"{family} -t {table} -P {policy[1]} {policy[2]}")
        elif line.startswith("-A") and not _CLUSTERS.search(line):
            rules.append(f"{family} -t {table} {line}")
    return rules


def _nftables(subject: Subject) -> list[str]:
    rules, table, chain = [], "", ""
    for line in map(str.strip, subject.lines("nft --stateless --terse list ruleset 2>&-; true")):
        if opened := re.match(r"(table|chain|set|map|flowtable) (.*) \{", line):
            table = opened[2] if opened[1] == "table" else table
            chain = opened[2] if opened[1] == "chain" else ""
        elif line == "}":
            chain = ""
        elif chain and line and not _OTHERS_TABLES.match(table):
            rules.append(f"nft {table} {chain} {line}")
    return rules
