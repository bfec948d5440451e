"""A pod whose container or sandbox dies comes back whole, and stays so."""

import pytest
from pod_kinds import both
from steps import api_has_its_address, other_than

from bootgate.testing import converge, expect, faults

pytestmark = pytest.mark.overlap
# The kubelet collects dead containers and sandboxes once a minute.
PAST_GARBAGE_COLLECTION = 65


def container_killed(pod):
    address, dead = pod.address, faults.kill_container(pod)
    converge(pod.is_running(other_than=dead.id), pod.answers())
    assert pod.sandbox().id == dead.sandbox, "a container's death must not cost the sandbox"
    assert pod.address == address


def container_exits(pod):
    address, (dead,) = pod.address, pod.running()
    pod.exit()
    converge(pod.is_running(other_than=dead.id), pod.answers())
    assert pod.address == address


def sandbox_killed(pod):
    (old,) = pod.running()
    faults.kill_sandbox(pod)
    converge(pod.has_one_live_sandbox(), pod.is_running(other_than=old.id), pod.answers())


@both
@pytest.mark.overlap(long=True)
@pytest.mark.parametrize("death", [container_killed, container_exits, sandbox_killed])
@pytest.mark.canary("disposable")
def test_address_is_real_past_garbage_collection(cluster, worker, start, death):
    """After a kill, the address in the pod is the API's, and outlasts garbage collection.

    Collection once took the new network away, while the API went on showing its address.
    """
    pod, client = start(cluster, worker, "echo.yaml"), cluster.resident(other_than(cluster, worker))
    converge(pod.answers(), pod.is_running(), api_has_its_address(cluster, pod))

    death(pod)

    whole = api_has_its_address(cluster, pod), client.reaches(pod)
    converge(*whole)
    expect(*whole, pod.has_started_no_more(), hold=PAST_GARBAGE_COLLECTION)


@pytest.mark.smoke
@pytest.mark.stage("no-cni")
def test_killed_host_network_container_restarts_without_cni(worker):
    """A killed container of a hostNetwork pod is restarted with no CNI installed."""
    pod = worker.static_pods.drop("echo-host.yaml")
    converge(pod.answers(), pod.is_running())

    dead = faults.kill_container(pod)

    converge(pod.is_running(other_than=dead.id), pod.answers(), recovery="container killed")


@pytest.mark.stage("no-cni")
def test_killed_host_network_sandbox_is_replaced_without_cni(worker):
    """A killed sandbox of a hostNetwork pod is replaced with no CNI installed."""
    pod = worker.static_pods.drop("echo-host.yaml")
    converge(pod.answers(), pod.is_running())

    sandbox_killed(pod)

    expect(pod.answers(), pod.never_ran_twice(), hold=2)
