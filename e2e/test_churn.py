"""A node gives back what its pods took, and costs little while it has nothing to do."""

import pytest
from apps import kubelet_folders

from bootgate.testing import Ability, churn, converge, expect, idle

pytestmark = [pytest.mark.slow, pytest.mark.disruptive, pytest.mark.overlap("churn")]
AFTER_A_SHIM = Ability("clean-up.killed-shim", "clean up after a pod whose shim was killed")


def rounds(cluster, worker, together):
    """The kubelet collects garbage once a minute, so all the tests wait for that together."""

    def run():
        pods = churn.Churn(cluster, worker, kubelet_folders(cluster)[worker])
        return pods.delete_pods(), pods.kill_shims()

    return together(run, name="churn")


def test_deleted_pods_leave_nothing_behind(cluster, worker, together):
    """Rounds of pods leave the node no more mounts, cgroups, shims, links, leases or rules.

    Nor more routes, namespaces, processes or state, nor its daemons more files, threads or memory.
    What only the first round makes, or the node cleans up within two minutes, is no leak.
    """
    deleted, _ = rounds(cluster, worker, together)

    converge(deleted.left_nothing(), timeout=churn.COLLECTED_SECONDS)


def test_clean_up_after_a_killed_shim_is_recorded(cluster, worker, together):
    """Whether a pod whose shim is killed leaves anything, as in containerd#13293."""
    _, killed = rounds(cluster, worker, together)

    AFTER_A_SHIM.attempt(worker, killed.require_clean_up)


def test_cost_of_an_idle_node_is_recorded(cluster, worker, together):
    """The processor time and memory of each unit and static pod of the image, for the gate."""
    together.wait()

    cost = idle.measure(cluster, worker)

    assert all(cost.uses.values()), f"nothing on {worker} was seen to use anything"
    expect(worker.kubelet.is_running(), worker.containerd.is_running())
