"""Saboteurs of the policy controller and of kube-proxy."""

from bootgate.cluster.model import Cluster
from bootgate.core.converge import Condition, converge
from selftest.prove.model import fault
from selftest.prove.sabotage import nodes, signs, workloads


@fault(
    "saboteur",
    "test_policy_denies_and_allows_again",
    "test_ingress_policy_holds_through_a_service",
    "test_egress_policy_denies_and_allows_again[across]",
    "test_policy_selects_namespaces",
    "test_policy_selects_ports_and_protocols",
    "test_label_change_takes_effect",
    spoils=True,
)
def enforcer_wedged(cluster: Cluster) -> Condition:
    """The worker's policy controller hangs, and has no probe that would tell."""
    enforcer = cluster.cni.enforcer
    assert enforcer
    workloads.roll_out(cluster, enforcer, {"name": enforcer.name, "readinessProbe": None})
    converge(signs.prints("it has its chains", cluster.worker, "iptables-save | grep KUBE-ROUTER"))
    return nodes.freeze(cluster.worker, "kube-router")


@fault("saboteur", "test_denial_survives_a_restart_of_the_kubelet")
def kubelet_stop_opens_firewall(cluster: Cluster) -> Condition:
    """Policy's rules are cleaned away when the kubelet stops."""
    nodes.hook_unit(cluster.worker, "kubelet", "ExecStopPost", "unit-opens-firewall")
    return nodes.has_acted("a pod's chain was emptied", cluster.worker)


@fault("saboteur", "test_dns_answers_again_after_its_pods_are_killed")
def proxy_wedged(cluster: Cluster) -> Condition:
    """The worker's kube-proxy hangs, so Services keep their old endpoints."""
    return nodes.freeze(cluster.worker, "kube-proxy")
