"""A node whose kubelet has a shutdown grace period keeps the promise that that makes."""

import pytest
from steps import other_than

from bootgate.testing import converge, events, faults, shutdown

pytestmark = [pytest.mark.disruptive, pytest.mark.last]
RECOVERY_SECONDS = 300


@pytest.mark.needs("reboot")
def test_shutdown_gives_pods_their_signal_and_time_in_order(cluster, worker):
    """A shutdown runs each pod's preStop hook, signals it and waits for it, lowest priority first.

    It is for an image whose kubelet has a shutdown grace period. Your own hosts are rebooted, and
    never powered off.
    """
    if not (periods := shutdown.periods(cluster, worker)):
        why = "the kubelet shows no shutdown grace period"
        events.record("not-covered", "graceful node shutdown", detail=why)
        return
    pods = shutdown.Pods(cluster, worker, periods)

    faults.reboot(cluster, [worker], "graceful")

    try:
        pods.require_orderly_end()
    finally:
        # Or diagnosis would take a network that is still coming back for the cause.
        converge(*cluster.health(), timeout=RECOVERY_SECONDS)
        client = cluster.resident(other_than(cluster, worker))
        converge(client.reaches(cluster.resident(worker)), timeout=RECOVERY_SECONDS)
