"""A static pod follows its file, with no CNI to help."""

import pytest

from bootgate.converge import converge

pytestmark = [pytest.mark.stage("no-cni"), pytest.mark.overlap]


@pytest.mark.smoke
def test_edited_host_network_pod_restarts_without_cni(worker):
    """An edit must not wait for a network plugin that is not installed yet."""
    pod = worker.static_pods.drop("echo-host.yaml", reply="one")
    converge(pod.answers("one"))

    pod.edit(reply="two")

    converge(pod.answers("two"), pod.has_one_live_sandbox(), hold=5, recovery="static pod edited")


@pytest.mark.smoke
def test_edited_pod_never_runs_twice(worker):
    """The new copy waits until the old one has stopped (kubernetes#97722)."""
    pod = worker.static_pods.drop("slow-to-stop.yaml", reply="one")
    converge(pod.journal.has("start", detail="one"), pod.is_running())

    pod.edit(reply="two")

    converge(pod.never_ran_twice(), pod.journal.has("start", detail="two"), hold=1)
