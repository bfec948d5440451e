"""All that your own tests need to import. The other modules may change between releases."""

from bootgate import faults
from bootgate.cluster import access, late, leaks, outside, shutdown, standing
from bootgate.cluster.late import drain as drain_node
from bootgate.cluster.late import join as join_node
from bootgate.cluster.late import leave as remove_node
from bootgate.cluster.model import Cluster
from bootgate.cni.felix import CREDENTIALS as CALICO_CREDENTIALS
from bootgate.core import events, families
from bootgate.core.converge import Condition, Impossible, Seen, always, converge, expect, sparingly
from bootgate.core.errors import ClusterError
from bootgate.core.failure import Failure
from bootgate.core.families import with_port
from bootgate.core.scope import defer, each, shared
from bootgate.inspection.behaviour.exposure import (
    keys_are_the_nodes_own,
    kubelet_wants_rights,
    runtime_and_etcd_want_credentials,
)
from bootgate.inspection.live import kernel
from bootgate.inspection.live.conditions import (
    all_that_is_enabled_can_run,
    features_have_started,
    keeps_its_pause_image,
    no_unit_has_failed,
    pull_settings_are_usable,
)
from bootgate.inspection.live.examine import has_no_lasting_fault
from bootgate.kube import manifests
from bootgate.kube.errors import ApiError
from bootgate.kube.pod_access import PodAccess
from bootgate.kube.status import DNS, condition_of, is_ready, node_is_ready, node_is_registered
from bootgate.kube.well_known import API_PORT, CONTAINERD_SOCKET
from bootgate.node.runtime import RuntimePod
from bootgate.runner.waves import Together
from bootgate.stress import churn, idle, pressure
from bootgate.workloads import oci, scheduled, static, views
from bootgate.workloads.abilities import Ability, CannotTell, Lacks, require_offered
from bootgate.workloads.node import Node
from bootgate.workloads.pod import ProbePod
from bootgate.workloads.registry import Registry
from bootgate.workloads.scheduled import ApiPod, NodePort
from bootgate.workloads.traffic import NoAnswer

__all__ = [
    "API_PORT",
    "CALICO_CREDENTIALS",
    "CONTAINERD_SOCKET",
    "DNS",
    "Ability",
    "ApiError",
    "ApiPod",
    "CannotTell",
    "Cluster",
    "ClusterError",
    "Condition",
    "Failure",
    "Impossible",
    "Lacks",
    "NoAnswer",
    "Node",
    "NodePort",
    "PodAccess",
    "ProbePod",
    "Registry",
    "RuntimePod",
    "Seen",
    "Together",
    "access",
    "all_that_is_enabled_can_run",
    "always",
    "churn",
    "condition_of",
    "converge",
    "defer",
    "drain_node",
    "each",
    "events",
    "expect",
    "families",
    "faults",
    "features_have_started",
    "has_no_lasting_fault",
    "idle",
    "is_ready",
    "join_node",
    "keeps_its_pause_image",
    "kernel",
    "keys_are_the_nodes_own",
    "kubelet_wants_rights",
    "late",
    "leaks",
    "manifests",
    "no_unit_has_failed",
    "node_is_ready",
    "node_is_registered",
    "oci",
    "outside",
    "pressure",
    "pull_settings_are_usable",
    "remove_node",
    "require_offered",
    "runtime_and_etcd_want_credentials",
    "scheduled",
    "shared",
    "shutdown",
    "sparingly",
    "standing",
    "static",
    "views",
    "with_port",
]
