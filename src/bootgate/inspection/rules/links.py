"""Links, tunnels and the kernel's switches: what a node has, against its peers and the API."""

import re
from collections.abc import Iterator

from bootgate.cni import ANY_CNI
from bootgate.core.families import TITLES
from bootgate.inspection.diagnosis import origins
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import Observation, cause, define, node_rule, rule, suspect
from bootgate.inspection.rules.addresses import wired_pods
from bootgate.inspection.rules.traffic import LOST
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.files import Files
from bootgate.inspection.subjects.firewall import Firewall
from bootgate.inspection.subjects.links import Links
from bootgate.inspection.subjects.site import Site
from bootgate.inspection.subjects.sysctls import Sysctls
from bootgate.kube.manifests import Object

define("""
sysctl-not-persistent, machine 45: No sysctl file turns forwarding on.
    Fix: Set it in a file under /etc/sysctl.d.
link-down, routes 5: The node's link, the bridge, the tunnel or a pod's link is down.
    Fix: Set the link up, and restart the CNI's pod to restore its routes.
tunnel-missing, routes 10: The node has no VXLAN link.
    Fix: Restart the CNI's pod on the node.
tunnel-mismatch, routes 15: The tunnel's MAC, address, port or id is not what the node published or
    its peers have.
    Fix: Restart the CNI's pods, so that all publish what they have.
forwarding-off, routes 20: IP forwarding is off, for the node or for one link.
    Fix: Set it to 1, and find the sysctl file or service that turns it off.
bridge-skips-iptables, routes 25: `bridge-nf-call-iptables` is 0 under flannel.
    Fix: Set it to 1, in /etc/sysctl.d too.
mtu-mismatch, routes 45: The tunnel's MTU is too large for the link below it, or MTUs differ.
    Fix: Use one MTU between nodes, and 50 bytes less for the tunnel and pods.
traffic-shaped, routes 70: Traffic fails, and a link has an unusual `tc` queue.
    Fix: Delete the queue with `tc qdisc del`.
conntrack-full, firewall 30: The connection tracking table is full.
    Fix: Raise net.netfilter.nf_conntrack_max.
sysctl-suspect, firewall 35: Traffic fails, and `rp_filter`, the TTL or a like setting is extreme or
    unlike the other nodes'.
    Fix: Restore the setting, and find the sysctl file that changes it.
""")

_VXLAN_BYTES = 50
_TUNNEL = "|".join(ANY_CNI.tunnels)
_ROUTING = ("route-missing", "route-wrong", "tunnel-entry-wrong")
_USUAL_QUEUES = ("noqueue", "fq_codel", "pfifo_fast", "mq", "fq")
_COMPARED = re.compile(
    rf"net/ipv4/(conf/(all|default|eth0|{'|'.join(ANY_CNI.bridges)}|{_TUNNEL})/(rp|arp)|ip_[dl])"
)


def tunnel(host: Snapshot) -> Object:
    """Its VXLAN link; empty if it has none."""
    pattern = "|".join(ANY_CNI.ipv6_tunnels) if host.family == "ipv6" else _TUNNEL
    names = (name for name in host[Links].links if re.fullmatch(pattern, name))
    return next((host[Links].links[name] for name in names), {})


def uplink(host: Snapshot) -> Object:
    return next(
        (
            link
            for name, link in host[Links].links.items()
            if host.address in host[Links].addresses(name)
        ),
        {},
    )


def _published(case: Case, host: Snapshot) -> dict[str, str]:
    node = case.find("nodes", host.name)
    notes = (node["metadata"].get("annotations") or {}) if node else {}
    return {k.partition("/")[2]: v for k, v in notes.items() if k.startswith(ANY_CNI.annotations)}


