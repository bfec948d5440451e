"""What Cilium needs of a node: no reverse-path filter on its links, and those links and routes."""

import re
from collections.abc import Iterator
from ipaddress import ip_network

from bootgate.cni.cilium import HOST_LINK, SETTINGS
from bootgate.core.families import family_of
from bootgate.inspection.diagnosis import origins
from bootgate.inspection.diagnosis.case import Case, name_of
from bootgate.inspection.rule import Observation, cause, define, node_rule, suspect
from bootgate.inspection.rules.routes import best_route
from bootgate.inspection.rules.traffic import LOST
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.files import Files
from bootgate.inspection.subjects.links import Links
from bootgate.inspection.subjects.site import Site
from bootgate.inspection.subjects.sysctls import Sysctls

define("""
reverse-path-filtered, routes 22: Under Cilium, `rp_filter` is on for the pods' links, or a sysctl
    file turns it on for each new one.
    Fix: Leave rp_filter at 0 for `all`, `lxc*` and `cilium_*`, and set it only for the node's own
    links.
""")

# Cilium writes this file, so that systemd leaves the filter off on each link that it makes.
_OVERRIDE = "99-zzz-override_cilium.conf"
_ITS_LINKS = re.compile(r"net/ipv4/conf/(lxc(?!_health|br).*|cilium_host)/rp_filter")
_FOR_NEW_LINKS = re.compile(r"\s*-?net[./]ipv4[./]conf[./](?:l|lx|lxc)?\*[./]rp_filter\s*=\s*(\d)")
_TURNS_ON = r"rp_filter\s*=\s*[12]|\b[12]\W*>.*rp_filter"
_STUCK = (*LOST, "pod-not-ready", "addon-exits")


def _is_due(case: Case, host: Snapshot) -> bool:
    return case.about.cni == "cilium" and case.network_is_due(host)


def _after_override(host: Snapshot) -> list[str]:
    applied = host[Files].applied("sysctl.d")
    return [path for path in applied if path.rpartition("/")[2] > _OVERRIDE]


@node_rule(lambda case, _: case.about.cni == "cilium", check="cni_sysctls", only_before_boot=True)
def filter_for_new_links(case: Case, host: Snapshot) -> Iterator[Observation]:
    """udev applies it to each new link (cilium#10645). A container node has no udev to show it."""
    lines = [
        (found[1], place)
        for path in _after_override(host)
        for line, place in origins.placed(path, host[Files].files[path])
        if (found := _FOR_NEW_LINKS.match(line))
    ]
    if lines and lines[-1][0] != "0" and "ipv4" in case.families:
        summary = (
            f"{lines[-1][1]} overrides Cilium's {_OVERRIDE}, so the node drops what each pod sends "
            "to it and beyond"
        )
        # With the user's own values, pods' traffic may never meet the filter.
        observation = suspect if "cniManifest" in case.about.chosen else cause
        yield observation("reverse-path-filtered", host, summary)


@node_rule(_is_due)
def filter_on_links(case: Case, host: Snapshot) -> Iterator[Observation]:
    """The kernel takes the larger of a link's own value and that for all. Both 1 and 2 drop."""
    live, everywhere = host[Sysctls].live, "net/ipv4/conf/all/rp_filter"
    keys = (everywhere, *sorted(filter(_ITS_LINKS.fullmatch, live), reverse=True))
    if key := next((key for key in keys if live.get(key, "0") != "0"), ""):
        # An earlier file counts only where Cilium's own has not taken effect.
        paths = [*_after_override(host)[::-1], *host[Site].files]
        paths += host[Files].applied("sysctl.d")[::-1]
        source = origins.first_line(host, paths, _TURNS_ON)
        summary = f"{key.replace('/', '.')} is {live[key]}, and Cilium needs 0"
        yield suspect(
            "reverse-path-filtered",
            host,
            summary + f"; it is set by {source}" * bool(source),
            explains=_STUCK,
            peers=case.everyone,
            permanent=True,
        )


@node_rule(lambda case, host: _is_due(case, host) and host[Links].links, each_family=True)
def tunnel_and_routes(case: Case, host: Snapshot) -> Iterator[Observation]:
    if case.setting(SETTINGS, "routing-mode") != "tunnel":
        return
    for name in (HOST_LINK, f"cilium_{case.setting(SETTINGS, 'tunnel-protocol')}"):
        if not (link := host[Links].links.get(name)):
            yield suspect("tunnel-missing", host, f"the link {name} is gone", explains=_STUCK)
        elif "UP" not in link["flags"]:
            yield suspect("link-down", host, f"the link {name} is down", explains=_STUCK)
    for node in case.items("ciliumnodes") if host[Links].routes is not None else ():
        for cidr in (node["spec"].get("ipam") or {}).get("podCIDRs") or ():
            if family_of(cidr) != case.family:
                continue
            route = best_route(host, ip_network(cidr))
            if route.get("dev") != HOST_LINK:
                lost = route.get("dst", "default") == "default"
                summary = f"no route leads {cidr}, the pods of {name_of(node)}, into {HOST_LINK}"
                id_ = "route-missing" if lost else "route-wrong"
                yield suspect(id_, host, summary, explains=_STUCK, peers={name_of(node)})
