"""The API's picture of a static pod follows the pod, and never the other way round."""

import pytest
from apps import next_sync
from steps import keeps_running, show_reachable_and_under_policy

from bootgate.testing import Condition, Seen, always, converge

pytestmark = pytest.mark.overlap


@pytest.mark.canary("static-pods")
@pytest.mark.policy
def test_pod_network_static_pod_is_reachable_and_under_policy(cluster, worker):
    """A static pod on the pod network is reachable and subject to policy.

    It may be wired up before its mirror pod exists (kubernetes#14992).
    """
    show_reachable_and_under_policy(cluster, worker.static_pods.drop("echo.yaml"))


@pytest.mark.overlap(long=True)
@pytest.mark.canary("static-pods")
def test_deleted_mirror_pod_comes_back_and_the_pod_runs_on(cluster, worker):
    """A deleted mirror pod comes back, and its static pod is not disturbed."""
    pod = worker.static_pods.drop("echo.yaml")
    mirror = cluster.status(pod)
    converge(mirror.is_ready())
    old, undisturbed = mirror.get()["metadata"]["uid"], keeps_running(pod)

    cluster.api.delete("Pod", pod.name, pod.namespace)

    def look():
        return Seen((uid := mirror.get()["metadata"]["uid"]) != old, f"UID {uid}")

    renewed = Condition(f"{pod} has a new mirror pod", look)
    seconds = next_sync(cluster, worker)
    converge(always(undisturbed), renewed, mirror.is_ready(), timeout=seconds, hold=2)


@pytest.mark.canary("static-pods")
def test_mirror_pod_follows_an_edit_and_a_removal(cluster, worker):
    """A mirror pod follows an edit and the removal of its manifest."""
    pod = worker.static_pods.drop("echo.yaml", reply="one")
    mirror = cluster.status(pod)
    converge(mirror.is_ready())

    def look():
        arguments = mirror.get()["spec"]["containers"][0]["args"]
        return Seen("-reply=two" in arguments, " ".join(arguments))

    pod.edit(reply="two")
    converge(pod.answers("two"), recovery="static pod edited")
    edited = Condition(f"the mirror of {pod} shows the edit", look)
    converge(edited, mirror.is_ready(), timeout=next_sync(cluster, worker))

    pod.remove()
    converge(pod.is_gone(), mirror.is_absent(), timeout=120)
