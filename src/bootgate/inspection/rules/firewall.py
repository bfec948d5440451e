"""Foreign firewall rules, judged by the packets that they took; and the two iptables back ends."""

import re
from collections.abc import Iterator
from typing import Any

from bootgate.cni import ANY_CNI
from bootgate.inspection.diagnosis import origins
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import Observation, cause, define, node_rule, suspect
from bootgate.inspection.rules.traffic import LOST
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.firewall import BACK_ENDS, Firewall, Rule
from bootgate.inspection.subjects.machine import Machine

define("""
overlay-port-blocked, firewall 5: A rule drops the tunnel's UDP port.
    Fix: Open the port between all nodes.
iptables-backends-split, firewall 10: Rules are split between the legacy and the nft back end.
    Fix: Use one back end for everything, and flush the other.
firewall-drops, firewall 15: A rule or a chain's policy that is not the cluster's drops traffic that
    fails.
    Fix: Remove the rule, or accept the cluster's traffic ahead of it.
firewall-diverts, firewall 20: Such a rule rewrites that traffic, queues it, or exempts it from
    tracking.
    Fix: Remove the rule, or exempt the cluster's traffic from it.
""")

_WAITING = (
    *("addon-exits", "static-pod-exits", "pod-not-ready", "pod-network-fails", "api-down"),
    *("api-not-ready", "node-not-registered", "node-silent", "kubelet-cannot-use-api"),
)
_MOST_RULES = 3


@node_rule(each_family=True)
def foreign_rules(case: Case, host: Snapshot) -> Iterator[Observation]:
    own = tuple(case.about.cni_chains)
    before = {(r.place, r.text): r.packets for r in host[Firewall].foreign(own)}
    probed = bool(case.probes.get("traffic")) and bool(host.later[Firewall].saved)
    rules = (host.later if probed else host)[Firewall].foreign(own)
    counted = [_counted(rule, before.get((rule.place, rule.text)) or 0) for rule in rules]
    observations = [
        _judge(case, host, rule, grew if probed else None)
        for rule, grew in sorted(counted, key=lambda each: -(each[0].packets or 0))
        # The rules with which tests cut a node off have this mark.
        if rule.packets != 0 and "bootgate-" not in rule.text + rule.place
    ]
    yield from sorted(observations, key=lambda each: each.role != "cause")[:_MOST_RULES]


@node_rule()
def back_ends(case: Case, host: Snapshot) -> Iterator[Observation]:
    saved = {end: host[Firewall].saved.get(end, "") for end in BACK_ENDS}
    writers = dict(sorted([("kube-proxy", "KUBE-SERVICES"), *ANY_CNI.policy_chains]))
    used = {who: [e for e in saved if f"-A {mark}" in saved[e]] for who, mark in writers.items()}
    if len({end for ends in used.values() for end in ends}) > 1:
        story = "; ".join(f"{who}'s are in {' and '.join(e)}" for who, e in used.items() if e)
        # Rules that their writer has left behind go on deciding, and know no new pod.
        left = any(len(ends) > 1 for ends in used.values())
        yield (cause if left else suspect)(
            "iptables-backends-split",
            host,
            f"the rules are split between the legacy and nft iptables back ends: {story}",
            f"the node's own is {host[Machine].facts.get('iptables')}",
            explains=(*LOST, "policy-not-enforced"),
            permanent=left,
        )


def _counted(rule: Rule, before: int) -> tuple[Rule, int]:
    """With all its packets, and those since `before`. A restore of its table zeroes the counter."""
    now = rule.packets or 0
    return (rule._replace(packets=before + now), now) if now < before else (rule, now - before)


def _judge(case: Case, host: Snapshot, rule: Rule, grew: int | None) -> Observation:
    took = "it has no counter" if rule.packets is None else f"it has taken {rule.packets} packet(s)"
    evidence = took + (f", {grew} of them while the probes ran" if grew else "")
    source = origins.rule_line(host, rule.text)
    where = f"`{rule.text}` ({rule.place})" + f", from {origins.where(source)}" * bool(source)
    port = re.search(r"(?<!! )(?:--dport|\bdport) (\d+)\b(?![:-])", rule.text)

    def found(id_: str, summary: str, *, sure: object = False, **how: Any) -> Observation:
        observation = cause if sure else suspect
        return observation(id_, host, summary, evidence, peers=case.everyone, **how)

    if rule.drops and re.search(r"\blength\b", rule.text):
        summary = f"long packets are dropped by {where}, as on a path whose MTU is too small"
        return found("large-packets-lost", summary, explains=LOST, permanent=bool(grew))
    if port and rule.drops and int(port[1]) == case.about.overlay_port:
        # With probes at hand, they decide; and a rule for some sources may spare the nodes.
        plain = rule.packets and grew is None and not re.search(r"-[si] |saddr|iif", rule.text)
        summary = f"the overlay's UDP port {port[1]} is blocked by {where}"
        return found("overlay-port-blocked", summary, sure=plain, explains=LOST, permanent=True)
    if rule.drops and rule.packets and (asked := _port_in_failure(case, rule)):
        summary = f"port {asked} is blocked by {where}"
        explains = (*_WAITING, "kubelet-unreachable", "api-unreachable")
        return found("firewall-drops", summary, sure=True, explains=explains, fits=True)
    # One that the probes did not touch can still explain an error that names its port.
    idle = grew == 0 and rule.packets is not None
    named = (
        rf":{port[1]}\b"
        if port
        else r"time(d )?out|refused|no route|permitted|deadline|unreachable"
    )
    return found(
        "firewall-drops" if rule.drops else "firewall-diverts",
        f"traffic is {'dropped' if rule.drops else 'diverted'} by {where}",
        explains=(*_WAITING, *(("api-unreachable", "kubelet-unreachable") if idle else LOST)),
        mentioning="" if grew else named + "|:443|:53" * bool(port and not idle),
        permanent=bool(grew) and case.reached("networked"),
    )


def _port_in_failure(case: Case, rule: Rule) -> int:
    """One that the rule names, and that the failure could not connect to."""
    listed = re.search(r"(?<!! )(?:--dports?|\bdport) [{ ]*([\d:, -]*\d)", rule.text)
    spans = [re.split("[:-]", each) for each in re.split("[, ]+", listed[1])] if listed else []
    # The API server quotes the kubelet's address in its own error.
    quoted = re.findall(r"dial \w+ \S+:(\d+):", case.failure.seen)
    asked = [case.failure.port] if case.failure.port else map(int, quoted)
    return next((n for n in asked for span in spans if int(span[0]) <= n <= int(span[-1])), 0)