@node_rule(each_family=True)
def states(case: Case, host: Snapshot) -> Iterator[Observation]:
    own = tuple(case.about.cni_links)
    vital = {"lo", uplink(host).get("ifname")}
    if case.network_is_due(host):
        vital |= {*ANY_CNI.bridges, tunnel(host).get("ifname")}
    for name, link in host[Links].links.items():
        of_pod = name.startswith((*ANY_CNI.pod_links, *own))
        if "UP" not in link["flags"] and (of_pod or name in vital):
            # A pod's link is down for a moment while it is made.
            observation = suspect if of_pod else cause
            explains = (*_ROUTING, *LOST, "pod-not-ready", "addon-exits", "static-pod-exits")
            yield observation(
                "link-down",
                host,
                f"the link {name} is down",
                explains=explains,
                permanent=not of_pod,
            )
        elif case.cni.bridges and name.startswith(case.cni.pod_links) and "master" not in link:
            summary = f"the pod's link {name} is not attached to the bridge {case.cni.bridges[0]}"
            yield suspect("pod-link-detached", host, summary, explains=(*LOST, "pod-not-ready"))
    for kind, name in host[Links].queues:
        if kind not in (*_USUAL_QUEUES, *case.cni.queues) and not name.startswith(own):
            summary = f"traffic on {name} goes through a tc queue of the kind {kind}"
            yield suspect("traffic-shaped", host, summary, explains=LOST)


@rule(each_family=True)
def tunnels(case: Case) -> Iterator[Observation]:
    known = [host for host in case.hosts if host[Links].links and case.network_is_due(host)]
    six = case.family == "ipv6"
    data_key, end_key = ("backend-v6-data", "public-ipv6") if six else ("backend-data", "public-ip")
    for host in known:
        link, said = tunnel(host), _published(case, host)
        if not link:
            if said.get("backend-type") == "vxlan" or any(map(tunnel, known)):
                which = f" for {TITLES[case.family]}" * (len(case.families) > 1)
                summary = (
                    f"the node has no VXLAN link{which}, so no pod traffic reaches other nodes"
                )
                yield cause("tunnel-missing", host, summary, explains=_ROUTING, permanent=True)
            continue
        name, wrong = link["ifname"], []
        mac = re.search(r'"VtepMAC":\s*"([^"]+)"', said.get(data_key, ""))
        if mac and mac[1] != link["address"]:
            wrong.append(f"{name} has the MAC {link['address']}, and the node published {mac[1]}")
        public = said.get(end_key)
        if public and public not in (host.address, *host[Links].addresses()):
            wrong.append(f"the node published {public} as its tunnel's end, and is {host.address}")
        if not host[Links].addresses(name):
            wrong.append(f"{name} has no address")
        first = next(other for other in known if tunnel(other))
        ours, theirs = (tunnel(each)["linkinfo"]["info_data"] for each in (host, first))
        for key in ("port", "id"):
            if ours.get(key) != theirs.get(key):
                wrong.append(
                    f"{name} has the {key} {ours.get(key)}, and {theirs.get(key)} on {first}"
                )
        if wrong:
            yield cause(
                "tunnel-mismatch",
                host,
                *wrong,
                explains=_ROUTING,
                peers=case.everyone,
                permanent=True,
            )


@rule()
def sizes(case: Case) -> Iterator[Observation]:
    largest = max(case.hosts, key=lambda host: uplink(host).get("mtu", 0))
    lost = ("large-packets-lost",)
    for host in case.hosts if case.aims_at("networked") else ():
        below, link = uplink(host), tunnel(host)
        if below and link and link["mtu"] + _VXLAN_BYTES > below["mtu"]:
            summary = (
                f"{link['ifname']} has the MTU {link['mtu']}, and {below['ifname']} below it has "
                f"{below['mtu']}; the tunnel's may be {below['mtu'] - _VXLAN_BYTES} at most"
            )
            yield cause("mtu-mismatch", host, summary, aside=True, explains=lost, permanent=True)
        elif below and below["mtu"] != uplink(largest)["mtu"]:
            summary = f"{below['ifname']} has the MTU {below['mtu']}"
            summary += f", and {uplink(largest)['mtu']} on {largest}"
            yield suspect("mtu-mismatch", host, summary, explains=lost)
        for name, other in host[Links].links.items() if link else ():
            of_pods = name.startswith((*ANY_CNI.pod_links, *ANY_CNI.bridges))
            if of_pods and other["mtu"] != link["mtu"] and "LOWER_UP" in other["flags"]:
                summary = (
                    f"{name} has the MTU {other['mtu']}, and {link['ifname']} has {link['mtu']}"
                )
                yield suspect("mtu-mismatch", host, summary, explains=lost)
                break


