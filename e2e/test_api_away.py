"""Static pods on a node that cannot reach the API server."""

import pytest
from steps import api_away, keeps_running, show_reachable_and_under_policy

from bootgate.testing import converge, expect, faults

pytestmark = [pytest.mark.disruptive, pytest.mark.needs("worker")]
refused = pytest.mark.overlap("API refuses")


@refused
def test_static_pods_start_change_and_stop_with_the_api_away(worker, together):
    """Static pods start, follow edits and stop while the API server is away."""
    edited, removed = (worker.static_pods.drop("echo-host.yaml", reply="one") for _ in range(2))
    converge(edited.answers("one"), removed.answers(), edited.is_running(), removed.is_running())

    with api_away(together, worker):
        added = worker.static_pods.drop("echo-host.yaml")
        edited.edit(reply="two")
        removed.remove()

        converge(
            added.answers(), edited.answers("two"), edited.has_one_live_sandbox(), removed.is_gone()
        )


@refused
def test_pods_run_on_and_are_restarted_with_the_api_away(cluster, worker, together):
    """While the API server is away, pods keep running and a killed container is restarted."""
    steady, killed = cluster.resident(worker), cluster.start_pod("echo.yaml", worker)
    converge(killed.answers(), killed.is_running())
    undisturbed = keeps_running(steady)

    with api_away(together, worker):
        dead = faults.kill_container(killed)
        converge(killed.is_running(other_than=dead.id), killed.answers())

    expect(undisturbed, hold=2)


@refused
@pytest.mark.policy
def test_static_pod_from_an_outage_is_reachable_and_under_policy(cluster, worker, together):
    """A static pod that started during an API outage becomes reachable and subject to policy.

    Once the API is back, with no kill or other help (kubernetes#14992).
    """
    with api_away(together, worker):
        pod = worker.static_pods.drop("echo.yaml")
        # The kubelet has met the file before the API returns: it has run one that came later.
        converge(worker.static_pods.drop("echo-host.yaml").answers())
        expect(cluster.status(pod).is_absent())

    show_reachable_and_under_policy(cluster, pod)


@pytest.mark.slow
def test_static_pod_starts_once_a_silent_api_is_back(worker):
    """A static pod added while packets to the API are dropped runs once they get through.

    While its calls hang, a healthy kubelet may start nothing: only the outcome is promised.
    """
    with faults.cut_off_api(worker, "drop"):
        pod = worker.static_pods.drop("echo-host.yaml")
        expect(pod.never_ran_twice(), hold=15)

    converge(pod.answers(), pod.has_one_live_sandbox(), timeout=120)


@pytest.mark.slow
def test_kubelet_that_started_without_the_api_catches_up(worker):
    """A kubelet that started during an API outage catches up when the API is back.

    Until the API is back it removes nothing, so two copies may run for that long.
    """
    edited, removed = (worker.static_pods.drop("echo-host.yaml", reply="one") for _ in range(2))
    converge(edited.answers("one"), removed.answers(), edited.is_running(), removed.is_running())

    with faults.cut_off_api(worker):
        with faults.stop_unit(worker.kubelet):
            edited.edit(reply="two")
            removed.remove()
        expect(worker.kubelet.is_running(), hold=5)

    converge(edited.answers("two"), edited.has_one_live_sandbox(), removed.is_gone(), timeout=120)
