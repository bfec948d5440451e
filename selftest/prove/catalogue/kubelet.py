"""Saboteurs that stand for a class of kubelet regression."""

import itertools

from bootgate import faults
from bootgate.cluster.model import Cluster
from bootgate.core import scope
from bootgate.core.converge import Condition
from bootgate.kube import manifests
from bootgate.kube.manifests import Object
from selftest.prove.catalogue.founding import reject_waiting_pods
from selftest.prove.model import fault
from selftest.prove.sabotage import agents, copier, nodes, signs


@fault(
    "saboteur",
    "test_edited_host_network_pod_restarts_without_cni[yaml-rename]",
    "test_rapid_edits_end_with_the_last",
    "test_invalid_manifest_runs_once_mended",
    "test_running_pod_that_is_broken_and_mended_runs_the_mended_file",
    "test_pod_that_is_put_back_while_it_stops_runs_again",
    stage="no-cni",
)
def files_read_once(cluster: Cluster) -> Condition:
    """The kubelet reads a static pod's file once: no edit counts, and no file that comes back."""
    met: set[str] = set()

    def flaw(had: Object | None, wanted: Object | None) -> Object | None:
        if had is not None or not wanted:
            return wanted if had is None or wanted is None else had
        name = wanted["metadata"]["name"]
        is_new = name not in met
        met.add(name)
        return wanted if is_new else None

    return copier.feed(cluster.worker, flaw)


@fault(
    "saboteur",
    "test_static_pods_start_change_and_stop_with_the_api_away",
    "test_kubelet_that_started_without_the_api_catches_up",
    "test_static_pod_starts_once_a_silent_api_is_back",
    "test_static_pods_follow_what_changed_while_the_kubelet_was_down",
)
def changes_lost_in_outages(cluster: Cluster) -> Condition:
    """What happens to a file is lost if the kubelet is down, or cut off from the API."""
    node = cluster.worker
    is_out = "! systemctl --quiet is-active kubelet || systemctl list-timers | grep -q bootgate-"
    return copier.feed(
        node, lambda had, wanted: had if node.shell.run(is_out, check=False).ok else wanted
    )


@fault("saboteur", "test_unchanged_file_restarts_nothing", stage="no-cni")
def every_save_restarts(cluster: Cluster) -> Condition:
    """Saving a file gives a new pod, even if nothing in it has changed."""
    saves = itertools.count()

    def flaw(_had: Object | None, wanted: Object | None) -> Object | None:
        stamp = {"metadata": {"annotations": {"saved": str(next(saves))}}}
        return wanted and manifests.merge(wanted, stamp)

    return copier.feed(cluster.worker, flaw)


@fault(
    "saboteur",
    "test_liveness_probe_restarts_the_container[http-static]",
    "test_readiness_probe_decides_readiness_and_restarts_nothing[tcp-static]",
    "test_startup_probe_holds_back_the_others_at_every_start[http-static]",
    "test_startup_probe_that_never_passes_restarts_the_container[static]",
    "test_init_containers_run_in_order_and_again_in_a_new_sandbox[static]",
    "test_failed_init_container_is_retried_and_holds_up_the_rest[static]",
    "test_finished_pod_stays_finished[Never-0-Succeeded-static]",
    "test_pod_that_will_not_stop_is_killed_after_its_grace_period[static]",
    "test_host_network_pod_is_edited_and_removed_with_no_working_cni[broken]",
)
def static_pods_simplified(cluster: Cluster) -> Condition:
    """A static pod's probes and policies are dropped, and its init containers are reversed."""

    def flaw(_had: Object | None, wanted: Object | None) -> Object | None:
        if wanted:
            for policy in ("restartPolicy", "dnsPolicy", "terminationGracePeriodSeconds"):
                wanted["spec"].pop(policy, None)
            wanted["spec"].get("initContainers", []).reverse()
            for container in wanted["spec"]["containers"]:
                for probe in ("livenessProbe", "readinessProbe", "startupProbe"):
                    container.pop(probe, None)
        return wanted

    return copier.feed(cluster.worker, flaw)


