"""A canary node's behaviour, without what its name, size, role or workloads decide."""

import functools
import re
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network

from bootgate.cluster.canary.model import CanaryCluster
from bootgate.cni import ANY_CNI
from bootgate.core import events
from bootgate.inspection import snapshot
from bootgate.inspection.behaviour.areas import AREAS, Recipe
from bootgate.inspection.behaviour.quantity import amount
from bootgate.inspection.subject import Target
from bootgate.inspection.subjects.inventory import Inventory
from bootgate.inspection.subjects.programs import Programs
from bootgate.report.behaviour import Area

# Those whose readings have been gone through for a canary run.
_KNOWN = """
    host kubelet runtime flag node pod daemon mount sysctl firewall unit service setting program
    port access account sudo ssh privilege mode
"""
# The cluster's operators, a control plane or a pod has set these.
_NOT_THE_IMAGES = re.compile(
    r"node\.(label|taint)\..*|kubelet\.(registerWithTaints|podCIDR).*|flag\.kubelet\.pod-cidr"
    r"|mode\./etc/kubernetes/(?!(kubelet\.conf|pki|pki/ca\.crt|manifests)$).*"
    r"|mode\.(/var/lib/etcd|/etc/cni/net\.d/.*)"
)
# A cloud works these out from the machine's size.
_BY_SIZE = re.compile(
    r"kubelet\.(maxPods|(kube|system)Reserved\..*|reservedSystemCPUs)"
    r"|node\.allocatable\.(pods|hugepages.*)|sysctl\.net\.netfilter\.nf_conntrack_(max|buckets)"
)
_INSTANCE_TYPE = "node.kubernetes.io/instance-type"
# Another kernel, or a crash kernel, leaves the same machine a little more or less memory.
_SAME_MEMORY = 0.8
_NODE_POOLS_OWN = re.compile(
    r"--(node-labels|register-with-taints|node-ip|provider-id|hostname-override)"
    r"""(=| |\\u0000)((\\?["'])[^"'\\]*\4|[^\s"'\\]*) ?"""
)


def areas() -> dict[str, Recipe]:
    for name in AREAS.keys() - {*_KNOWN.split()}:
        why = "reading it is not known to be safe beside other workloads"
        events.record("not-covered", f"changes in the area {name}", detail=why)
    return {name: recipe for name, recipe in AREAS.items() if name in _KNOWN.split()}


def general(cluster: CanaryCluster, content: str) -> str:
    """Without what only this machine, or its node pool, is given."""
    return _own_words(cluster).sub("<own>", _NODE_POOLS_OWN.sub("", content))


@functools.cache
def _own_words(cluster: CanaryCluster) -> re.Pattern[str]:
    node = cluster.node_object
    spec, provider = node["spec"], node["spec"].get("providerID", "")
    words = {
        *(node["metadata"]["name"], provider, *spec.get("podCIDRs", ())),
        *(each["address"] for each in node["status"].get("addresses", ())),
        *cluster.facts[cluster.worker.name].names,
    }
    # A short name may be an ordinary word, or part of a path.
    choices = "|".join(map(re.escape, sorted(filter(None, words), key=len, reverse=True)))
    return re.compile(rf"(?:(?<=\\n)|(?<=\\u0000)|(?<![\w/.-]))(?:{choices})(?![\w-]|\.\w)")


def fit(cluster: CanaryCluster, recorded: dict[str, Area]) -> None:
    node = cluster.node_object
    capacity, labels = node["status"]["capacity"], node["metadata"].get("labels", {})
    size = f"{labels.get(_INSTANCE_TYPE, '')} {capacity['cpu']} {capacity['memory']}"
    ranges = [ip_network(each) for each in node["spec"].get("podCIDRs", ())]

    def is_for_a_pod(rule: str) -> bool:
        for word in rule.split():
            with suppress(ValueError):
                if any(ip_address(re.sub(r"/(32|128)$", "", word)) in own for own in ranges):
                    return True
        return False

    for name, area in recorded.items():
        for key in list(area.values):
            if _NOT_THE_IMAGES.fullmatch(f"{name}.{key}") or (
                name == "firewall" and is_for_a_pod(key)
            ):
                del area.values[key]
            elif _BY_SIZE.fullmatch(f"{name}.{key}"):
                area.ceilings[key] = size


def match_sizes(old: Mapping[str, Area], new: Mapping[str, Area]) -> bool:
    """Whether the nodes are of one size. If so, the size excuses no difference between them."""
    for name in old.keys() & new.keys():
        before, after = old[name].ceilings, new[name].ceilings
        for key in before.keys() & after.keys():
            if _BY_SIZE.fullmatch(f"{name}.{key}"):
                if not _is_same_size(before[key], after[key]):
                    return False
                before[key] = after[key]
    return True


def _is_same_size(*sizes: str) -> bool:
    parts = [size.rpartition(" ") for size in sizes]
    less, more = sorted(amount(memory) or 0 for _, _, memory in parts)
    return parts[0][0] == parts[1][0] and less >= _SAME_MEMORY * more


def image(cluster: CanaryCluster) -> tuple[dict[str, str], dict[str, str]]:
    """The files that decide how the node behaves, and its programs' versions."""
    node = cluster.worker
    taken = snapshot.take(Target(node.name, node.shell, cluster, 60), [Inventory, Programs])
    return {
        path: general(cluster, text)
        for path, text in sorted(taken[Inventory].entries.items())
        if path not in ANY_CNI.files and not path.startswith("/etc/cni/net.d/")
    }, taken[Programs].components
