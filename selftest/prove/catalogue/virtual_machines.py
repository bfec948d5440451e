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
_HARDENING = """
echo 'blacklist wireguard' >/etc/modprobe.d/site.conf
echo 'kernel.io_uring_disabled = 2' >/etc/sysctl.d/80-site.conf
"""
# A kernel that is built for use has no way to oops on request and live on.
_OOPS = "echo 'BUG: kernel NULL pointer dereference, address: 0000000000000008' >/dev/kmsg"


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


@fault(
    "saboteur",
    "test_host_network_pod_runs_with_no_api_server",
    causes=["kernel-feature-missing"],
    by_node_check=True,
    profile=_PROFILE,
    boot=Boot(_ALONE, disk="echo 'install xt_statistic /bin/false' >/etc/modprobe.d/site.conf"),
)
def netfilter_module_blocked(cluster: Cluster) -> Condition:
    """The disk blocks the module with which kube-proxy spreads connections over pods."""
    return _does_not_load(cluster, "xt_statistic")


@fault(
    "behaviour",
    "test_kernel_features_are_recorded",
    "test_kernel_modules_are_recorded",
    behaviour=["ability.kernel.syscall.io_uring", "ability.kernel.link.wireguard"],
    profile=_PROFILE,
    boot=Boot(_ALONE, disk=_HARDENING),
)
def kernel_hardened(cluster: Cluster) -> Condition:
    """The disk switches off io_uring and WireGuard, which no scenario needs."""
    return _does_not_load(cluster, "wireguard")


@fault(
    "saboteur",
    "test_kernel_has_logged_no_oops",
    causes=["kernel-oops"],
    profile=_PROFILE,
    boot=Boot(_ALONE, script=_OOPS, disk=":"),
)
def oops_in_the_log(cluster: Cluster) -> Condition:
    """The kernel's log has the first line of an oops."""
    return signs.prints("the log has it", cluster.worker, "dmesg | grep 'NULL pointer'")


def _does_not_load(cluster: Cluster, module: str) -> Condition:
    script = 'modprobe --use-blacklist "$1"; [ -e "/sys/module/$1" ] || echo absent'
    return signs.prints(f"{module} does not load", cluster.worker, script, module)
