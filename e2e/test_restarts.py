"""The kubelet and the runtime can be restarted under running pods."""

import pytest
from pod_kinds import both, ordinary
from steps import (
    api_has_its_address,
    keeps_running,
    kubelet_stopped,
    next_report,
    other_than,
    restart_containerd,
)

from bootgate.testing import always, converge, expect, faults

pytestmark = pytest.mark.disruptive
kubelet, runtime = pytest.mark.overlap("kubelet"), pytest.mark.overlap("containerd")
# Counted from when the new process has started a pod, so it has seen the old ones by then.
HOLD = 8
CHECK = {
    "periodSeconds": 1,
    "timeoutSeconds": 10,
    "httpGet": {"port": "${http_port}", "path": "/check"},
}
PROBED = {
    "name": "main",
    "startupProbe": CHECK | {"failureThreshold": 60},
    "livenessProbe": CHECK | {"httpGet": {"port": "${http_port}", "path": "/alive"}},
    "readinessProbe": CHECK,
}


def restart_kubelet(together, node):
    with kubelet_stopped(together, node):
        pass


either = pytest.mark.parametrize(
    "restarted",
    [
        pytest.param(restart_kubelet, marks=kubelet, id="kubelet"),
        pytest.param(restart_containerd, marks=runtime, id="containerd"),
    ],
)


@both
@either
def test_running_pods_keep_containers_and_addresses(cluster, worker, together, start, restarted):
    """Pods keep their containers and addresses when the kubelet or the runtime restarts."""
    pods = [start(cluster, worker, name) for name in ("echo-host.yaml", "init.yaml")]
    client = cluster.resident(other_than(cluster, worker))
    undisturbed = [*map(keeps_running, pods), *map(client.reaches, pods)]
    converge(*undisturbed, *(cluster.status(pod).is_ready() for pod in pods))

    restarted(together, worker)

    expect(*undisturbed, hold=HOLD)
    converge(*(api_has_its_address(cluster, pod) for pod in pods))
    assert len(pods[1].journal.entries("first")) == 1, "an init container ran again"


@either
def test_probed_pod_is_not_restarted_and_is_probed_again(cluster, worker, together, restarted):
    """A pod with probes is not restarted along with a daemon, and is probed again.

    Up to 1.34 a new kubelet marks it unready for a moment, which is not held against it.
    """
    pod = cluster.start_pod("checked.yaml", worker, {"spec": {"containers": [PROBED]}})
    converge(cluster.status(pod).is_ready())
    undisturbed = keeps_running(pod)

    restarted(together, worker)

    probed = (pod.journal.has(n, len(pod.journal.entries(n)) + 3) for n in ("check", "alive"))
    converge(always(undisturbed), *probed, cluster.status(pod).is_ready())


@either
def test_kill_is_noticed_after_the_restart(cluster, worker, together, restarted):
    """A container that is killed after a daemon's restart is noticed and replaced."""
    pod = cluster.start_pod("echo.yaml", worker)
    converge(pod.answers(), pod.is_running())

    restarted(together, worker)
    dead = faults.kill_container(pod)

    converge(pod.is_running(other_than=dead.id), pod.answers())


@both
@kubelet
def test_finished_pod_does_not_run_again_under_a_new_kubelet(cluster, worker, together, start):
    """A finished pod does not run again when the kubelet restarts."""
    pod = start(cluster, worker, "echo.yaml", {"spec": {"restartPolicy": "Never"}})
    converge(pod.answers())
    pod.exit()
    finished = pod.has_started_no_more(), cluster.status(pod).has_phase("Succeeded")
    converge(*finished)

    restart_kubelet(together, worker)

    expect(*finished, hold=HOLD)


@kubelet
@pytest.mark.needs(since=(1, 29), why="sidecar containers came with Kubernetes 1.29")
def test_sidecar_runs_on_under_a_new_kubelet(cluster, worker, together):
    """A sidecar keeps running when the kubelet restarts."""
    pod = cluster.start_pod("sidecar.yaml", worker)
    converge(cluster.status(pod).is_ready())
    undisturbed = pod.keeps_its_containers()

    restart_kubelet(together, worker)

    expect(undisturbed, hold=HOLD)
    converge(cluster.status(pod).is_ready())
    assert len(pod.journal.entries("setup")) == 1, "an init container ran again"


@kubelet
def test_pod_in_its_init_phase_goes_on_under_a_new_kubelet(cluster, worker, together):
    """A pod that is still initialising goes on when the kubelet restarts."""
    pod = ordinary(cluster, worker, "init.yaml", switches=["block-second"])
    converge(pod.journal.has("second-begun"))

    with kubelet_stopped(together, worker):
        pod.journal.switch("block-second", on=False)
        converge(pod.journal.has("second"))

    converge(pod.answers())
    assert [len(pod.journal.entries(name)) for name in ("first", "second")] == [1, 1]


@kubelet
def test_static_pods_follow_what_changed_while_the_kubelet_was_down(worker, together):
    """Static pods follow the files that changed while the kubelet was down."""
    edited, removed = (worker.static_pods.drop("echo.yaml", reply="one") for _ in range(2))
    converge(edited.answers("one"), removed.answers(), edited.is_running(), removed.is_running())

    with kubelet_stopped(together, worker):
        added = worker.static_pods.drop("echo.yaml")
        edited.edit(reply="two")
        removed.remove()

    converge(
        added.answers(), edited.answers("two"), edited.has_one_live_sandbox(), removed.is_gone()
    )


@kubelet
def test_pods_follow_what_happened_while_the_kubelet_was_down(cluster, worker, together):
    """A restarted kubelet catches up with what happened to pods while it was down."""
    killed, deleted = (cluster.start_pod("echo.yaml", worker) for _ in range(2))
    converge(killed.answers(), deleted.answers(), killed.is_running(), deleted.is_running())

    with kubelet_stopped(together, worker):
        dead = faults.kill_container(killed)
        deleted.remove()

    converge(killed.is_running(other_than=dead.id), killed.answers(), deleted.is_gone())
    converge(cluster.status(deleted).is_absent(), timeout=120)


@kubelet
def test_new_kubelet_reports_its_node(cluster, worker, together):
    """A restarted kubelet reports its node's status."""
    with kubelet_stopped(together, worker):
        reports_anew = next_report(cluster, worker)

    converge(reports_anew)
