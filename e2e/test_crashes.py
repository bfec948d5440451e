"""A node recovers by itself when a daemon is killed, hangs, or is restarted as by an update."""

import pytest
from steps import keeps_running, neighbour_of, show_kubelet_works

from bootgate.testing import converge, defer, each, expect, faults

pytestmark = pytest.mark.disruptive
DAEMONS = ("kubelet", "containerd")
# One more than systemd allows in ten seconds, unless a unit says otherwise.
CRASH_LOOP = 6
# What storage drivers and node agents have among their arguments.
DAEMONS_PATHS = "/var/lib/kubelet/plugins,/run/containerd/containerd.sock"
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
    """A restart of systemd or of another service of the image costs pods no container or traffic.

    They are restarted one at a time, so that the one that does harm is named.
    """
    nodes = list(dict.fromkeys((cluster.worker, cluster.control_plane)))
    here, there = cluster.resident(cluster.worker), neighbour_of(cluster, cluster.worker)
    spared = [keeps_running(here), keeps_running(there)]
    for client, server in ((here, there), (there, here)):
        service = cluster.expose(server)
        spared += [client.reaches(server), client.reaches(service)]
        spared.append(client.resolves(service.dns_name, service.address))
    converge(*spared)

    show_recovery(cluster, nodes, lambda: [faults.restart_other_daemons(n, *spared) for n in nodes])


@pytest.mark.parametrize("daemon", DAEMONS)
def test_watchdog_heals_a_hung_daemon_and_harms_no_pod(cluster, worker, daemon):
    """If the image has a watchdog, it restarts a kubelet or containerd that hangs, and no pod.

    The hang lasts for as long as the watchdog's own times say, and for a moment if there is none.
    An image without one passes, and the gate blocks the loss of one.
    """
    pods = cluster.start_pod("echo.yaml", worker, reply=DAEMONS_PATHS), cluster.resident(worker)
    undisturbed = keeps_running(pods[0])

    show_recovery(cluster, [worker], lambda: faults.hang(worker, daemon, *pods))

    expect(undisturbed)
