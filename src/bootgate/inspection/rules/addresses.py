"""Ranges and addresses: the cluster's, the CNI's, each node's and each pod's."""

import json
import re
from collections.abc import Iterator
from ipaddress import ip_address, ip_network

from bootgate.core.families import is_within, pick
from bootgate.inspection.diagnosis.case import Case, is_a_tests, name_of
from bootgate.inspection.rule import Observation, cause, define, node_rule, rule, suspect, symptom
from bootgate.inspection.rules.static_pods import flags_of
from bootgate.inspection.rules.traffic import LOST
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.cni import Cni
from bootgate.inspection.subjects.files import MANIFESTS, Files
from bootgate.inspection.subjects.links import Links
from bootgate.inspection.subjects.pods import Pods
from bootgate.kube.manifests import Object

define("""
pod-cidr-missing, pod-cidr 5: The node has no `spec.podCIDR`.
    Fix: Give kubeadm a podSubnet with room for every node.
pod-range-mismatch, pod-cidr 10: flannel's range does not hold the nodes' ranges.
    Fix: Give the CNI and the cluster the same pod range.
range-overlap, pod-cidr 15: Traffic fails, and a node's address lies in the pod or Service range.
    Fix: Choose pod and Service ranges that the nodes' network does not use.
addresses-exhausted, addresses 5: Every address of the node's range is leased.
    Fix: Remove the leases that no sandbox holds, or widen the range.
addresses-leaked, addresses 10: More than 60% of a node's addresses are leased to sandboxes that are
    gone.
    Fix: Remove the leases that no sandbox holds, and find what left them.
address-pool-unusable, addresses 15: Calico has no enabled IP pool.
    Fix: Enable an IPPool that selects this node.
bridge-address-wrong, addresses 20: `cni0` is gone, or does not have the gateway address of the
    node's range.
    Fix: Delete the bridge, and restart the node's pods.
address-out-of-range, addresses 25: A pod's address lies outside its node's range.
    Fix: Fix the CNI's range on this node, and restart the pod.
address-duplicated, addresses 35: Two running pods have one address.
    Fix: Restart both pods; do not clear leases while pods run.
""")

_MANAGER = "kube-controller-manager"


def wired_pods(case: Case, host: Snapshot) -> list[Object]:
    """The running pods on the pod network, less the tests', which come and go."""
    live = {box.uid for box in host[Pods].sandboxes if box.live and host.now - box.created > 10}
    return [
        pod
        for pod in case.items("pods")
        if pod["metadata"]["uid"] in live
        and case.pod_ip(pod)
        and not (pod["spec"].get("hostNetwork") or is_a_tests(pod["metadata"]["namespace"]))
        and "deletionTimestamp" not in pod["metadata"]
    ]


@node_rule(lambda case, _: case.aims_at("no-cni"))
def pod_cidrs(case: Case, host: Snapshot) -> Iterator[Observation]:
    node = case.find("nodes", host.name)
    if not node or case.pod_cidr(host) or case.age(node) < 5:
        return
    plane = case.control_planes[0]
    given = flags_of(plane, _MANAGER)
    off = bool(given) and given.get("allocate-node-cidrs") != "true"
    spent = [line for line in case.warnings(node) if "CIDR" in line]
    spent += [x for x in plane[Pods].complaints(_MANAGER) if "CIDR allocation" in x]
    why = f"{_MANAGER} runs without --allocate-node-cidrs=true" if off else "".join(spent[:1])
    # kubeadm passes through a stage without one, and turns allocation on when it leaves it.
    left = case.reached("no-cni") or case.about.stage is None
    yield (cause if why else symptom)(
        "pod-cidr-missing",
        host,
        "the node has no pod CIDR (spec.podCIDR)" + f": {why}" * bool(why),
        plane[Files].quote(f"{MANIFESTS}/{_MANAGER}.yaml", "cluster-cidr"),
        explains=("addon-exits",),
        permanent=bool(spent) or (off and left),
    )


