"""Every kind of lifecycle hook runs at its moment, and a pod gets its time to stop."""

import pytest
from pod_kinds import TRIES_WHILE_STARTING, both, both_with
from steps import is_seen_to_run

from bootgate.testing import converge, expect, faults

pytestmark = pytest.mark.overlap
sleep = pytest.mark.needs(since=(1, 30), why="sleep hooks came with Kubernetes 1.30")
# Longer than a kubelet takes by itself, since a sleep leaves no other trace.
SLEEP_SECONDS = 10
HOOKS = {
    # Slow enough for the kubelet to look at the pod while the hook is still running.
    "exec": {"exec": {"command": ["/probe", "note", "-takes=3s", "hook"]}},
    "http": {"httpGet": {"port": "${http_port}", "path": "/hook"}},
    "sleep": {"sleep": {"seconds": SLEEP_SECONDS}},
}
handlers = both_with("handler", {"exec": [], "http": [], "sleep": [sleep]})


def with_main(**fields):
    return {"spec": {"containers": [{"name": "main", **fields}]}}


def moment(pod, event, container=None):
    expect(pod.journal.has(event, container=container))
    return pod.journal.entries(event, container=container)[0].time


@handlers
@pytest.mark.canary("disposable")
def test_post_start_hook_runs_at_every_start(cluster, worker, start, handler):
    """A postStart hook runs at every start of its container.

    The next container waits for it, and the pod still gets ready.
    """
    # An HTTP hook gets one try, so the first container holds up the second until it listens.
    held = {"postStart": {"exec": {"command": ["/probe", "note", "up"]}}}
    patch = with_main(lifecycle=held) if handler == "http" else with_main()
    plain = {"image": "probe", "args": ["serve"]}
    patch["spec"]["containers"] += [
        {"name": "second", **plain, "lifecycle": {"postStart": HOOKS[handler]}},
        {"name": "third", **plain},
    ]
    pod = start(cluster, worker, "checked.yaml", patch, switches=["block-up"])
    status = cluster.status(pod)
    converge(pod.answers())
    pod.journal.switch("block-up", on=False)

    converge(pod.journal.has("start", container="third"), status.is_ready())
    third = moment(pod, "start", "third")
    if handler == "sleep":
        assert third - moment(pod, "start", "second") > SLEEP_SECONDS / 2
    else:
        assert moment(pod, "hook") < third

    dead = faults.kill_container(pod, "second")

    converge(
        pod.is_running("second", other_than=dead.id), status.has_restarted(), status.is_ready()
    )
    if handler == "sleep":
        assert worker.now() - pod.journal.lately("second")[0].time > SLEEP_SECONDS / 2
    else:
        assert len(pod.journal.entries("hook")) == 2


@both
@pytest.mark.canary
def test_failed_post_start_hook_stops_the_container(cluster, worker, start):
    """A container whose postStart hook fails is stopped."""
    patch = with_main(lifecycle={"postStart": HOOKS["exec"]})
    pod = start(cluster, worker, "checked.yaml", patch, switches=["fail-hook"])
    converge(pod.journal.has("hook", detail="failed"), pod.journal.has("signal"))

    pod.journal.switch("fail-hook", on=False)

    converge(pod.journal.has("hook", detail="ok"), cluster.status(pod).is_ready())


@handlers
@pytest.mark.canary("disposable")
def test_pre_stop_hook_comes_before_the_signal(cluster, worker, start, handler):
    """A preStop hook runs before the container gets SIGTERM.

    For a container that has replaced a killed one, which had no chance to run it.
    """
    pod = start(cluster, worker, "checked.yaml", with_main(lifecycle={"preStop": HOOKS[handler]}))
    converge(pod.answers(), pod.is_running())
    dead = faults.kill_container(pod)
    converge(pod.is_running(other_than=dead.id), pod.answers(), cluster.status(pod).has_restarted())

    asked = worker.now()
    pod.remove()

    converge(pod.journal.has("signal"), pod.is_gone())
    if handler == "sleep":
        assert moment(pod, "signal") - asked > SLEEP_SECONDS
    else:
        events = [
            entry.event for entry in pod.journal.entries() if entry.event in ("hook", "signal")
        ]
        assert events[:2] == ["hook", "signal"]


@both
@pytest.mark.needs(since=(1, 28), why="before 1.28 the period starts again after the hook")
@pytest.mark.canary
def test_pre_stop_hook_counts_against_the_grace_period(cluster, worker, start):
    """The time that a preStop hook takes counts against the grace period.

    A hook that hangs and a container that will not stop get one period between them.
    """
    patch = with_main(lifecycle={"preStop": HOOKS["exec"]}, args=["serve", "-linger=12s"])
    patch["spec"]["terminationGracePeriodSeconds"] = 15
    pod = start(cluster, worker, "checked.yaml", patch, switches=["block-hook"])
    converge(pod.journal.has("start"), *is_seen_to_run(cluster, pod))

    pod.remove()

    converge(pod.journal.has("signal"))
    assert moment(pod, "signal") - moment(pod, "hook-begun") > 10
    # In a second period it would end by itself, and note that.
    converge(pod.is_not_running(), pod.journal.lacks("exit"))


@both
@pytest.mark.canary
def test_pre_stop_hook_runs_when_a_probe_restarts_the_container(cluster, worker, start):
    """A preStop hook also runs when a failed probe restarts the container."""
    liveness = {
        "httpGet": {"port": "${http_port}", "path": "/alive"},
        "periodSeconds": 1,
        "timeoutSeconds": 10,
        "failureThreshold": TRIES_WHILE_STARTING,
    }
    patch = with_main(lifecycle={"preStop": HOOKS["http"]}, livenessProbe=liveness)
    pod = start(cluster, worker, "checked.yaml", patch)
    converge(pod.journal.has("alive"))

    pod.journal.switch("fail-alive")

    converge(pod.journal.has("signal"))
    assert moment(pod, "hook") < moment(pod, "signal")
