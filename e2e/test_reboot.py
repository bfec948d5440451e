"""After a reboot or a power cut, everything converges again with no help."""

from dataclasses import replace

import pytest
from apps import next_sync
from steps import Guarded, api_has_its_address, guards_static_pods, other_than

from bootgate.testing import (
    Condition,
    Impossible,
    converge,
    each,
    faults,
    features_have_started,
    leaks,
    no_unit_has_failed,
)

pytestmark = [pytest.mark.disruptive, pytest.mark.last]
# Containers that start before what they need go into a back-off, which doubles each time.
RECOVERY_SECONDS = 300
NEEDS = {"worker": ["worker"], "control-plane": [], "all": ["two-nodes"]}


def outages(*on_the_first):
    """`on_the_first` are marks for the one outage that is in the default suite."""
    cases = [
        pytest.param(
            which,
            how,
            marks=[
                pytest.mark.needs(feature, *needs),
                pytest.mark.overlap(f"{how} of {which}"),
                *(on_the_first if (which, how) == ("worker", "clean") else [pytest.mark.slow]),
            ],
        )
        for which, needs in NEEDS.items()
        for how, feature in (("clean", "reboot"), ("power-cut", "power-cut"))
    ]
    return pytest.mark.parametrize(("which", "how"), cases)


every_outage = outages()


def chosen(cluster, which):
    one = {"worker": cluster.worker, "control-plane": cluster.control_plane}
    return [one[which]] if which in one else cluster.nodes


def starts_its_kubelet(node):
    running, booted = node.kubelet.is_running(), no_unit_has_failed(node)

    def look():
        if not (seen := running.look()).ok:
            try:
                booted.look()
            except Impossible as error:
                # With the kubelet among them, no waiver for another unit covers this.
                error.failure = replace(error.failure, units=(*error.failure.units, "kubelet"))
                raise
        return seen

    return Condition(running.wants, look, running.about)


def outage(cluster, together, which, how):
    """Gives the sandboxes that it killed, by node."""

    def strike():
        live = {node: leaks.live_sandboxes(node) for node in chosen(cluster, which)}
        faults.reboot(cluster, list(live), how)
        converge(*map(starts_its_kubelet, live), timeout=RECOVERY_SECONDS)
        return live

    return together(strike)


def name_of(which, how):
    return f"{'reboot' if how == 'clean' else 'power cut'} of {which}"


@every_outage
@pytest.mark.canary("disposable")
def test_pods_services_and_dns_work_after_a_reboot(cluster, together, which, how):
    """Pods, Services and DNS work again after a reboot or a power cut, with no help."""
    pods = each(cluster.resident, cluster.nodes)
    server = cluster.resident(chosen(cluster, which)[-1])
    service = cluster.expose(server)
    working = [
        *(client.reaches(other) for client in pods for other in pods),
        *(client.reaches(service) for client in pods),
        *(client.resolves(service.dns_name, service.address) for client in pods),
    ]
    converge(*working)

    outage(cluster, together, which, how)

    converge(*working, timeout=RECOVERY_SECONDS, recovery=name_of(which, how))
    converge(*cluster.health(), timeout=RECOVERY_SECONDS)
    # What is asked for only now needs every controller, and the CNI's credentials.
    new = cluster.start_pod("echo.yaml", server.node)
    newer = cluster.expose(new)
    converge(new.answers(), pods[0].reaches(newer), timeout=RECOVERY_SECONDS)
    together.wait()


@every_outage
@pytest.mark.policy
def test_static_pod_is_reachable_and_under_policy_after_a_reboot(cluster, together, which, how):
    """After a reboot, a static pod is reachable and subject to policy.

    It starts before the CNI's own pods do, and nobody kills it (kubernetes#14992).
    """
    pod = chosen(cluster, which)[-1].static_pods.drop("echo.yaml")
    converge(pod.answers(), api_has_its_address(cluster, pod), timeout=next_sync(cluster, pod.node))
    guarded = Guarded(cluster, pod) if guards_static_pods(cluster) else None
    client = guarded.friend if guarded else cluster.resident(other_than(cluster, pod.node))
    old = pod.running()[0]

    outage(cluster, together, which, how)

    back = pod.is_running(other_than=old.id), pod.has_one_live_sandbox(), client.reaches(pod)
    converge(*back, api_has_its_address(cluster, pod), timeout=RECOVERY_SECONDS)
    if guarded:
        converge(guarded.denies_the_stranger(), timeout=RECOVERY_SECONDS, hold=2)
        guarded.lift()
    together.wait()


@every_outage
def test_no_pod_or_address_is_doubled_after_a_reboot(cluster, together, which, how):
    """After a reboot, no pod has two live sandboxes and no address is in two pods.

    What has only leaked is reported as a warning, since healthy clusters leak too.
    """
    nodes = chosen(cluster, which)
    pods = each(cluster.resident, nodes)

    killed = outage(cluster, together, which, how)

    converge(*(pod.answers() for pod in pods), *cluster.health(), timeout=RECOVERY_SECONDS)
    converge(*(leaks.nothing_is_doubled(node) for node in nodes))
    after = name_of(which, how)
    together(lambda: each(lambda n: leaks.report(cluster, n, after, killed[n]), nodes))


@outages(pytest.mark.smoke)
@pytest.mark.canary("disposable")
def test_nothing_has_failed_after_a_reboot(cluster, together, which, how):
    """The image's units and features, and a pod, start at the second boot too."""
    nodes = chosen(cluster, which)
    pods = each(cluster.resident, nodes)

    outage(cluster, together, which, how)

    # For a while the API still has the status of before, so only a pod shows that the node is back.
    converge(*(pod.answers() for pod in pods), *cluster.health(), timeout=RECOVERY_SECONDS)
    converge(*(features_have_started(cluster, node) for node in nodes))
    # Last, so that a waiver for one unit hides nothing else.
    converge(no_unit_has_failed(*nodes), timeout=RECOVERY_SECONDS)
    together.wait()