@fault(
    "saboteur",
    "test_running_pods_keep_containers_and_addresses[kubelet-static]",
    "test_probed_pod_is_not_restarted_and_is_probed_again[kubelet]",
    "test_finished_pod_does_not_run_again_under_a_new_kubelet[static]",
    "test_sidecar_runs_on_under_a_new_kubelet",
    "test_pod_in_its_init_phase_goes_on_under_a_new_kubelet",
)
def new_kubelet_starts_afresh(cluster: Cluster) -> Condition:
    """A kubelet that starts forgets the containers that there were."""
    nodes.hook_unit(cluster.worker, "kubelet", "ExecStartPre", "unit-wipes-pods")
    return nodes.has_acted("a restart removed containers", cluster.worker)


@fault("saboteur", "test_new_kubelet_reports_its_node")
def new_kubelet_finds_no_api(cluster: Cluster) -> Condition:
    """A kubelet that starts never gets through to the API server."""
    node = cluster.worker
    scope.defer(lambda: faults.restart_unit(node.kubelet))
    nodes.edit(node, "/etc/kubernetes/kubelet.conf", lambda text: text.replace(":6443", ":6444"))
    return signs.journal_says(node, "kubelet", ":6444: connect: connection refused")


@fault(
    "saboteur",
    "test_pod_whose_set_up_failed_can_be_deleted",
    "test_deleted_mirror_pod_comes_back_and_the_pod_runs_on",
    "test_mirror_pod_follows_an_edit_and_a_removal",
    "test_pods_that_met_a_broken_cni_start_or_go_once_it_is_mended",
)
def deletion_never_ends(cluster: Cluster) -> Condition:
    """A pod that is deleted stays in the API."""
    stuck: list[str] = []

    def set_finalizers(pod: Object, finalizers: list[str]) -> None:
        about = pod["metadata"]
        if about.get("finalizers", []) != finalizers:
            patch = {"metadata": {"finalizers": finalizers}}
            cluster.api.patch("Pod", about["name"], patch, about["namespace"])

    def hold() -> None:
        for pod in agents.probe_pods(cluster):
            if "deletionTimestamp" not in pod["metadata"]:
                set_finalizers(pod, ["example.com/audit"])
            elif (
                pod["metadata"].get("finalizers")
                and not pod["metadata"]["deletionGracePeriodSeconds"]
            ):
                stuck.append(f"{pod['metadata']['name']} is past its grace period")

    def release() -> None:
        for pod in agents.probe_pods(cluster):
            set_finalizers(pod, [])

    scope.defer(release)
    agents.repeat(hold)
    return signs.deeds("a deleted pod stays", stuck)


@fault(
    "saboteur",
    "test_removed_pod_goes_with_no_api_server",
    "test_restart_of_a_standalone_kubelet_disturbs_nothing",
    "test_pod_runs_on_while_its_node_joins",
    "test_kubelet_restart_with_no_pod_cidr_rejects_nothing[worker]",
    profile="kubeadm-flannel",
    stage="standalone",
)
def early_stages_mishandled(cluster: Cluster) -> Condition:
    """Before there is a network, a new kubelet stops the pods that run, and no sandbox ends."""
    nodes.hook_unit(cluster.worker, "kubelet", "ExecStartPre", "unit-stops-pods-without-network")
    nodes.wrap_runc(cluster.worker, "runc-keeps-sandboxes")
    return nodes.has_acted("a pod was mishandled", cluster.worker)


@fault(
    "saboteur",
    "test_pod_waits_for_a_pod_cidr_and_is_not_rejected",
    "test_pod_starts_by_itself_when_the_pod_cidr_and_the_cni_come",
    "test_static_pod_from_before_the_pod_cidr_is_reachable",
    profile="kubeadm-flannel",
    stage="no-pod-cidr",
)
def pods_before_the_cidr_lost(cluster: Cluster) -> Condition:
    """Of the pods that come before the pod CIDR, one is rejected, and a static one half wired."""
    nodes.wrap_last_plugin(cluster, "plugin-half-wires")
    return signs.deeds("a pod was rejected", reject_waiting_pods(cluster))
