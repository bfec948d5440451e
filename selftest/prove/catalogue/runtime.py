"""Saboteurs that stand for a class of regression in how containers are started and stopped."""

from bootgate.cluster.model import Cluster
from bootgate.core.converge import Condition
from selftest.prove.model import fault
from selftest.prove.sabotage import nodes


@fault(
    "saboteur",
    "test_killed_host_network_container_restarts_without_cni",
    "test_killed_host_network_sandbox_is_replaced_without_cni",
    stage="no-cni",
)
def no_restarts_before_the_cni(cluster: Cluster) -> Condition:
    """A dead container is never started again, on a worker with no CNI."""
    nodes.wrap_runc(cluster.worker, "runc-starts-once")
    return nodes.has_acted("a restart was refused", cluster.worker)


@fault(
    "saboteur",
    "test_sidecar_that_failed_its_startup_probe_gets_another_try",
    "test_init_containers_do_not_run_again_for_a_killed_container[ordinary]",
    "test_killed_sidecar_restarts_alone_and_is_probed_again[ordinary]",
    "test_sidecar_comes_first_again_in_a_new_sandbox[ordinary]",
    "test_failed_container_is_restarted_on_failure[ordinary]",
    "test_pods_run_on_and_are_restarted_with_the_api_away",
    "test_kill_is_noticed_after_the_restart[kubelet]",
    "test_pods_follow_what_happened_while_the_kubelet_was_down",
)
def no_restarts(cluster: Cluster) -> Condition:
    """A dead container is never started again."""
    nodes.wrap_runc(cluster.worker, "runc-starts-once")
    return nodes.has_acted("a restart was refused", cluster.worker)


@fault(
    "saboteur",
    "test_pods_keep_talking_when_the_agent_is_killed",
    "test_denial_survives_a_restart_of_the_enforcer",
    spoils=True,
)
def system_pods_never_restart(cluster: Cluster) -> Condition:
    """The CNI's agent and its enforcer do not come back from a kill."""
    nodes.wrap_runc(cluster.worker, "runc-starts-once")
    return nodes.has_acted("a restart was refused", cluster.worker)


@fault("saboteur", "test_killed_component_comes_back[kube-scheduler]", spoils=True)
def control_plane_never_restarts(cluster: Cluster) -> Condition:
    """A component of the control plane does not come back from a kill."""
    nodes.wrap_runc(cluster.control_plane, "runc-starts-once")
    return nodes.has_acted("a restart was refused", cluster.control_plane)


@fault(
    "saboteur",
    "test_removed_pod_may_finish_its_work[ordinary]",
    "test_pod_that_will_not_stop_is_killed_after_its_grace_period[static]",
    "test_pre_stop_hook_comes_before_the_signal[http-ordinary]",
    "test_pre_stop_hook_runs_when_a_probe_restarts_the_container[ordinary]",
    "test_sidecar_starts_first_and_stops_last[ordinary]",
    "test_sidecar_does_not_keep_a_finished_pod_alive",
)
def no_grace(cluster: Cluster) -> Condition:
    """A container gets SIGKILL in place of SIGTERM."""
    nodes.wrap_runc(cluster.worker, "runc-kills-at-once")
    return nodes.has_acted("a container got no time", cluster.worker)


@fault(
    "saboteur",
    "test_post_start_hook_runs_at_every_start[exec-ordinary]",
    "test_failed_post_start_hook_stops_the_container[ordinary]",
    "test_pre_stop_hook_counts_against_the_grace_period[ordinary]",
    "test_exec_probe_that_hangs_counts_as_failed",
)
def commands_always_succeed(cluster: Cluster) -> Condition:
    """The commands of hooks and probes are not run, and count as passed."""
    nodes.wrap_runc(cluster.worker, "runc-skips-commands")
    return nodes.has_acted("a command was skipped", cluster.worker)
