"""A node recovers by itself when a daemon is killed outright, or restarted as by an update."""

import pytest
from steps import keeps_running, show_kubelet_works

from bootgate.testing import converge, defer, each, expect, faults

pytestmark = pytest.mark.disruptive
DAEMONS = ("kubelet", "containerd")
# One more than systemd allows in ten seconds, unless a unit says otherwise.
CRASH_LOOP = 6
each_daemon = pytest.mark.parametrize(
    "daemon",
    [
        pytest.param("kubelet", marks=pytest.mark.overlap("kill kubelet")),
        pytest.param(
            "containerd", marks=[pytest.mark.overlap("kill containerd"), pytest.mark.smoke]
        ),
    ],
)


def kill(together, daemon, nodes):
    together(lambda: each(lambda n: faults.kill_unit(n.unit(daemon)), nodes), name=f"kill {daemon}")


def show_recovery(cluster, nodes, harm):
    """The nodes start pods again, and the pods that they had were never disturbed."""
    pods = each(cluster.resident, nodes)
    undisturbed = [keeps_running(pod) for pod in pods]
    for node in nodes:
        # One daemon can take another with it, and the next test needs both.
        defer(lambda node=node: node.kubelet.control("start"))

    harm()

    converge(*(node.unit(name).is_running() for node in nodes for name in DAEMONS))
    each(show_kubelet_works, nodes)
    expect(*undisturbed)
    converge(*(client.reaches(server) for client in pods for server in pods))


@each_daemon
@pytest.mark.canary("disposable")
def test_node_recovers_from_a_killed_daemon(cluster, together, daemon):
    """After a SIGKILL the kubelet and containerd both run again, and pods never notice."""
    nodes = {cluster.worker, cluster.control_plane}

    show_recovery(cluster, nodes, lambda: kill(together, daemon, nodes))


@pytest.mark.slow
@pytest.mark.parametrize("daemon", DAEMONS)
@pytest.mark.canary("disposable")
def test_node_recovers_from_a_crash_loop(cluster, worker, daemon):
    """systemd never gives up on the kubelet or containerd, however often they crash."""

    def crash_again_and_again():
        for _ in range(CRASH_LOOP):
            faults.kill_unit(worker.unit(daemon))

    show_recovery(cluster, [worker], crash_again_and_again)


@pytest.mark.canary("disposable")
def test_pods_outlast_a_restart_of_the_other_daemons(cluster):
    """A restart of systemd, journald and the image's other services costs no pod its container."""
    nodes = {cluster.worker, cluster.control_plane}

    show_recovery(cluster, nodes, lambda: each(faults.restart_other_daemons, nodes))
