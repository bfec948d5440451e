"""Follow the way from each node to every pod range: the route, the neighbour, the tunnel's end."""

import itertools
import re
from collections.abc import Iterator
from ipaddress import ip_network

from bootgate.cni import ANY_CNI
from bootgate.core.families import Network, family_of, is_within
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import Observation, cause, define, node_rule, rule, suspect
from bootgate.inspection.rules.addresses import wired_pods
from bootgate.inspection.rules.links import tunnel, uplink
from bootgate.inspection.rules.traffic import LOST
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.links import Links
from bootgate.kube.manifests import Object

define("""
route-wrong, routes 30: A route to pods, Services or a node is a dead end, or leads elsewhere.
    Fix: Delete the route, and restart the CNI's pod on the node.
route-missing, routes 35: There is no route to another node's pods, or to the Service range.
    Fix: Restore the route; restarting the CNI's pod restores its own.
tunnel-entry-wrong, routes 40: The neighbour or FDB entry for another node's tunnel is missing or
    wrong.
    Fix: Restart the CNI's pod on the node.
neighbour-wrong, routes 60: A static ARP entry has the wrong MAC for another node.
    Fix: Delete the entry with `ip neighbour del`.
routing-rule-foreign, routes 65: Traffic fails, and a routing rule comes before the main table.
    Fix: Delete the rule with `ip rule del`.
cni-link-managed, routes 2: The pod network is broken, and systemd-networkd or NetworkManager
    manages one of the CNI's links.
    Fix: Exempt the CNI's links, with Unmanaged=yes or unmanaged-devices.
""")

_DEAD_ENDS = ("blackhole", "unreachable", "prohibit")
_STUCK = (*LOST, "addon-exits", "pod-not-ready", "node-silent", "kubelet-cannot-use-api")
_UNDONE = (
    *("link-down", "tunnel-mismatch", "tunnel-entry-wrong", "route-missing", "route-wrong"),
    *("bridge-address-wrong", "pod-link-detached", "mtu-mismatch", *LOST),
)


@rule(each_family=True)
def to_other_nodes(case: Case) -> Iterator[Observation]:
    known = [h for h in case.hosts if h[Links].routes is not None and case.network_is_due(h)]
    for host, other in itertools.permutations(known, 2):
        for target in _ranges(case, other):
            yield from _way(host, other, target)


@node_rule(lambda case, _: case.cni.pod_links, each_family=True)
def to_own_pods(case: Case, host: Snapshot) -> Iterator[Observation]:
    ways = (*(case.cni.bridges or case.cni.pod_links), *case.cni.other_links)
    for pod in wired_pods(case, host) if host[Links].routes is not None else ():
        address = case.pod_ip(pod)
        route = best_route(host, ip_network(address))
        if not route.get("dev", "").startswith(ways):
            summary = f"the way to its own pod {pod['metadata']['name']} at {address} is"
            summary += f" `{_shown(route)}`" if route else " missing"
            foreign = route.get("dst", "default") != "default"
            yield cause("route-wrong" if foreign else "route-missing", host, summary)
            break


@node_rule(lambda _, host: host[Links].routes is not None, each_family=True)
def oddities(case: Case, host: Snapshot) -> Iterator[Observation]:
    for policy in host[Links].rules or []:
        if policy.get("table") not in ("local", "main", "default", *case.cni.routing_tables):
            said = " ".join(f"{key} {value}" for key, value in policy.items())
            held = [
                _shown(r)
                for r in host[Links].routes or []
                if r.get("table") == policy.get("table", "")
            ]
            summary = f"a routing rule comes before the main table: {said}"
            yield suspect("routing-rule-foreign", host, summary, *held[:3], explains=_STUCK)
    services = ip_network(case.service_subnet)
    ends = [ip_network(each.address) for each in case.hosts if each.address and each is not host]
    for target in (services, *ends):
        dead = [
            r
            for r in _main(host)
            if r.get("type") in _DEAD_ENDS and _range(r, target).overlaps(target)
        ]
        if dead:
            summary = f"the route `{_shown(dead[0])}` cuts the node off from {target}"
            yield suspect("route-wrong", host, summary, explains=_STUCK, permanent=True)
        elif not best_route(host, target):
            summary = f"the node has no route to {target}, not even a default one"
            yield suspect("route-missing", host, summary, explains=_STUCK, permanent=True)
    for other in case.hosts:
        entry, real = _neighbour(host, other.address), uplink(other).get("address")
        if "PERMANENT" in entry.get("state", []) and real and entry.get("lladdr") != real:
            summary = f"it has {other.address} at {entry.get('lladdr')}, and {other} is at {real}"
            yield suspect("neighbour-wrong", host, summary, explains=_STUCK, permanent=True)


