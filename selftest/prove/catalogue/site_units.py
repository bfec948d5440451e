"""The image's own units, doing harm that diagnosis must trace to their files."""

from bootgate.cluster.model import Cluster
from bootgate.core import scope
from bootgate.core.converge import Condition
from selftest.prove.model import fault
from selftest.prove.sabotage import nodes, signs


@fault("field", "test_no_unit_of_the_image_has_failed", report="AKS#3988", causes=["unit-failed"])
def agent_lacks_its_program(cluster: Cluster) -> Condition:
    """An agent's program is not there, and systemd tries it again for ever."""
    nodes.start_service(
        cluster.worker, "agent", "ExecStart=/opt/agent\nRestart=always\nRestartSec=3"
    )
    return signs.journal_says(cluster.worker, "agent", "203/EXEC")


@fault(
    "field",
    "test_new_pod_on_every_node_has_an_address_in_its_range",
    report="AKS#5946",
    causes=["folder-read-only"],
    spoils=True,
)
def pods_folder_turns_read_only(cluster: Cluster) -> Condition:
    """A unit makes the folder of the pods' logs read-only while the node runs."""
    folder = "/var/log/pods"
    seal = f"ExecStart=mount --bind -o ro {folder} {folder}\nExecStop=umount {folder}"
    nodes.start_service(cluster.worker, "seal", f"Type=oneshot\nRemainAfterExit=yes\n{seal}")
    return signs.prints("it is", cluster.worker, f"findmnt -no OPTIONS {folder} | grep ^ro")


@fault(
    "field",
    "test_node_recovers_from_a_killed_daemon[containerd]",
    report="k0s#586",
    causes=["restart-stops-pods"],
    spoils=True,
)
def runtime_kills_its_cgroup(cluster: Cluster) -> Condition:
    """containerd's KillMode is mixed, and the line that would mend it is in the wrong section."""
    nodes.add_drop_in(cluster.worker, "containerd", "KillMode=mixed\n[Unit]\nKillMode=process")
    return signs.journal_says(cluster.worker, "containerd", "Killing process")


@fault(
    "field",
    "test_pods_outlast_a_restart_of_the_other_daemons",
    report="Flatcar#455",
    causes=["cni-link-managed"],
    spoils=True,
)
def networkd_takes_the_tunnel(cluster: Cluster) -> Condition:
    """A network file matches every VXLAN link, so systemd-networkd clears the tunnel."""
    node, match = cluster.worker, "[Match]\nKind=vxlan\n[Network]\nLinkLocalAddressing=no\n"
    scope.defer(lambda: node.shell.run("systemctl stop systemd-networkd.socket systemd-networkd"))
    nodes.add_file(node, "/etc/systemd/network/90-links.network", match)
    node.unit("systemd-networkd").control("start")
    return signs.journal_says(node, "systemd-networkd", "Configuring with")
