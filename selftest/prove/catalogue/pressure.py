"""Nodes that do not hold out when they run short."""

from bootgate.cluster.model import Cluster
from bootgate.core.converge import Condition
from selftest.prove.model import Boot, fault
from selftest.prove.sabotage import nodes, signs

_MEMORY = "test_pod_that_takes_the_memory_is_evicted"
_DISK = "test_pod_that_fills_the_disk_is_evicted"


def _with_flag(flag: str) -> Boot:
    return Boot(script=f"echo 'KUBELET_EXTRA_ARGS={flag}' >/etc/default/kubelet")


def _kubelet_has(cluster: Cluster, flag: str) -> Condition:
    script = 'pgrep -ax kubelet | grep -o -e "$1[^ ]*"'
    return signs.prints("the kubelet runs with", cluster.worker, script, flag)


@fault(
    "behaviour",
    _MEMORY,
    _DISK,
    behaviour=["ability.pressure.memory", "ability.pressure.disk"],
    boot=_with_flag("--eviction-hard=nodefs.inodesFree<5%"),
)
def thresholds_dropped(cluster: Cluster) -> Condition:
    """A flag names one eviction threshold, and so switches off those for memory and disk."""
    return _kubelet_has(cluster, "--eviction-hard")


@fault(
    "field",
    _MEMORY,
    causes=["eviction-fails"],
    boot=_with_flag("--eviction-hard=memory.available<500"),
)
def threshold_lacks_its_unit(cluster: Cluster) -> Condition:
    """The threshold for memory is 500 bytes, so the OOM killer always comes first."""
    return _kubelet_has(cluster, "--eviction-hard")


@fault(
    "field",
    "test_daemons_outlive_the_oom_killer",
    causes=["daemon-dies-before-pods"],
    boot=_with_flag("--oom-score-adj=999"),
)
def kubelet_killed_first(cluster: Cluster) -> Condition:
    """The kubelet's OOM score has lost its minus sign."""
    return _kubelet_has(cluster, "--oom-score-adj")


@fault(
    "saboteur",
    _DISK,
    "test_pod_that_takes_the_process_ids_is_evicted",
    boot=Boot(script=nodes.script("image-has-hasty-guard")),
)
def kubelet_restarted_when_short(cluster: Cluster) -> Condition:
    """A guard restarts the kubelet when process ids or the disk run short, and spares the pod."""
    return signs.journal_says(cluster.worker, "node-guard", "unwell")
