"""Field failures that need a node with a kernel of its own."""

from bootgate.cluster.model import Cluster
from bootgate.converge import Condition
from bootgate.prove.model import fault
from bootgate.prove.sabotage import signs

_NEEDS_A_VM = "a container node shares the host's kernel, so this needs a virtual machine"


@fault(
    "field",
    "test_pods_services_and_dns_work_after_a_reboot[worker-clean]",
    report="kubernetes#50373",
    causes=["swap-on"],
    unstaged=_NEEDS_A_VM,
)
def swap_in_fstab(cluster: Cluster) -> Condition:
    """Swap is off at the first boot, and back after a reboot."""
    return signs.journal_says(cluster.worker, "kubelet", "running with swap on")


@fault(
    "field",
    "test_bootstrap_reaches_every_node",
    report="flannel#2068",
    causes=["module-missing"],
    unstaged=_NEEDS_A_VM,
)
def no_br_netfilter(cluster: Cluster) -> Condition:
    """The image does not load br_netfilter."""
    return signs.log_says(cluster.worker, "kube-flannel", "br_netfilter")