@node_rule()
def managed_links(case: Case, host: Snapshot) -> Iterator[Observation]:
    """A network manager that takes the CNI's links for its own clears their routes."""
    own = (*ANY_CNI.tunnels, *ANY_CNI.ipv6_tunnels, *ANY_CNI.bridges, *ANY_CNI.pod_links)
    pattern = "|".join((*own, *ANY_CNI.other_links, *map(re.escape, case.about.cni_links)))
    taken = {k: v for k, v in host[Links].managed.items() if re.match(pattern, k)}
    for manager, file in dict.fromkeys(taken.values()):
        links = [link for link in taken if taken[link] == (manager, file)]
        summary = f"{manager} manages {', '.join(links[:3])}" + f", by {file}" * bool(file)
        # Traffic flowed until it was restarted.
        fits = case.failure.job == f"{manager}.service"
        yield (cause if fits else suspect)(
            "cni-link-managed",
            host,
            summary + ", and pods lost their traffic when it was restarted" * fits,
            explains=_UNDONE,
            peers=case.everyone,
            permanent=True,
            fits=fits,
        )


def _ranges(case: Case, host: Snapshot) -> list[Network]:
    found = [case.pod_cidr(host)] if case.cni.uses_pod_cidr else []
    for block in case.items("blockaffinities"):
        spec = block["spec"]
        claimed = (spec.get("node"), spec.get("state")) == (host.name, "confirmed")
        if claimed and case.age(block) > case.scaled(10):
            found.append(spec["cidr"])
    return [ip_network(each) for each in found if each and family_of(each) == case.family]


def _way(host: Snapshot, other: Snapshot, target: Network) -> Iterator[Observation]:
    def wrong(id_: str, summary: str) -> Observation:
        return cause(id_, host, summary, peers={other.name}, permanent=True)

    route, link, far = best_route(host, target), tunnel(host), tunnel(other)
    if route.get("dst", "default") == "default":
        yield wrong("route-missing", f"it has no route to {target}, the pods of {other}")
        return
    gateways = (other.address, *other[Links].addresses())
    narrower = [
        each
        for each in _main(host)
        if is_within(_range(each, target), target) and each is not route
    ]
    for each in (route, *(r for r in narrower if _range(r, target) != target)):
        lent = each is not route and each.get("dev", "").startswith(ANY_CNI.lending_links)
        through = each.get("dev") == link.get("ifname") or each.get("gateway") == other.address
        if (
            not lent
            and other[Links].links
            and not (each.get("gateway") in gateways and (through or not link))
        ):
            yield wrong(
                "route-wrong", f"the route `{_shown(each)}` does not lead to {target} on {other}"
            )
            return
    if not (link and far and route.get("dev") == link["ifname"]):
        return
    name, mac, gateway = link["ifname"], far["address"], route.get("gateway", "")
    protocol = "NDP" if host.family == "ipv6" else "ARP"
    held = _neighbour(host, gateway).get("lladdr")
    ends = [e.get("dst") for e in host[Links].fdb if (e["mac"], e["ifname"]) == (mac, name)]
    if host[Links].neighbours is not None and held != mac:
        summary = f"the neighbour ({protocol}) entry on {name} for {gateway} is {held or 'missing'}"
        yield wrong("tunnel-entry-wrong", f"{summary}; the tunnel of {other} has {mac}")
    elif host[Links].has(Links.fdb.name) and not set(ends) & set(gateways):
        summary = f"the FDB entry on {name} for {mac} is {ends[0] if ends else 'missing'}"
        yield wrong(
            "tunnel-entry-wrong", f"{summary}; it should lead to {other} at {other.address}"
        )


def _main(host: Snapshot) -> list[Object]:
    return [route for route in host[Links].routes or [] if "table" not in route]


def _range(route: Object, like: Network) -> Network:
    everything = "::/0" if like.version == 6 else "0.0.0.0/0"
    return ip_network(everything if route["dst"] == "default" else route["dst"], strict=False)


def best_route(host: Snapshot, target: Network) -> Object:
    covering = [route for route in _main(host) if is_within(target, _range(route, target))]
    return max(
        covering, key=lambda r: (_range(r, target).prefixlen, -r.get("metric", 0)), default={}
    )


def _neighbour(host: Snapshot, address: str) -> Object:
    return next((e for e in host[Links].neighbours or [] if e["dst"] == address), {})


def _shown(route: Object) -> str:
    words = [
        route.get("type"),
        route["dst"],
        *(f"{w} {route[k]}" for w, k in (("via", "gateway"), ("dev", "dev")) if k in route),
    ]
    return " ".join(filter(None, words))
