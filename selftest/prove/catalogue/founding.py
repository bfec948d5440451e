"""The five founding regressions. Their code is long gone, so each is rebuilt by its effect."""

from bootgate.cluster.model import Cluster
from bootgate.core.converge import Condition
from bootgate.kube.manifests import Object
from bootgate.kube.status import is_ready
from selftest.prove.model import fault
from selftest.prove.sabotage import agents, copier, nodes, signs

_COLLECTED_AFTER_SECONDS = 20


@fault(
    "founding",
    "test_static_pod_from_before_the_cni_is_reachable_and_under_policy",
    "test_pod_network_static_pod_is_reachable_and_under_policy",
    "test_static_pod_from_an_outage_is_reachable_and_under_policy",
    report="kubernetes#14992",
    causes=["pod-route-missing"],
    stage="no-cni",
    moves_on=True,
)
def static_pod_half_wired(cluster: Cluster) -> Condition:
    """The CNI leaves a static pod running, and unreachable from other nodes until it is killed."""
    nodes.wrap_last_plugin(cluster, "plugin-half-wires")
    return nodes.has_acted("a static pod has no route off its node", cluster.worker)


@fault(
    "founding",
    "test_host_network_pod_runs_with_no_api_server",
    "test_host_network_pod_runs_with_no_pod_cidr",
    report="kubernetes#35526",
    causes=["sandbox-fails"],
    profile="kubeadm-flannel",
    stage="standalone",
)
def nothing_starts_without_network(cluster: Cluster) -> Condition:
    """A worker with no network starts no pod, not even one that needs none."""
    nodes.wrap_runc(cluster.worker, "runc-waits-for-network")
    return nodes.has_acted("a hostNetwork pod was refused", cluster.worker)


def reject_waiting_pods(cluster: Cluster) -> list[str]:
    """Fail the pods that wait on a node which is not ready."""
    rejected: list[str] = []
    status = {"phase": "Failed", "reason": "NetworkNotReady", "message": "Pod was rejected"}

    def reject() -> None:
        for pod in agents.probe_pods(cluster):
            about, spec = pod["metadata"], pod["spec"]
            waits = pod["status"]["phase"] == "Pending" and not spec.get("hostNetwork")
            if (
                waits
                # The kubelet's first report would overwrite the rejection.
                and pod["status"].get("containerStatuses")
                and not is_ready(cluster.api.get("Node", spec["nodeName"]))
            ):
                path = f"/api/v1/namespaces/{about['namespace']}/pods/{about['name']}/status"
                cluster.api.request("PATCH", path, {"status": status}, "merge-patch+json")
                rejected.append(f"{about['name']} is Failed: NetworkNotReady")

    agents.repeat(reject, every=1)
    return rejected


@fault(
    "founding",
    "test_pod_waits_for_the_cni_and_then_starts_by_itself",
    report="kubernetes#35409",
    causes=["pod-rejected"],
    stage="no-cni",
    moves_on=True,
)
def waiting_pods_rejected(cluster: Cluster) -> Condition:
    """With no network, a pod that should wait is failed for good."""
    return signs.deeds("a pod was rejected", reject_waiting_pods(cluster))


@fault(
    "founding",
    "test_host_network_pod_runs_before_the_cni_and_through_it",
    "test_kubelet_restart_rejects_nothing_when_the_network_is_unready",
    report="kubernetes#35521",
    causes=["restart-stops-pods"],
    stage="no-cni",
    moves_on=True,
)
def restart_rejects_running_pods(cluster: Cluster) -> Condition:
    """A kubelet that starts with no network stops the pods that run."""
    nodes.hook_unit(cluster.worker, "kubelet", "ExecStartPre", "unit-stops-pods-without-network")
    return nodes.has_acted("a restart stopped a running pod", cluster.worker)


@fault(
    "founding",
    "test_api_server_comes_back_from_an_edit_before_the_cni",
    "test_removed_pod_stops_and_comes_back",
    report="kubernetes#43397",
    causes=["pod-not-removed"],
    stage="no-cni",
    spoils=True,
)
def sandbox_needs_cni_to_stop(cluster: Cluster) -> Condition:
    """With no CNI a hostNetwork sandbox cannot be torn down, so an edited API server stays down."""
    for node in cluster.nodes:
        nodes.wrap_runc(node, "runc-keeps-sandboxes")
    return nodes.has_acted("a sandbox could not be stopped", cluster.control_plane)


@fault(
    "founding",
    "test_pod_level_edit_gives_a_new_pod",
    report="kubernetes#43414",
    causes=["static-pod-stale"],
    stage="no-cni",
)
def pod_level_edits_ignored(cluster: Cluster) -> Condition:
    """The kubelet caches static pods by name, and sees only edits of their containers."""

    def flaw(had: Object | None, wanted: Object | None) -> Object | None:
        same = had and wanted and had["spec"]["containers"] == wanted["spec"]["containers"]
        return had if same else wanted

    return copier.feed(cluster.worker, flaw, traceless=True)


@fault(
    "founding",
    "test_pod_can_be_deleted_when_its_state_file_is_gone",
    report="kube-aws#494",
    causes=["pod-not-removed"],
)
def tear_down_needs_state_file(cluster: Cluster) -> Condition:
    """Tear-down fails for ever on a missing flannel state file.

    The other links of that report's chain are among the field failures.
    """
    nodes.wrap_last_plugin(cluster, "plugin-needs-state")
    return nodes.has_acted("a tear-down failed", cluster.worker)


@fault(
    "founding",
    "test_address_is_real_past_garbage_collection",
    report="rkt with flannel on 1.5",
    causes=["pod-link-detached"],
)
def collection_takes_the_network(cluster: Cluster) -> Condition:
    """A while after a container restarts its pod loses its network; the API keeps the address."""
    node, taken = cluster.worker, dict[str, str]()

    def collect() -> None:
        for each in node.runtime.containers():
            restarted = each.attempt and each.state == "running" and each.sandbox not in taken
            old = node.now() - each.created > _COLLECTED_AFTER_SECONDS if restarted else False
            if old and each.namespace.startswith("bootgate-"):
                pid = node.runtime.query("inspectp", each.sandbox)["info"]["pid"]
                # A hostNetwork pod's eth0 is the node's.
                script = '[ ! "/proc/$1/ns/net" -ef /proc/1/ns/net ] && nsenter -t "$1" -n "$2" $3'
                node.shell.run(script, str(pid), "ip", "link delete eth0")
                shown = cluster.api.get("Pod", each.pod, each.namespace)["status"].get("podIP")
                taken[each.sandbox] = each.pod
                done.append(f"{each.pod} has no eth0, and the API shows {shown}")

    done: list[str] = []
    agents.repeat(collect, every=3)
    return signs.deeds("a restarted pod lost its network", done)
