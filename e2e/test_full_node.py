"""A node runs as many pods as it tells the scheduler that it can."""

import pytest
from kubernetes.utils import parse_quantity

from bootgate.testing import Condition, Seen, converge, defer, events, is_ready

# Kubernetes' default, and what a node's /24 is meant for.
MOST_PODS = 110
# A shim, a pause process and the probe.
BYTES_A_POD = 24 << 20
# The kubelet starts them all at once, so on a small machine none is early.
STALL_SECONDS = 180


def room(cluster, node):
    """How many more pods it has room for."""
    allocatable = cluster.api.get("Node", node.name)["status"]["allocatable"]
    fields = f"spec.nodeName={node.name},status.phase!=Succeeded,status.phase!=Failed"
    pods = cluster.api.items("Pod", fields=fields)
    there = sum("deletionTimestamp" not in pod["metadata"] for pod in pods)
    limits = {
        "its maxPods": int(allocatable["pods"]),
        "the suite's cap": MOST_PODS,
        "its memory": int(parse_quantity(allocatable["memory"])) // 2 // BYTES_A_POD,
    }
    if "own-kernel" not in cluster.features:
        # All container nodes draw on the host's. On cgroup v2 a pod takes two.
        instances = int(node.shell.read("/proc/sys/fs/inotify/max_user_instances"))
        limits["this host's inotify instances"] = instances // 6
    why = min(limits, key=limits.get)
    filled = f"filled to {limits[why]} pods, which is set by {why}"
    events.record("note", f"{node} is {filled}")
    if limits[why] < min(int(allocatable["pods"]), MOST_PODS):
        events.record("not-covered", "a node with all the pods it offers", detail=f"it is {filled}")
    return limits[why] - there


def await_all(cluster, pods, wants, fits):
    """Wait for as long as more of them get there. One listing costs less than a look at each."""
    late = list(pods)

    def look():
        listed = {p["metadata"]["name"]: p for p in cluster.api.items("Pod", cluster.namespace)}
        before, late[:] = len(late), [pod for pod in late if not fits(listed.get(pod.name))]
        if len(late) < before:
            return Seen(True, f"{len(late)} are left")
        return Seen(False, f"{len(late)} are not; {cluster.status(late[0]).is_ready().look().text}")

    while late:
        converge(Condition(f"more of {len(pods)} pods are {wants}", look), timeout=STALL_SECONDS)


@pytest.mark.slow
@pytest.mark.disruptive
def test_node_runs_as_many_pods_as_it_offers(cluster, worker):
    """A node full to its maxPods, or to 110, runs and reaches every pod, and empties again."""
    client, pods = cluster.resident(cluster.control_plane), []
    defer(lambda: await_all(cluster, pods, "gone", lambda pod: not pod))
    free = {"spec": {"containers": [{"name": "echo", "resources": {"requests": {"cpu": "0"}}}]}}

    pods += [cluster.start_pod("echo.yaml", worker, free) for _ in range(room(cluster, worker))]

    await_all(cluster, pods, "ready", lambda pod: pod and is_ready(pod))
    for pod in pods:
        converge(client.reaches(pod))
    assert len({pod.address for pod in pods}) == len(pods), "two pods have one address"
    converge(*cluster.health())
