"""A worker is given little memory, few process ids and a small disk, and one pod takes them.

The image's own eviction settings and reservations apply. A site may switch a threshold off, which
is recorded. One that is set must act: then the kubelet and containerd run on, and the node is
Ready, reports no pressure and starts a pod.
"""

import pytest
from apps import kubelet_folders

from bootgate.testing import Ability, pressure

pytestmark = [
    pytest.mark.needs("worker", "own-machines"),
    pytest.mark.slow,
    pytest.mark.disruptive,
    pytest.mark.overlap("pressure"),
]


def ability(name, what):
    return Ability(f"pressure.{name}", what, ("Kubernetes",), ("kubelet.eviction*",))


def small_node(cluster, worker, together):
    def shrink():
        return pressure.Pressure(cluster, worker, kubelet_folders(cluster)[worker]["kubelet"])

    return together(shrink, name="shrink the worker")


def test_pod_that_takes_the_memory_is_evicted(cluster, worker, together):
    """It goes before the OOM killer acts. A pod of lower priority, within its requests, stays."""

    def trial():
        node = small_node(cluster, worker, together)
        # For the OOM killer's test, whose pod it takes over.
        together.wait()
        node.run_short_of_memory()

    ability("memory", "evict a pod before its memory runs out").attempt(worker, trial)


def test_pod_that_fills_the_disk_is_evicted(cluster, worker, together):
    """It goes before the kubelet's disk is full, and its space comes back. Other pods stay."""
    ability("disk", "evict a pod before its disk is full").attempt(
        worker, lambda: small_node(cluster, worker, together).run_short_of_disk()
    )


@pytest.mark.needs(since=(1, 24), of="kubelet", why="an older kubelet counts the host's processes")
def test_pod_that_takes_the_process_ids_is_evicted(cluster, worker, together):
    """It goes, and other pods stay. Kubernetes has no default threshold, so one may be supplied."""
    ability("pids", "evict a pod before its process ids run out").attempt(
        worker, lambda: small_node(cluster, worker, together).run_short_of_pids()
    )


def test_daemons_outlive_the_oom_killer(cluster, worker, together):
    """When a pod takes all memory at once, the kernel kills it, and not the kubelet or runtime."""
    ability("oom", "outlive a pod that takes all memory at once").attempt(
        worker, lambda: small_node(cluster, worker, together).run_out_of_memory()
    )
