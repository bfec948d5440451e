"""Init containers and sidecars run in their order, at the start, after a kill and at the end."""

import pytest
from pod_kinds import both, ordinary

from bootgate.testing import converge, expect, faults

pytestmark = pytest.mark.overlap
sidecars = pytest.mark.needs(since=(1, 29), why="sidecar containers came with Kubernetes 1.29")


def story(pod, *events):
    return [f"{e.container} {e.event}" for e in pod.journal.entries() if e.event in events]


@both
@pytest.mark.canary("disposable")
def test_init_containers_run_in_order_and_again_in_a_new_sandbox(cluster, worker, start):
    """Init containers run in order, and again when the pod gets a new sandbox."""
    once = ["first first", "second second", "main start"]
    pod = start(cluster, worker, "init.yaml")
    converge(pod.answers(), pod.is_running("main"))
    assert story(pod, "first", "second", "start") == once

    faults.kill_sandbox(pod)

    converge(pod.journal.has("start", 2), pod.answers(), timeout=90)
    assert story(pod, "first", "second", "start") == once + once


@both
@pytest.mark.canary("disposable")
def test_init_containers_do_not_run_again_for_a_killed_container(cluster, worker, start):
    """Init containers do not run again when only a container is killed."""
    pod = start(cluster, worker, "init.yaml")
    converge(pod.answers(), pod.is_running("main"))

    faults.kill_container(pod, "main")

    converge(pod.journal.has("start", 2), pod.answers())
    assert story(pod, "first", "second") == ["first first", "second second"]


@both
@pytest.mark.canary
def test_failed_init_container_is_retried_and_holds_up_the_rest(cluster, worker, start):
    """A failed init container is retried, and later containers wait for it."""
    pod = start(cluster, worker, "init.yaml", switches=["fail-first"])
    converge(pod.journal.has("first", detail="failed"))
    assert not story(pod, "second", "start")

    pod.journal.switch("fail-first", on=False)

    converge(pod.answers())
    results = [
        f"{e.event} {e.detail}" for e in pod.journal.entries() if e.event in ("first", "second")
    ]
    assert results[-2:] == ["first ok", "second ok"]
    assert set(results[:-2]) == {"first failed"}


@both
@sidecars
@pytest.mark.canary
def test_sidecar_starts_first_and_stops_last(cluster, worker, start):
    """A sidecar starts before the main container and stops after it."""
    pod = start(cluster, worker, "sidecar.yaml", switches=["fail-startup"])
    converge(pod.journal.has("startup", 2, detail="failed"))
    expect(pod.journal.lacks("setup"), pod.journal.lacks("start", container="main"))

    pod.journal.switch("fail-startup", on=False)
    converge(pod.journal.has("start", container="main"), pod.is_running("main"))
    pod.remove()

    converge(pod.is_gone())
    assert story(pod, "start", "setup", "signal", "exit") == [
        *("sidecar start", "setup setup", "main start"),
        *("main signal", "main exit", "sidecar signal", "sidecar exit"),
    ]


@both
@sidecars
@pytest.mark.canary("disposable")
def test_killed_sidecar_restarts_alone_and_is_probed_again(cluster, worker, start):
    """A killed sidecar is restarted alone, and is probed again."""
    pod = start(cluster, worker, "sidecar.yaml")
    converge(cluster.status(pod).is_ready(), pod.is_running("main"))
    (main,) = pod.running("main")

    dead = faults.kill_container(pod, "sidecar")

    converge(
        pod.is_running("sidecar", other_than=dead.id),
        pod.journal.has("start", 2, container="sidecar"),
    )
    converge(pod.journal.has_lately("startup", "sidecar"), cluster.status(pod).is_ready())
    assert pod.running("main") == [main]
    assert story(pod, "setup") == ["setup setup"]


@both
@sidecars
@pytest.mark.canary("disposable")
def test_sidecar_comes_first_again_in_a_new_sandbox(cluster, worker, start):
    """In a new sandbox, a sidecar again starts before the main container."""
    once = ["sidecar start", "setup setup", "main start"]
    pod = start(cluster, worker, "sidecar.yaml")
    converge(pod.journal.has("start", container="main"), pod.is_running("main"))

    faults.kill_sandbox(pod)

    converge(pod.journal.has("start", 2, container="main"), timeout=90)
    assert story(pod, "start", "setup") == once + once


@sidecars
@pytest.mark.canary
def test_sidecar_does_not_keep_a_finished_pod_alive(cluster, worker):
    """A sidecar is stopped when the pod's main container has finished."""
    pod = cluster.start_pod("sidecar.yaml", worker, {"spec": {"restartPolicy": "Never"}})
    converge(cluster.status(pod).is_ready())

    pod.exit(0, "main")

    converge(cluster.status(pod).has_phase("Succeeded"), pod.is_gone())
    expect(pod.journal.has("signal", container="sidecar"))


@pytest.mark.overlap(long=True)
@pytest.mark.needs(since=(1, 33, 6), why="before 1.33.6 it can fail, by kubernetes#132826")
@pytest.mark.canary
def test_sidecar_that_failed_its_startup_probe_gets_another_try(cluster, worker):
    """A sidecar that fails its startup probe is restarted.

    Its own restart policy counts, not the pod's. The second restart comes after a back-off.
    """
    pod = ordinary(cluster, worker, "two-sidecars.yaml", switches=["fail-shaky"])
    converge(pod.journal.has("exit", 2, container="shaky"))

    pod.journal.switch("fail-shaky", on=False)

    converge(pod.journal.has("start", container="main"), cluster.status(pod).is_ready())


@pytest.mark.overlap(long=True)
@pytest.mark.needs(since=(1, 33, 6), why="before 1.33.6 it fails, by kubernetes#132826")
@pytest.mark.canary
def test_sidecar_that_crashed_while_starting_is_probed_again(cluster, worker):
    """A sidecar that crashed while starting is probed again.

    The prober must outlive a dead container, which it is sure to see during the back-off.
    """
    patient = {"name": "shaky", "startupProbe": {"failureThreshold": 300}}
    patch = {"spec": {"initContainers": [patient]}}
    pod = ordinary(cluster, worker, "two-sidecars.yaml", patch, switches=["fail-shaky"])
    for number in (1, 2):
        converge(pod.journal.has("start", number, container="shaky"), pod.is_running("shaky"))
        pod.exit(1, "shaky")
    converge(pod.journal.has("start", 3, container="shaky"))

    pod.journal.switch("fail-shaky", on=False)

    converge(pod.journal.has("start", container="main"), cluster.status(pod).is_ready())
