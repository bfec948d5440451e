"""Nodes that leak, or that cost more when idle."""

from bootgate.cluster.model import Cluster
from bootgate.core.converge import Condition
from bootgate.report.costs import IDLE_CPU, IDLE_MEMORY
from selftest.prove.model import Boot, fault
from selftest.prove.sabotage import nodes, signs

_ALONE = {"workers": 0}
_LEAKS = "test_deleted_pods_leave_nothing_behind"


@fault(
    "field", _LEAKS, causes=["node-leaks"], report="containernetworking/plugins#752", spoils=True
)
def port_rules_leak(cluster: Cluster) -> Condition:
    """portmap leaves the firewall rules of each pod that had a hostPort."""
    nodes.wrap_last_plugin(cluster, "plugin-keeps-rules")
    return nodes.has_acted("a pod's rules were kept", *cluster.nodes)


@fault("saboteur", _LEAKS, boot=Boot(_ALONE, nodes.script("image-has-leaky-agent")))
def agent_leaks(cluster: Cluster) -> Condition:
    """An agent keeps a process, a mount, an open file and some memory for each container."""
    return signs.journal_says(cluster.worker, "pod-auditor", "audited")


@fault(
    "behaviour",
    "test_cost_of_an_idle_node_is_recorded",
    behaviour=[IDLE_CPU, IDLE_MEMORY],
    boot=Boot(_ALONE, nodes.script("image-has-costly-agent")),
)
def agent_is_costly(cluster: Cluster) -> Condition:
    """An agent takes a third of a core and 300 MB of an idle node."""
    return signs.journal_says(cluster.worker, "scanner", "scanning")


@fault(
    "behaviour",
    "test_clean_up_after_a_killed_shim_is_recorded",
    behaviour=["ability.clean-up.killed-shim"],
    report="containerd#13293",
    boot=Boot(_ALONE, containerd="2.2.0"),
)
def state_of_killed_shims_stays(cluster: Cluster) -> Condition:
    """containerd 2.2.0 leaves runc's state of each container whose shim was killed."""
    known = "$(crictl pods --quiet; crictl ps --all --quiet)"
    script = f'ls /run/containerd/runc/k8s.io | grep -vxF "{known}"'
    return signs.prints("runc has the state of a container that is gone", cluster.worker, script)
