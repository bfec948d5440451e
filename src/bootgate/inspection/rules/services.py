"""Whether kube-proxy has turned Services into rules on each node."""

import re
from collections.abc import Iterator
from ipaddress import ip_network

from bootgate.inspection import logs
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import Observation, cause, define, node_rule
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.firewall import BACK_ENDS, Firewall
from bootgate.inspection.subjects.links import Links
from bootgate.inspection.subjects.pods import Pods

define("""
service-rules-missing, services 5: kube-proxy runs, and the node has no working rule for the API's
    Service.
    Fix: Fix what kube-proxy's log names, and restart its pod.
""")

_CANNOT_SYNC = re.compile(rf"iptables|nftables|{logs.REJECTED.pattern}")


@node_rule(lambda case, _: case.aims_at("no-cni"))
def rules(case: Case, host: Snapshot) -> Iterator[Observation]:
    address, proxy = case.cluster_ip("kubernetes", "default"), host[Pods].running("kube-proxy")
    lasted = host.now - proxy.created if proxy else 0
    if not address or len(host[Firewall].saved) <= len(BACK_ENDS) or lasted < 10:
        return
    saved = "\n".join(host[Firewall].saved.values())
    table = "ip6" if case.family == "ipv6" else "ip"
    in_nftables = f"table {table} kube-proxy" in saved and address in saved
    if in_nftables or "kube-ipvs0" in host[Links].links:
        return
    unhooked = [
        chain
        for chain in ("PREROUTING", "OUTPUT")
        if not re.search(rf"(?m)-A {chain} .*-j KUBE-SERVICES$", saved)
    ]
    if f"-A KUBE-SERVICES -d {ip_network(address)}" not in saved:
        why = f"there is no rule for the API's Service at {address}"
    elif unhooked:
        why = f"nat's {unhooked[0]} chain does not jump to KUBE-SERVICES"
    else:
        return
    said = host[Pods].complaints_of(proxy)
    failing = any(_CANNOT_SYNC.search(x) and not logs.DEPENDENT.search(x) for x in said)
    summary = f"kube-proxy runs, and {why}" + (f": {said[0]}" if said else "")
    yield cause(
        "service-rules-missing", host, summary, *said[1:], permanent=failing and lasted > 15
    )
