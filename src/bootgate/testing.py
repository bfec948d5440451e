"""All that your own tests need to import. The other modules may change between releases."""

from bootgate import faults
from bootgate.cluster import access, late, leaks
from bootgate.cluster.model import Cluster
from bootgate.cni.felix import CREDENTIALS as CALICO_CREDENTIALS
from bootgate.core import events
from bootgate.core.converge import Condition, Impossible, Seen, always, converge, expect
from bootgate.core.errors import ClusterError
from bootgate.core.scope import defer, each
from bootgate.diagnosis.live.examine import has_no_lasting_fault
from bootgate.kube import manifests
from bootgate.kube.status import DNS, condition_of, is_ready, node_is_ready, node_is_registered
from bootgate.kube.well_known import API_PORT
from bootgate.node.runtime import RuntimePod
from bootgate.runner.waves import Together
from bootgate.workloads import scheduled, static
from bootgate.workloads.node import Node
from bootgate.workloads.pod import ProbePod
from bootgate.workloads.scheduled import ApiPod
from bootgate.workloads.traffic import NoAnswer

__all__ = [
    "API_PORT",
    "CALICO_CREDENTIALS",
    "DNS",
    "ApiPod",
    "Cluster",
    "ClusterError",
    "Condition",
    "Impossible",
    "NoAnswer",
    "Node",
    "ProbePod",
    "RuntimePod",
    "Seen",
    "Together",
    "access",
    "always",
    "condition_of",
    "converge",
    "defer",
    "each",
    "events",
    "expect",
    "faults",
    "has_no_lasting_fault",
    "is_ready",
    "late",
    "leaks",
    "manifests",
    "node_is_ready",
    "node_is_registered",
    "scheduled",
    "static",
]
