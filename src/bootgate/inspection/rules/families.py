"""IP families: IPv6 that is turned off, and pods that lack an address of one family."""

import re
from collections.abc import Iterator

from bootgate.core.families import TITLES, pick
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import Observation, cause, define, node_rule, rule, symptom
from bootgate.inspection.rules import links
from bootgate.inspection.rules.traffic import LOST
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.links import Links
from bootgate.inspection.subjects.sysctls import Sysctls

define("""
ipv6-disabled, machine 40: The cluster needs IPv6, and the node has it turned off or has lost its
    IPv6 address.
    Fix: Remove the setting that turns IPv6 off, or use `ipFamily: ipv4`.
""")

_WITHOUT_IPV6 = (
    *("node-address-wrong", "tunnel-missing", "tunnel-mismatch", "bridge-address-wrong"),
    *(
        "route-missing",
        "route-wrong",
        "pod-link-detached",
        "addon-exits",
        "static-pod-exits",
        *LOST,
    ),
)


@rule()
def ipv6_switch(case: Case) -> Iterator[Observation]:
    if "ipv6" not in case.families:
        return
    for host in case.over("ipv6").hosts:
        keys = (f"net/ipv6/conf/{link}/disable_ipv6" for link in ("all", "default"))
        if key := next((key for key in keys if host[Sysctls].live.get(key) == "1"), ""):
            summary = f"{key.replace('/', '.')} is 1, and the cluster needs IPv6"
            place = links.sysctl_source(host, key)
        elif host[Links].links and host.address and host.address not in host[Links].addresses():
            summary, place = f"the node lacks its IPv6 address {host.address}", ""
        else:
            continue
        # A new address may still be on its way while the node boots.
        sure = bool(key) or case.reached("no-cni")
        yield cause("ipv6-disabled", host, summary, place, explains=_WITHOUT_IPV6, permanent=sure)


@rule()
def new_pods(case: Case) -> Iterator[Observation]:
    for pod in case.probes.get("pods", []):
        for family in case.families if pod["addresses"] else ():
            if not pick(pod["addresses"], family):
                summary = f"a new pod has {pod['addresses'][0]}, and no {TITLES[family]} address"
                yield symptom("pod-network-fails", pod["node"], summary)


@node_rule(lambda case, _: "ipv6" in case.families, check="ipv6", only_before_boot=True)
def ipv6_files(case: Case, host: Snapshot) -> Iterator[Observation]:
    """An engine or a CNI's plugin may undo these, until the files are next applied."""
    # Only `all` decides on forwarding; a CNI's new links take `default` for the other.
    for id_, key, harmful, what in (
        ("ipv6-disabled", r"(all|default|\*)\.disable_ipv6", "1", "IPv6"),
        ("forwarding-off", r"(all|\*)\.forwarding", "0", "IPv6 forwarding"),
    ):
        given = host[Sysctls].configured.items()
        lines = [line for name, line in given if re.fullmatch(rf"net\.ipv6\.conf\.{key}", name)]
        if lines and lines[-1].value == harmful:
            yield cause(id_, host, f"{what} is turned off by {lines[-1].place}")
