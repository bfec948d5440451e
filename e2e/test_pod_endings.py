"""A pod gets its time to stop and no more, and its restart policy is obeyed."""

import pytest
from pod_kinds import both
from steps import is_seen_to_run

from bootgate.testing import converge, expect, is_ready

pytestmark = pytest.mark.overlap


@both
@pytest.mark.canary
def test_removed_pod_may_finish_its_work(cluster, worker, start):
    """A removed pod may use its grace period to finish its work.

    It needs 8 s of its 30.
    """
    pod = start(cluster, worker, "slow-to-stop.yaml")
    converge(pod.journal.has("start"), *is_seen_to_run(cluster, pod))

    pod.remove()

    converge(pod.journal.has("signal"), pod.is_gone())
    assert [entry.event for entry in pod.journal.entries()] == ["start", "signal", "exit"]
    converge(cluster.status(pod).is_absent(), timeout=120)


@both
@pytest.mark.canary
def test_pod_that_will_not_stop_is_killed_after_its_grace_period(cluster, worker, start):
    """A pod that ignores SIGTERM is killed after its grace period.

    With the default period of 30 s it would end by itself, and note that.
    """
    stubborn = {"name": "slow", "args": ["serve", "-linger=25s"]}
    patch = {"spec": {"terminationGracePeriodSeconds": 6, "containers": [stubborn]}}
    pod = start(cluster, worker, "slow-to-stop.yaml", patch)
    converge(pod.journal.has("start"), *is_seen_to_run(cluster, pod))

    pod.remove()

    converge(pod.journal.has("signal"))
    converge(pod.is_not_running(), pod.journal.lacks("exit"))
    assert worker.now() - pod.journal.entries("signal")[0].time > 4


@both
@pytest.mark.parametrize(
    ("policy", "code", "phase"),
    [("Never", 0, "Succeeded"), ("Never", 3, "Failed"), ("OnFailure", 0, "Succeeded")],
)
@pytest.mark.canary
def test_finished_pod_stays_finished(cluster, worker, start, policy, code, phase):
    """A pod that has finished is not run again."""
    pod = start(cluster, worker, "echo.yaml", {"spec": {"restartPolicy": policy}})
    converge(pod.answers(), cluster.status(pod).is_ready())
    once = pod.has_started_no_more()

    pod.exit(code)

    converge(once, cluster.status(pod).has_phase(phase), pod.is_gone(), hold=3)
    (container,) = cluster.status(pod).get()["status"]["containerStatuses"]
    assert container["state"]["terminated"]["exitCode"] == code


@both
@pytest.mark.canary
def test_failed_container_is_restarted_on_failure(cluster, worker, start):
    """Under restartPolicy OnFailure, a failed container is restarted."""
    pod = start(cluster, worker, "echo.yaml", {"spec": {"restartPolicy": "OnFailure"}})
    converge(pod.answers())

    pod.exit(3)

    converge(pod.journal.has("start", 2), pod.answers())
    expect(pod.never_ran_twice())


@pytest.mark.canary
def test_pod_whose_set_up_failed_can_be_deleted(cluster, worker):
    """A pod that never started can be deleted."""
    pod = cluster.start_pod("unstartable.yaml", worker)
    converge(cluster.status(pod).has_warning("FailedCreatePodSandBox"))

    pod.remove()

    converge(cluster.status(pod).is_absent(), pod.is_gone(), timeout=120)


@pytest.mark.slow
@pytest.mark.canary
def test_finished_pod_never_shows_a_false_status(cluster, worker):
    """A finished pod never shows a false status.

    Not for a moment is it without its address (kubernetes#125370), or ready (#108594).
    """
    pod = cluster.start_pod("echo.yaml", worker, {"spec": {"restartPolicy": "Never"}})
    status = cluster.status(pod)
    converge(pod.answers(), status.is_ready())
    running = status.get()

    pod.exit()

    converge(status.has_phase("Succeeded"), pod.is_gone(), hold=2)
    finished = [
        s for s in cluster.api.history("Pod", running) if s["status"]["phase"] == "Succeeded"
    ]
    assert finished
    assert finished[0]["status"].get("podIP") == running["status"]["podIP"]
    assert not any(map(is_ready, finished))
