"""Your own tests, manifest and CNI. From this folder: bootgate run --profile profile.yaml -- ."""

import pytest

from bootgate.testing import Condition, Seen, converge, faults

pytestmark = [pytest.mark.overlap, pytest.mark.needs("two-nodes")]


def test_the_image_has_what_the_network_needs(worker):
    """A node is a testinfra host."""
    assert worker.file("/opt/cni/bin/host-local").is_executable
    assert worker.service("kubelet").is_enabled


def test_pods_on_other_nodes_are_one_hop_away(cluster, worker, control_plane):
    pod = cluster.resident(worker)

    def look():
        route = control_plane.check_output("ip route get %s", pod.address)
        return Seen(f" via {worker.address} " in route, route)

    converge(Condition(f"{control_plane} routes to {pod} by its node's address", look))


def test_a_killed_greeter_greets_again(cluster, worker, control_plane):
    greeter = worker.static_pods.drop("greeter.yaml", reply="good morning")
    greeted = cluster.resident(control_plane).reaches(greeter, reply="good morning")
    converge(greeted)

    dead = faults.kill_container(greeter)

    converge(greeter.is_running(other_than=dead.id), greeted, recovery="greeter killed")
