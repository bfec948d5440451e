"""A container gets the resources that it was given, and no more."""

import contextlib
from pathlib import PurePosixPath

import pytest
from apps import inspect, kubelet_config, on_every_node

from bootgate.testing import ClusterError, converge, each, events, expect

pytestmark = pytest.mark.overlap
MEBIBYTE, KILLED = 1 << 20, 137
# As in limited.yaml.
MEMORY_LIMIT, CPU_LIMIT = 64 * MEBIBYTE, 0.2
# As many as a Java server has.
THREADS = 600


def limited(cluster):
    return on_every_node(
        cluster, "limited", lambda node: cluster.start_pod("workloads/limited.yaml", node)
    )


def is_cgroup_v2(container):
    return "cgroup.controllers" in container.names_in("/sys/fs/cgroup")


def cgroup(container, v2, *v1):
    """The words in its own cgroup's files, from which Java and Go take their sizes."""
    files = [v2] if is_cgroup_v2(container) else v1
    return [word for file in files for word in container.read(f"/sys/fs/cgroup/{file}").split()]


@pytest.mark.smoke
@pytest.mark.canary
def test_memory_limit_kills_its_container_and_no_other(cluster):
    """A container that outgrows its limit is killed and restarted, and its neighbours run on."""

    def outgrow(pod):
        hungry = pod.container("memory")
        limit = cgroup(hungry, "memory.max", "memory/memory.limit_in_bytes")
        assert limit == [str(MEMORY_LIMIT)], f"the memory limit that {hungry} sees"
        hungry.ask("allocate", size=MEMORY_LIMIT // 2)

        survived = False
        with contextlib.suppress(ClusterError):
            survived = hungry.ask("allocate", size=3 * MEMORY_LIMIT)

        assert not survived, f"{hungry} used three times its memory limit"
        converge(
            pod.journal.has("start", 2, container="memory"), cluster.status(pod).has_restarted()
        )
        statuses = {s["name"]: s for s in cluster.status(pod).get()["status"]["containerStatuses"]}
        # Not its reason: containerd can report the exit before it hears of the OOM kill.
        # There is none if the kubelet happened to collect dead containers during the restart.
        if ended := statuses.pop("memory")["lastState"].get("terminated"):
            assert ended["exitCode"] == KILLED, f"{hungry} ended as {ended}"
        for name, status in statuses.items():
            assert not status["restartCount"], f"{pod.container(name)} was restarted too"
            expect(pod.container(name).answers())

    each(outgrow, limited(cluster))


@pytest.mark.canary
def test_cpu_limits_and_requests_are_as_configured(cluster):
    """A limit throttles, unless the kubelet has quotas off, and a larger request weighs more."""
    for pod in limited(cluster):
        small, large = pod.container("cpu"), pod.container("unlimited")

        weights = [int(cgroup(c, "cpu.weight", "cpu/cpu.shares")[0]) for c in (small, large)]
        assert weights[0] < weights[1], f"the weights of requests of 10m and 60m in {pod}"
        if kubelet_config(cluster, pod.node)["cpuCFSQuota"]:
            quota, period = cgroup(
                small, "cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"
            )
            assert quota == str(round(CPU_LIMIT * int(period))), f"the quota of {small}"
            # Ten periods, of which the first and the last may each give a whole quota.
            share = small.ask("burn", count=int(period) // 100)
            assert share < 2 * CPU_LIMIT, f"{small} got {share:.2f} of a processor"
        else:
            events.record("not-covered", "CPU limits", detail="the kubelet has cpuCFSQuota off")


@pytest.mark.canary
def test_pid_limit_is_as_configured(cluster):
    """A pod has the kubelet's podPidsLimit, and room below it for hundreds of threads."""
    for pod in limited(cluster):
        app, node = pod.container("unlimited"), pod.node
        limit = kubelet_config(cluster, node).get("podPidsLimit", -1)

        app.spawn("/probe", "threads", str(min(THREADS, limit // 2) if limit > 0 else THREADS))

        if limit > 0:
            groups = node.shell.read(f"/proc/{inspect(pod, app.name)['info']['pid']}/cgroup")
            paths = dict(line.split(":", 2)[1:] for line in groups.decode().splitlines())
            own = paths[""] if is_cgroup_v2(app) else f"/pids{paths['pids']}"
            # On cgroup v2, crun puts the process one level below the container's scope.
            above = PurePosixPath(own.removesuffix("/container")).parent
            pods = node.shell.read(f"/sys/fs/cgroup{above}/pids.max")
            assert pods == f"{limit}\n".encode(), f"the pid limit of {pod}"


@pytest.mark.slow
@pytest.mark.overlap(long=True)
@pytest.mark.canary
def test_pod_that_outgrows_its_storage_limit_is_evicted(cluster):
    """A pod that writes past its ephemeral-storage limit is evicted, where the kubelet counts."""
    resources = {"requests": {"cpu": "5m"}, "limits": {"ephemeral-storage": "1Mi"}}
    patch = {"spec": {"containers": [{"name": "echo", "resources": resources}]}}

    def outgrow(node):
        if not kubelet_config(cluster, node).get("localStorageCapacityIsolation", True):
            why = "the kubelet has localStorageCapacityIsolation off"
            events.record("not-covered", "ephemeral-storage limits", detail=why)
            return
        pod = cluster.start_pod("echo.yaml", node, patch)
        converge(pod.is_up())

        pod.container().write("/filler", "x" * 2 * MEBIBYTE)

        converge(pod.is_not_running(), cluster.status(pod).has_warning("Evicted"), timeout=120)

    each(outgrow, cluster.nodes)