@rule(each_family=True)
def ranges(case: Case) -> Iterator[Observation]:
    _, text = case.cni_setting("net-conf.json")
    key = "IPv6Network" if case.family == "ipv6" else "Network"
    match = re.search(rf'"{key}"\s*:\s*("[\da-fA-F.:/]+")', text)
    for host in case.hosts:
        cidr = case.pod_cidr(host)
        if match and cidr:
            network = ip_network(json.loads(match[1]), strict=False)
            if not is_within(ip_network(cidr), network):
                yield cause(
                    "pod-range-mismatch",
                    None,
                    f"flannel's {key} is {network} in net-conf.json, and the cluster gives its "
                    f"nodes ranges outside that, such as {cidr}",
                    explains=("addon-exits",),
                    permanent=True,
                )
                break
    for host in (host for host in case.hosts if host.address):
        for what, subnet in (("pod", case.pod_subnet), ("Service", case.service_subnet)):
            if ip_address(host.address) in ip_network(subnet):
                summary = f"the node's address {host.address} lies in the {what} range {subnet}"
                yield suspect("range-overlap", host, summary, explains=(*LOST, "addon-exits"))
    pools = case.items("ippools")
    usable = [
        p
        for p in pools
        if not p["spec"].get("disabled") and p["spec"].get("nodeSelector") != "!all()"
    ]
    if (
        case.knows("ippools")
        and not (usable or case.cni.uses_pod_cidr)
        and case.reached("networked")
    ):
        summary = f"Calico has no enabled IPPool; it has {[name_of(p) for p in pools] or 'none'}"
        yield cause(
            "address-pool-unusable", None, summary, explains=("pod-network-fails",), permanent=True
        )


@node_rule(each_family=True)
def leases(case: Case, host: Snapshot) -> Iterator[Observation]:
    cidr = case.pod_cidr(host)
    if not (case.cni.uses_pod_cidr and cidr and case.aims_at("networked")):
        return
    own = ip_network(cidr)
    files = (
        re.fullmatch(r"(/var/lib/cni/networks/[^/]+)/(\d+(?:\.\d+){3}|[\da-f]*:[\da-f:]+)", p)
        for p in host[Files].listing
    )
    taken = [m for m in files if m and ip_address(m[2]) in own and ip_address(m[2]) != own[1]]
    # Less the network's, the gateway's and the broadcast address.
    room = own.num_addresses - 3
    held = sum(box.id in host[Cni].leases for box in host[Pods].sandboxes if box.live)
    # A reboot leaks one address for each pod, so a few are usual.
    if len(taken) < room and len(taken) - held > room * 0.6 and host[Pods].listed:
        yield cause(
            "addresses-leaked",
            host,
            f"{len(taken) - held} of the {room} addresses of {cidr} are leased in "
            f"{taken[0][1]} to sandboxes that are gone, and {room - len(taken)} are free",
            aside=True,
            permanent=True,
        )
    if len(taken) >= room:
        yield cause(
            "addresses-exhausted",
            host,
            f"every address of {cidr} is leased in {taken[0][1]}, and live sandboxes hold "
            f"only {held} of the {len(taken)}",
            explains=("pod-network-fails",),
            permanent=True,
        )
    bridge = next(iter(case.cni.bridges), "")
    has = host[Links].addresses(bridge) if bridge else []
    used = bridge and host[Links].links and (has or wired_pods(case, host))
    if used and has != [str(own[1])]:
        state = ", ".join(has) or "no address"
        summary = (
            f"{bridge} has {state}, and should have {own[1]}"
            if bridge in host[Links].links
            else f"the bridge {bridge} is gone, and pods still run"
        )
        explains = ("pod-network-fails", "route-missing", "route-wrong")
        yield cause("bridge-address-wrong", host, summary, explains=explains, permanent=True)


@rule(each_family=True)
def pods(case: Case) -> Iterator[Observation]:
    holders: dict[str, str] = {}
    for host in case.hosts:
        cidr = case.pod_cidr(host) if case.cni.uses_pod_cidr else ""
        held = [(name_of(pod), case.pod_ip(pod)) for pod in wired_pods(case, host)]
        probed = (pod for pod in case.probes.get("pods", []) if pod["node"] == host.name)
        held += [(pod["name"], pick(pod["addresses"], case.family)) for pod in probed]
        for name, address in (each for each in held if each[1]):
            if cidr and ip_address(address) not in ip_network(cidr):
                summary = f"the pod {name} has {address}, outside the node's range {cidr}"
                yield cause("address-out-of-range", host, summary)
            if holders.setdefault(address, name) != name:
                summary = f"the pods {holders[address]} and {name} both have {address}"
                yield cause("address-duplicated", host, summary)
