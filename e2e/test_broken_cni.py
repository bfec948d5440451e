"""A network that goes away again must take nothing else with it."""

import pytest
from pod_kinds import both
from steps import keeps_running, restart

from bootgate.testing import converge, expect, faults

pytestmark = [pytest.mark.disruptive, pytest.mark.needs("cni-config")]
unconfigured, broken = pytest.mark.overlap("CNI removed"), pytest.mark.overlap("CNI broken")


def lose_network(together, node):
    """And restart the kubelet, so that it meets its running pods with the network unready."""
    fault = together(lambda: faults.remove_cni_config(node))
    together(lambda: restart(node.kubelet, node))
    return fault


def break_network(together, node):
    return together(lambda: faults.break_cni(node))


either = pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lose_network, marks=unconfigured, id="removed"),
        pytest.param(break_network, marks=broken, id="broken"),
    ],
)


@either
def test_host_network_pod_is_edited_and_removed_with_no_working_cni(worker, together, damage):
    """A hostNetwork pod can be edited and removed while the CNI is broken.

    Its old sandbox once could not be torn down (kubernetes#43397).
    """
    edited, removed = (worker.static_pods.drop("echo-host.yaml") for _ in range(2))
    converge(edited.answers(), removed.answers(), edited.is_running(), removed.is_running())
    old = edited.sandbox()

    fault = damage(together, worker)
    edited.edit({"spec": {"dnsPolicy": "ClusterFirstWithHostNet"}}, how="sed")
    removed.remove()

    converge(
        edited.has_one_live_sandbox(uid_other_than=old.uid), edited.answers(), removed.is_gone()
    )
    together(fault.undo)


@both
@unconfigured
def test_kubelet_restart_rejects_nothing_when_the_network_is_unready(
    cluster, worker, together, start
):
    """A kubelet that restarts while the network is not ready rejects no pod.

    The first fix for a missing network did (kubernetes#35409).
    """
    pod = start(cluster, worker, "echo.yaml")
    converge(cluster.status(pod).has_phase("Running"))
    undisturbed = keeps_running(pod), cluster.status(pod).has_phase("Running")

    fault = lose_network(together, worker)
    expect(*undisturbed, hold=8)
    together(fault.undo)

    converge(cluster.status(pod).is_ready())
    expect(*undisturbed)


@broken
def test_pods_that_met_a_broken_cni_start_or_go_once_it_is_mended(cluster, worker, together):
    """Pods that a broken CNI kept from starting or stopping do so once it is fixed."""
    fault = break_network(together, worker)
    wanted, unwanted = (cluster.start_pod("echo.yaml", worker) for _ in range(2))
    converge(
        *(cluster.status(pod).has_warning("FailedCreatePodSandBox") for pod in (wanted, unwanted))
    )

    unwanted.remove()
    together(fault.undo)

    converge(
        wanted.answers(), cluster.status(unwanted).is_absent(), unwanted.is_gone(), timeout=120
    )
