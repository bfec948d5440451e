"""A device plugin, as those for GPUs and network cards are."""

import pytest
from steps import kubelet_stopped

from bootgate.testing import (
    Ability,
    Condition,
    Lacks,
    Seen,
    converge,
    defer,
    expect,
    require_offered,
    views,
)

RESOURCE, SOCKET = "bootgate.invalid/device", "bootgate.sock"
REGISTERS = Ability("device-plugin", "give a pod a plugin's device", ("Kubernetes", "containerd"))
SURVIVES = Ability(
    "device-plugin-restart", "keep a pod's device when the kubelet restarts", ("Kubernetes",)
)
ONE_DEVICE = {"resources": {"requests": {"cpu": "5m"}, "limits": {RESOURCE: 1}}}
ZERO = "1:5"


@pytest.mark.slow
@pytest.mark.disruptive
@pytest.mark.overlap("kubelet")
def test_device_plugin_registers_and_survives_a_new_kubelet(cluster, worker, together):
    """A pod gets a plugin's device. A new kubelet takes the plugin back, and gives none twice.

    Some releases end such a pod when they restart (kubernetes#118559), so that is recorded.
    """
    defer(lambda: worker.shell.run('rm -f "$1"', f"/var/lib/kubelet/device-plugins/{SOCKET}"))
    plugin = cluster.start_pod(
        "workloads/device-plugin.yaml", worker, resource=RESOURCE, socket=SOCKET
    )

    def look():
        offered = cluster.api.get("Node", worker.name)["status"]["allocatable"].get(RESOURCE)
        return Seen(offered == "2", f"{offered or 'none'}")

    offers = Condition(f"{worker} offers both of the plugin's devices", look, worker.about())
    converge(plugin.is_up(), plugin.journal.has("watched"), offers)
    patch = {"spec": {"containers": [{"name": "echo", **ONE_DEVICE}]}}
    holder = cluster.start_pod("echo.yaml", worker, patch)
    converge(holder.is_up())
    held = dict(each.split("=", 1) for each in holder.inside()["environment"]).get("DEVICE")
    assert held, f"{holder} lacks the variable that the plugin gave it"
    REGISTERS.attempt(worker, lambda: expect(holder.container().can("open", "/dev/given")))

    with kubelet_stopped(together, worker):
        watches = len(plugin.journal.entries("watched"))

    converge(plugin.journal.has("watched", watches + 1), offers)
    questions = "env DEVICE", "device /dev/given"
    spec = {"containers": [views.asking(*questions) | ONE_DEVICE]}
    newcomer = views.take(cluster.api, worker, spec)["view"]
    why = newcomer.against({questions[1]: ZERO})
    require_offered(worker, "the new kubelet advertises a plugin's device", why)

    def has_survived():
        status = cluster.status(holder).get()["status"]
        if status["phase"] != "Running" or holder.journal.entries("signal"):
            raise Lacks(status.get("message") or "the new kubelet stopped the pod's container")
        assert newcomer.answers[questions[0]] != held, f"two pods have the device {held}"

    SURVIVES.attempt(worker, has_survived)
