"""Each of the profile's add-ons works, and goes on working through all that befalls a node."""

import pytest
from apps import kubelet_folders
from steps import run_scheduled_jobs
from test_crashes import each_daemon, kill
from test_reboot import RECOVERY_SECONDS, chosen, outage, outages

from bootgate.testing import RuntimePod, converge, each, faults

pytestmark = pytest.mark.each_addon
# An agent that uses a daemon's socket may rightly end when that daemon does.
SOCKETS = {"kubelet": "/var/lib/kubelet", "containerd": "/run/containerd"}


@pytest.mark.smoke
@pytest.mark.overlap(long=True)
def test_addon_becomes_ready(cluster, addon_name):
    """An add-on is ready on the nodes that it targets, and a chart passes its `helm test`."""
    addon = cluster.addons[addon_name]

    addon.await_readiness()

    addon.run_helm_tests()
    addon.settle()


@pytest.mark.disruptive
@each_daemon
def test_addon_outlasts_a_killed_daemon(cluster, together, addon_name, daemon):
    """An add-on runs on when the kubelet or containerd is killed.

    One that mounts the daemon's folder may restart, and must then be ready again.
    """
    addon = cluster.addons[addon_name]
    addon.settle()
    moved = kubelet_folders(cluster).values() if daemon == "kubelet" else ()
    if any(map(addon.mounts, {SOCKETS[daemon], *(folders["kubelet"] for folders in moved)})):
        addon.excuse_restarts()

    kill(together, daemon, {cluster.worker, cluster.control_plane})

    addon.stay_up(always_ready=False)


@pytest.mark.disruptive
@pytest.mark.overlap("add-ons")
def test_addon_is_back_after_its_containers_are_killed(cluster, together, addon_name):
    """An add-on is ready again after its containers are killed."""
    addon = cluster.addons[addon_name]
    addon.settle()
    addon.excuse_restarts()
    # One add-on may need another.
    together.wait()

    for node in cluster.nodes:
        for about in (pod["metadata"] for pod in addon.pods(node)):
            pod = RuntimePod(node.runtime, about["name"], about["namespace"])
            if pod.running():
                faults.kill_container(pod)

    addon.settle()


@pytest.mark.smoke
@pytest.mark.standing
@pytest.mark.overlap
def test_addon_never_restarts_by_itself(cluster, addon_name):
    """No container of an add-on has restarted, unless the suite was disturbing the cluster."""
    cluster.addons[addon_name].settle()


@pytest.mark.smoke
@pytest.mark.standing
@pytest.mark.disruptive
@pytest.mark.overlap("scheduled jobs")
def test_addon_outlasts_scheduled_jobs(cluster, together, addon_name):
    """An add-on stays ready, and does not restart, when the image's timers and cron jobs run."""
    addon = cluster.addons[addon_name]
    addon.settle()

    run_scheduled_jobs(cluster, together)

    addon.stay_up(always_ready=True)


@pytest.mark.disruptive
@pytest.mark.last
@outages(pytest.mark.smoke)
def test_addon_is_back_after_a_reboot(cluster, together, addon_name, which, how):
    """After a reboot or a power cut an add-on is ready again, and a chart passes its tests."""
    addon = cluster.addons[addon_name]
    addon.settle()
    addon.excuse_restarts()
    pods = each(cluster.resident, chosen(cluster, which))

    outage(cluster, together, which, how)

    # Until the node is back, a pod that crashes or waits has every reason to.
    converge(*(pod.answers() for pod in pods), *cluster.health(), timeout=RECOVERY_SECONDS)
    addon.await_readiness()
    addon.run_helm_tests()
    addon.settle()
    together.wait()
