"""Faults in the CNI's programs and state on a node."""

from functools import partial

from bootgate.cluster.model import Cluster
from bootgate.cni.base import PLUGIN_FOLDER
from bootgate.core import scope
from bootgate.core.converge import Condition, converge
from selftest.prove.model import fault
from selftest.prove.sabotage import nodes, signs

_NEW_POD = "test_new_pod_on_every_node_has_an_address_in_its_range"


@fault("field", _NEW_POD, report="flannel#1847", causes=["cni-plugin-missing"])
def bridge_removed(cluster: Cluster) -> Condition:
    """The plugin that flannel delegates to is not on the worker."""
    nodes.move_away(cluster.worker, f"{PLUGIN_FOLDER}/bridge")
    return signs.new_pod_fails(cluster, cluster.worker)


@fault("field", _NEW_POD, report="calico#9336", causes=["cni-folder-mismatch"])
def other_bin_dir(cluster: Cluster) -> Condition:
    """The worker's runtime looks for plugins where the installer puts none."""
    node, folder = cluster.worker, "/usr/local/lib/cni"
    scope.defer(lambda: node.shell.run('rm -r "$1"', folder))
    # As a distribution's package fills it: the reference plugins, and not the CNI's own.
    node.shell.run('cp -as "$1" "$2" && rm "$2/flannel"', PLUGIN_FOLDER, folder)
    table = '[plugins."io.containerd.grpc.v1.cri".cni]'

    def change(text: str) -> str:
        if PLUGIN_FOLDER in text:
            return text.replace(PLUGIN_FOLDER, folder)
        return f'{text}\n{table}\nbin_dir = "{folder}"\n'

    nodes.restart_around(
        node.containerd, lambda: nodes.edit(node, "/etc/containerd/config.toml", change)
    )
    return signs.new_pod_fails(cluster, node)


@fault(
    "field",
    "test_plugin_on_each_node_is_the_one_that_flannel_shipped",
    _NEW_POD,
    report="kube-aws#494",
    causes=["cni-plugin-broken"],
)
def plugin_truncated(cluster: Cluster) -> Condition:
    """The worker's flannel plugin is cut short."""
    path = f"{PLUGIN_FOLDER}/flannel"
    whole = nodes.move_away(cluster.worker, path)
    cluster.worker.shell.run('head -c 500000 "$1" >"$2" && chmod 755 "$2"', whole, path)
    return signs.new_pod_fails(cluster, cluster.worker)


@fault(
    "field",
    "test_address_of_a_deleted_pod_is_given_back",
    report="flannel#1662",
    causes=["cni-state-corrupt"],
)
def state_files_emptied(cluster: Cluster) -> Condition:
    """flannel's state files are empty, as after a power cut, and tear-down fails on them."""
    node = cluster.worker
    for each in cluster.nodes:
        scope.defer(partial(each.shell.run, "find /var/lib/cni/flannel -type f -empty -delete"))
    nodes.wrap_last_plugin(cluster, "plugin-loses-state")
    pod = cluster.start_pod("echo.yaml", node)
    converge(pod.answers())
    pod.remove()
    return Condition(
        "a pod cannot be deleted", cluster.status(pod).has_warning("FailedKillPod").look
    )


@fault("saboteur", _NEW_POD)
def address_moved(cluster: Cluster) -> Condition:
    """A pod has another address than the one that the CNI reports."""
    nodes.wrap_last_plugin(cluster, "plugin-moves-address")
    return nodes.has_acted("a pod's address was changed", *cluster.nodes)


@fault("saboteur", "test_pod_reaches_itself_through_its_service")
def hairpin_off(cluster: Cluster) -> Condition:
    """The CNI leaves hairpin mode off."""
    nodes.wrap_last_plugin(cluster, "plugin-no-hairpin")
    return nodes.has_acted("hairpin mode is off", cluster.worker)
