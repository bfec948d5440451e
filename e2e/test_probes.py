"""Every kind of probe is run and obeyed, for a container that replaces a dead one too."""

import contextlib

import pytest
from apps import kubelet_config
from pod_kinds import TRIES_WHILE_STARTING, both, both_with
from steps import keeps_running

from bootgate.testing import ApiError, always, converge, events, expect, faults

pytestmark = pytest.mark.overlap
grpc = pytest.mark.needs(since=(1, 24), why="gRPC probes came with Kubernetes 1.24")
handlers = both_with("handler", {"http": [], "exec": [], "tcp": [], "grpc": [grpc]})


def probe(handler, failures):
    """It notes itself in the pod's journal under the handler's name."""
    action = {
        "exec": {"exec": {"command": ["/probe", "note", "exec"]}},
        "http": {"httpGet": {"port": "${http_port}", "path": "/http"}},
        "tcp": {"tcpSocket": {"port": "${tcp_port}"}},
        "grpc": {"grpc": {"port": "${http_port}", "service": "grpc"}},
    }[handler]
    return {**action, "periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": failures}


def with_probes(**probes):
    return {"spec": {"containers": [{"name": "main", **probes}]}}


@handlers
@pytest.mark.canary
def test_liveness_probe_restarts_the_container(cluster, worker, start, handler):
    """A failed liveness probe restarts the container."""
    patch = with_probes(livenessProbe=probe(handler, TRIES_WHILE_STARTING))
    pod = start(cluster, worker, "checked.yaml", patch)
    converge(pod.journal.has(handler, 2, detail="ok"))
    expect(pod.journal.lacks("signal"))

    pod.journal.switch(f"fail-{handler}")
    converge(pod.journal.has("signal"))
    pod.journal.switch(f"fail-{handler}", on=False)

    converge(pod.journal.has("start", 2), pod.journal.has_lately(handler, "main"), pod.answers())


@handlers
@pytest.mark.canary("disposable")
def test_readiness_probe_decides_readiness_and_restarts_nothing(cluster, worker, start, handler):
    """A readiness probe decides whether the pod is ready, and restarts nothing."""
    patch = with_probes(readinessProbe=probe(handler, 1))
    pod = start(cluster, worker, "checked.yaml", patch)
    status = cluster.status(pod)
    converge(pod.journal.has(handler, detail="ok"), status.is_ready(), pod.is_running())

    faults.kill_container(pod)
    converge(pod.journal.has("start", 2), pod.journal.has_lately(handler, "main"))
    converge(status.has_restarted(), status.is_ready())
    undisturbed = always(keeps_running(pod))

    pod.journal.switch(f"fail-{handler}")
    converge(undisturbed, status.is_ready(False))
    pod.journal.switch(f"fail-{handler}", on=False)
    converge(undisturbed, status.is_ready())


@handlers
@pytest.mark.canary("disposable")
def test_startup_probe_holds_back_the_others_at_every_start(cluster, worker, start, handler):
    """At every start, the other probes wait until the startup probe has passed."""
    liveness = probe("http", 3) | {"httpGet": {"port": "${http_port}", "path": "/alive"}}
    patch = with_probes(startupProbe=probe(handler, 300), livenessProbe=liveness)
    pod = start(cluster, worker, "checked.yaml", patch, switches=[f"fail-{handler}"])
    status = cluster.status(pod)

    for starts in (1, 2):
        converge(pod.journal.has("start", starts), pod.is_running(), status.is_ready(False))
        expect(pod.journal.lacks_lately("alive", "main"), status.is_ready(False), hold=3)

        pod.journal.switch(f"fail-{handler}", on=False)
        converge(
            *(pod.journal.has_lately(name, "main") for name in (handler, "alive")),
            status.is_ready(),
        )

        if starts == 1:
            pod.journal.switch(f"fail-{handler}")
            faults.kill_container(pod)


@both
@pytest.mark.canary
def test_startup_probe_that_never_passes_restarts_the_container(cluster, worker, start):
    """A startup probe that never passes restarts the container."""
    patch = with_probes(startupProbe=probe("http", 3))
    pod = start(cluster, worker, "checked.yaml", patch, switches=["fail-http"])

    converge(pod.journal.has("signal"), pod.journal.has("start", 2))


@pytest.mark.canary
def test_exec_probe_that_hangs_counts_as_failed(cluster, worker):
    """An exec probe that hangs counts as failed."""
    # A kubelet without its debugging handlers shows no settings.
    with contextlib.suppress(ApiError):
        gates = kubelet_config(cluster, worker).get("featureGates") or {}
        if not gates.get("ExecProbeTimeout", True):
            why = "the kubelet's feature gate ExecProbeTimeout is off"
            events.record("not-covered", "the timeout of exec probes", detail=why)
            return
    patch = with_probes(readinessProbe=probe("exec", 1) | {"timeoutSeconds": 3})
    pod = cluster.start_pod("checked.yaml", worker, patch)
    converge(cluster.status(pod).is_ready())

    pod.journal.switch("block-exec")

    converge(pod.journal.has("exec-begun"), cluster.status(pod).is_ready(False))


@pytest.mark.slow
@pytest.mark.canary
def test_readiness_is_probed_while_a_pod_stops(cluster, worker):
    """Readiness is still probed while a pod stops.

    That is how a server drains. 1.22.0 to 1.24.1 stop probing (kubernetes#110309).
    """
    lingering = ["serve", "-port=${port}", "-checks", "-linger=25s"]
    patch = with_probes(readinessProbe=probe("http", 1), args=lingering)
    pod = cluster.start_pod("checked.yaml", worker, patch)
    converge(cluster.status(pod).is_ready())

    pod.remove()
    converge(pod.journal.has("signal"))
    pod.journal.switch("fail-http")

    converge(pod.journal.lacks("exit"), pod.journal.has("http", detail="failed"))
