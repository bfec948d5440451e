"""Which pods are Kubernetes's, the CNI's or the tests' own. Any other is a user's workload."""

import re

from bootgate.cluster.model import Cluster
from bootgate.kube.status import Workload

_STATIC = "etcd|kube-apiserver|kube-controller-manager|kube-scheduler"
# What a DaemonSet or a Deployment adds to its name. Their alphabet has no vowels.
_SUFFIX = r"(-[b-df-hj-np-tv-xz2-9]{5,10}){0,2}"


def cni_workloads(cluster: Cluster) -> list[Workload]:
    return [Workload.parse(text) for text in cluster.profile.cni_ready] or cluster.cni.workloads()


def own(cluster: Cluster | None) -> re.Pattern[str]:
    """Matches the whole `namespace/name` of such a pod, or of the workload that makes it."""
    tests = r"bootgate-[^/]+/.*|[^/]+/bootgate-.*"
    if not cluster:
        return re.compile(tests)
    nodes = "|".join(re.escape(node.name) for node in cluster.nodes)
    named = [re.escape(f"{each.namespace}/{each.name}") for each in cni_workloads(cluster)]
    workloads = "|".join(("kube-system/kube-proxy", "kube-system/coredns", *named))
    return re.compile(rf"{tests}|kube-system/({_STATIC})-({nodes})|({workloads}){_SUFFIX}")
