"""Nodes that are registered, and have neither a pod CIDR nor a CNI."""

import pytest
from pod_kinds import both
from steps import keeps_running, next_report, restart, show_reachable_and_under_policy

from bootgate.testing import converge, expect, faults, node_is_registered

pytestmark = [pytest.mark.stage("no-pod-cidr"), pytest.mark.overlap]
# These take a cluster past the stage no-cni, whose tests then need a second one.
until_networked = pytest.mark.stage("no-pod-cidr", until="networked")


def has_no_pod_cidr(cluster, node):
    return node_is_registered(cluster.api, node.name, with_pod_cidr=False)


def waits(cluster, pod):
    """The kubelet knows the pod, and has neither started nor rejected it."""
    status = cluster.status(pod)
    waiting = status.has_phase("Pending"), pod.is_not_running()
    converge(*waiting, status.is_seen_by_the_kubelet())
    return waiting


@both
def test_host_network_pod_runs_with_no_pod_cidr(cluster, worker, start):
    """A hostNetwork pod runs on a node that has no pod CIDR.

    The kubelet once started nothing without one (kubernetes#35526).
    """
    pod = start(cluster, worker, "echo-host.yaml")

    converge(pod.answers(), cluster.control_plane.reaches(pod))

    expect(has_no_pod_cidr(cluster, worker))


def test_pod_waits_for_a_pod_cidr_and_is_not_rejected(cluster, worker):
    """A pod waits for its node's pod CIDR, and is not rejected.

    The first fix failed such pods at admission (kubernetes#35409).
    """
    pod = cluster.start_pod("echo.yaml", worker)

    expect(*waits(cluster, pod), has_no_pod_cidr(cluster, worker), hold=3)


@pytest.mark.disruptive
@pytest.mark.parametrize("role", ["worker", "control_plane"])
def test_kubelet_restart_with_no_pod_cidr_rejects_nothing(cluster, together, role):
    """A kubelet that restarts with no pod CIDR rejects no pod.

    Neither the pods that run, nor those that wait, nor the API server (kubernetes#35521).
    """
    node = getattr(cluster, role)
    running, held_up = (cluster.start_pod(file, node) for file in ("echo-host.yaml", "echo.yaml"))
    server = cluster.control_plane.component("kube-apiserver").keeps_its_containers()
    undisturbed = keeps_running(running), server, *waits(cluster, held_up)
    converge(cluster.status(running).has_phase("Running"))

    together(lambda: [restart(n.kubelet, n) for n in {cluster.worker, cluster.control_plane}])

    expect(*undisturbed, cluster.status(running).has_phase("Running"), hold=3)


def status_of(node):
    conditions = [each | {"lastHeartbeatTime": None} for each in node["status"]["conditions"]]
    return node["status"] | {"conditions": conditions}


@pytest.mark.disruptive
@pytest.mark.overlap("heartbeat")
def test_new_kubelet_reports_a_node_that_has_not_changed(cluster, worker):
    """A restarted kubelet reports its node even if nothing has changed.

    Any news makes a kubelet report, and to a new one a pod CIDR is news (kubernetes#130001).
    """
    # A kubelet that has news at every start, and reports it, cannot be silent either.
    for _ in range(5):
        with faults.stop_unit(worker.kubelet):
            reports_anew = next_report(cluster, worker)
            before = cluster.api.get("Node", worker.name)

        converge(reports_anew)

        if all(status_of(n) == status_of(before) for n in cluster.api.history("Node", before)):
            break


@pytest.mark.slow
@until_networked
def test_pod_starts_by_itself_when_the_pod_cidr_and_the_cni_come(cluster, worker, together):
    """A waiting pod starts by itself once there is a pod CIDR and a CNI.

    A CIDR alone is not enough, and it is the very same pod that starts.
    """
    pod = cluster.start_pod("echo.yaml", worker)
    waiting = waits(cluster, pod)

    together.advance("no-cni")
    expect(*waiting, hold=2)
    together.advance("networked")

    converge(cluster.status(pod).has_phase("Running"), pod.answers())
    converge(cluster.resident(cluster.control_plane).reaches(pod))


@pytest.mark.slow
@until_networked
@pytest.mark.policy
def test_static_pod_from_before_the_pod_cidr_is_reachable(cluster, worker, together):
    """A static pod from before the node had a pod CIDR becomes reachable.

    And under policy, with no kill or other help (kubernetes#14992).
    """
    pod = worker.static_pods.drop("echo.yaml")

    together.advance("no-cni")
    expect(pod.is_not_running(), hold=2)
    together.advance("networked")

    show_reachable_and_under_policy(cluster, pod)
