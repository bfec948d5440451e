"""Whatever the image switches on works."""

import pytest

from bootgate.testing import (
    all_that_is_enabled_can_run,
    converge,
    each,
    expect,
    features_have_started,
    no_unit_has_failed,
    scheduled,
)

pytestmark = pytest.mark.overlap
# systemd gives a unit 90 s to start, and the network 120 s.
BOOT_SECONDS = 150
RUNC = "io.containerd.runc.v2"
# containerd looks in its own PATH, to which it adds /opt/containerd/bin, and beside itself.
HAS_SHIM = r"""
own=$(tr '\0' '\n' <"/proc/$2/environ" | sed -n 's/^PATH=//p')
beside=$(dirname "$(readlink "/proc/$2/exe")")
shim=$(PATH=$own:/opt/containerd/bin:$beside:$IMAGE_PATH; command -v "$1") && [ -x "$shim" ]
"""


@pytest.mark.smoke
@pytest.mark.canary
def test_no_unit_of_the_image_has_failed(cluster):
    """The boot ends, and no unit has failed, was given up on, or keeps crashing.

    A unit that fails only because the node is a container is listed as not covered.
    """
    converge(no_unit_has_failed(*cluster.nodes), timeout=BOOT_SECONDS)


@pytest.mark.smoke
def test_all_that_the_image_enables_can_be_triggered(cluster):
    """No unit, timer, cron job or file of logrotate's is switched on and can never run.

    What a package has brought, and a condition that a machine may meet, are not held against it.
    """
    converge(all_that_is_enabled_can_run(*{cluster.worker, cluster.control_plane}))


@pytest.mark.smoke
@pytest.mark.canary("ctr")
def test_kubelet_and_runtime_start_all_their_features(cluster):
    """Neither runs on without a feature or a plugin that it could not start."""
    each(lambda node: expect(features_have_started(cluster, node)), cluster.nodes)


def test_every_runtime_handler_can_be_used(cluster, worker):
    """Each handler that uses runc's shim runs a pod; any other at least has its shim."""
    configured = worker.runtime.query("info")["config"]["containerd"]
    pods = [cluster.resident(worker)]
    for name, handler in configured["runtimes"].items():
        if name == configured["defaultRuntimeName"]:
            continue
        if handler["runtimeType"] == RUNC:
            pods.append(start_under(cluster, worker, name))
        else:
            # It may need hardware or a hypervisor that this node lacks.
            shim = handler.get("runtimePath") or handler["runtimeType"]
            if not shim.startswith("/"):
                shim = "-".join(["containerd-shim", *shim.split(".")[-2:]])
            found = worker.shell.run(HAS_SHIM, shim, str(worker.containerd.pid), check=False)
            assert found.ok, f"the runtime handler {name} lacks its shim, {shim}"

    converge(*(pod.answers() for pod in pods))


def start_under(cluster, node, handler):
    name, _ = cluster.kit.allocate("handler")
    about = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": name}}
    scheduled.apply(cluster.api, about | {"handler": handler})
    pod = cluster.prepare_pod("echo.yaml", node, {"spec": {"runtimeClassName": name}})
    pod.create()
    return pod
