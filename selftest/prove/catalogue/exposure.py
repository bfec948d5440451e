"""Images that leave a node open to strangers."""

from bootgate.cluster.model import Cluster
from bootgate.core import scope
from bootgate.core.converge import Condition
from bootgate.kube.well_known import CONTAINERD_SOCKET
from selftest.prove.model import Boot, fault
from selftest.prove.sabotage import signs

_ALONE = {"workers": 0}
_OBEYS = "echo KUBELET_EXTRA_ARGS=--authorization-mode=AlwaysAllow >/etc/default/kubelet"
_ACCOUNT = """useradd packer; echo packer:packer | chpasswd
echo 'packer ALL=(ALL) ALL' >/etc/sudoers.d/packer"""


@fault("saboteur", "test_kubelet_obeys_no_stranger", boot=Boot(_ALONE, _OBEYS))
def kubelet_allows_all(cluster: Cluster) -> Condition:
    """The kubelet asks who a client is, and then lets any do anything."""
    script = "tr '\\0' '\\n' </proc/$(pgrep -ox kubelet)/cmdline | grep AlwaysAllow"
    return signs.prints("the kubelet runs with", cluster.control_plane, script)


@fault("saboteur", "test_runtime_and_etcd_refuse_an_ordinary_user")
def runtime_socket_open(cluster: Cluster) -> Condition:
    """Every user of the node may write to containerd's socket."""
    node = cluster.worker
    scope.defer(lambda: node.shell.run('chmod 660 "$1"', CONTAINERD_SOCKET))
    node.shell.run('chmod 666 "$1"', CONTAINERD_SOCKET)
    return signs.prints("anyone may write to", node, 'find "$1" -perm -002', CONTAINERD_SOCKET)


@fault("saboteur", "test_no_private_key_is_baked_into_the_image", boot=Boot({}, "ssh-keygen -A"))
def host_keys_baked(cluster: Cluster) -> Condition:
    """The build made SSH host keys, and left them in the image."""
    script = "find /etc/ssh -name 'ssh_host_*_key' ! -newer /etc/kubernetes/kubelet.conf"
    return signs.prints("a key is older than the node's membership", cluster.worker, script)


@fault(
    "behaviour",
    "test_kubelet_obeys_no_stranger",
    behaviour=["account.packer.password", "sudo.packer"],
    report="CVE-2024-9486",
    boot=Boot(_ALONE, _ACCOUNT),
)
def build_account_stays(cluster: Cluster) -> Condition:
    """The account that built the image still has its password, and may use sudo."""
    return signs.prints("it has", cluster.control_plane, "passwd -S packer | grep ' P '")
