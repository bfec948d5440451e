"""A kubelet and a runtime, with no API server: all that a control plane has to start from."""

import pytest
from steps import keeps_running, restart, show_kubelet_works

from bootgate.testing import converge, expect

pytestmark = [pytest.mark.stage("standalone"), pytest.mark.overlap]
until_joined = pytest.mark.stage("standalone", until="no-pod-cidr")


@pytest.mark.smoke
def test_host_network_pod_runs_with_no_api_server(cluster, worker):
    """A hostNetwork static pod runs with no API server.

    The kubelet once started nothing until it had a pod CIDR (kubernetes#35526).
    """
    pod = worker.static_pods.drop("echo-host.yaml")

    converge(pod.answers(), cluster.control_plane.reaches(pod))

    expect(*(node.component("kube-apiserver").is_gone() for node in cluster.nodes))


def test_removed_pod_goes_with_no_api_server(worker):
    """A static pod stops when its file is removed, with no API server."""
    pod = worker.static_pods.drop("echo-host.yaml")
    converge(pod.answers(), pod.is_running())

    pod.remove()

    converge(pod.is_gone())


@pytest.mark.disruptive
def test_restart_of_a_standalone_kubelet_disturbs_nothing(worker):
    """A restart of a kubelet that has no API server disturbs no pod.

    It keeps what runs, and starts nothing that would have no network.
    """
    waiting = worker.static_pods.drop("echo.yaml")
    undisturbed = keeps_running(worker.static_pods.drop("echo-host.yaml"))

    restart(worker.kubelet, worker)

    expect(undisturbed, waiting.is_not_running(), hold=2)


@until_joined
def test_control_plane_comes_up_from_static_pods_alone(cluster, together):
    """The control plane comes up from static pods alone.

    With no API server to ask, no pod CIDR and no CNI (kubernetes#35409).
    """
    parts = [
        node.component(name)
        for node in cluster.control_planes
        for name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
    ]
    expect(*(part.is_gone() for part in parts))

    together.advance("no-pod-cidr")

    converge(*(part.is_running() for part in parts), cluster.api.is_ready())
    for part in parts:
        about = part.runtime.query("inspectp", part.sandbox().id)["status"]["annotations"]
        assert about["kubernetes.io/config.source"] == "file"


@until_joined
def test_pod_runs_on_while_its_node_joins(worker, together):
    """A static pod keeps running while its node joins a cluster."""
    undisturbed = keeps_running(worker.static_pods.drop("echo-host.yaml"))

    together.advance("no-pod-cidr")

    show_kubelet_works(worker)
    expect(undisturbed, hold=1)
