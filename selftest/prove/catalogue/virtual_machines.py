"""Field failures that need a node with a kernel of its own. Each is built into a disk."""

from bootgate.cluster.model import Cluster
from bootgate.core.converge import Condition
from selftest.prove.model import Boot, fault
from selftest.prove.sabotage import signs

_PROFILE, _ALONE = "kubeadm-flannel", {"workers": 0}
_MACHINE_ID = "7d1e42c09b6f4a35a8c3e5f2061b9d74"
# Zeros would reach the disk as holes, which swapon refuses.
_SWAP = """
yes | head -c 16M >/swap.img
chmod 600 /swap.img
mkswap --quiet /swap.img
echo '/swap.img none swap sw 0 0' >>/etc/fstab
"""


@fault(
    "field",
    "test_standalone_node_is_as_before_after_a_reboot",
    report="kubernetes#50373",
    causes=["swap-on"],
    profile=_PROFILE,
    boot=Boot(_ALONE, script="swapoff --all", disk=_SWAP),
)
def swap_in_fstab(cluster: Cluster) -> Condition:
    """Swap is switched off before Kubernetes starts, and is back after a reboot."""
    return signs.prints("swap is on again", cluster.worker, "grep swap.img /proc/swaps")


@fault(
    "field",
    "test_bootstrap_reaches_every_node",
    report="flannel#2068",
    causes=["module-missing"],
    profile=_PROFILE,
    boot=Boot(_ALONE, disk="sed -i /br_netfilter/d /etc/modules-load.d/kubernetes.conf"),
)
def no_br_netfilter(cluster: Cluster) -> Condition:
    """The disk does not load br_netfilter."""
    return signs.log_says(cluster.worker, "kube-flannel", "br_netfilter")


@fault(
    "field",
    "test_host_network_pod_runs_with_no_api_server",
    report="eks-anywhere#940",
    causes=["machine-id-shared"],
    by_node_check=True,
    profile=_PROFILE,
    boot=Boot(_ALONE, disk=f"echo {_MACHINE_ID} >/etc/machine-id"),
)
def machine_id_in_disk(cluster: Cluster) -> Condition:
    """The disk holds a machine id, and there is no second node to compare with."""
    script = 'grep -x "$1" /etc/machine-id'
    return signs.prints(
        "the node has the id that was built in", cluster.worker, script, _MACHINE_ID
    )