@node_rule(Case.network_is_due, each_family=True)
def switches(case: Case, host: Snapshot) -> Iterator[Observation]:
    carriers = (*ANY_CNI.bridges, tunnel(host).get("ifname"), uplink(host).get("ifname"))
    keys = ["net/ipv4/ip_forward", *(f"net/ipv4/conf/{name}/forwarding" for name in carriers)]
    if case.family == "ipv6":
        # Unlike IPv4, it has one switch for all links.
        keys = ["net/ipv6/conf/all/forwarding"]
    if off := next((key for key in keys if host[Sysctls].live.get(key) == "0"), ""):
        summary = f"{_dotted(off)} is 0, so the node forwards no pod traffic; it must be 1"
        # flannel's plugin turns it on with the node's first pod.
        sure, source = bool(wired_pods(case, host)), sysctl_source(host, off)
        if sure or source:
            yield cause("forwarding-off", host, summary, source, permanent=sure)
    key = f"net/bridge/bridge-nf-call-{host[Firewall].program}"
    if case.cni.bridges and host[Sysctls].live.get(key) == "0":
        summary = (
            f"{_dotted(key)} is 0, so traffic between pods on this node skips iptables: "
            "Services, DNS and policy fail beside their pods"
        )
        yield cause(
            "bridge-skips-iptables", host, summary, sysctl_source(host, key), permanent=True
        )


@node_rule()
def oddities(case: Case, host: Snapshot) -> Iterator[Observation]:
    count, most = (
        int(host[Sysctls].live.get(f"net/netfilter/nf_conntrack_{k}", 0)) for k in ("count", "max")
    )
    if most and count >= most * 0.98:
        yield cause("conntrack-full", host, f"the connection table holds {count} of {most}")
    for key, value in host[Sysctls].live.items():
        others = {other[Sysctls].live.get(key, value) for other in case.hosts} - {value}
        numbers = [int(word) for word in value.split() if word.isdigit()]
        if key.endswith("ip_default_ttl"):
            odd = numbers[0] < 4
        elif key.endswith("port_range"):
            odd = numbers[1] - numbers[0] < 500
        else:
            odd = bool(others and _COMPARED.match(key)) and value != "0"
        if odd:
            summary = f"{_dotted(key)} is {value}"
            summary += f", and {min(others)} on another node" if others else ""
            yield suspect("sysctl-suspect", host, summary, sysctl_source(host, key), explains=LOST)


@node_rule(lambda case, host: host in case.machines, check="kernel", only_before_boot=True)
def persistence(case: Case, host: Snapshot) -> Iterator[Observation]:
    """A unit of the image may set it too; the tests that reboot a node will tell."""
    lines = map(
        host[Sysctls].configured.get, ("net.ipv4.ip_forward", "net.ipv4.conf.all.forwarding")
    )
    if not any(line and line.value == "1" for line in lines):
        summary = "no sysctl file sets net.ipv4.ip_forward = 1, so it is 0 after a reboot"
        yield suspect("sysctl-not-persistent", host, summary)


def _dotted(key: str) -> str:
    return key.replace("/", ".")


def sysctl_source(host: Snapshot, key: str) -> str:
    # The last by name wins, whatever its folder; then any script of the image may have set it.
    paths = sorted((p for p in host[Files].files if "sysctl" in p), key=lambda p: p.split("/")[-1])
    setting = rf"{_dotted(key)}\s*=\s*{host[Sysctls].live[key]}"
    return origins.first_line(host, [*reversed(paths), *host[Site].files], setting)
