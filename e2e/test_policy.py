"""NetworkPolicy objects become packet rules: allowed, denied, and allowed again."""

import pytest
from steps import Guarded, kill_cni, kubelet_stopped, newcomer, other_than

from bootgate.testing import always, converge, expect

pytestmark = [pytest.mark.overlap, pytest.mark.needs("policy"), pytest.mark.each_family]
across = pytest.mark.needs("two-nodes")
places = pytest.mark.parametrize("place", ["same-node", pytest.param("across", marks=across)])


def echo_pod(cluster, node, **options):
    pod = cluster.start_pod("echo.yaml", node, **options)
    converge(pod.answers())
    return pod


def node_for(place, cluster, worker):
    return worker if place == "same-node" else other_than(cluster, worker)


@pytest.mark.smoke
@pytest.mark.canary
def test_policy_denies_and_allows_again(cluster, worker):
    """An ingress policy denies a client, which is allowed again once the policy is gone.

    By pod selector, for a client on another node if there is one.
    """
    server = echo_pod(cluster, worker)
    guarded = Guarded(cluster, server)

    # More than one datagram, since one may be lost anyway.
    converge(guarded.denies_the_stranger("udp"), hold=0.5)

    guarded.lift()
    converge(guarded.stranger.reaches(server, "udp"))


@pytest.mark.canary
def test_ingress_policy_holds_within_a_node(cluster, worker):
    """An ingress policy holds between pods on one node."""
    Guarded(cluster, echo_pod(cluster, worker), cluster.resident(worker)).lift()


@pytest.mark.canary
def test_ingress_policy_holds_through_a_service(cluster, worker):
    """An ingress policy holds for traffic that comes through a Service."""
    server = echo_pod(cluster, worker)
    service, stranger = cluster.expose(server), cluster.resident(other_than(cluster, worker))
    converge(stranger.reaches(service))

    guarded = Guarded(cluster, server, stranger)

    converge(stranger.is_denied(service, while_=guarded.friend.reaches(service)), hold=2)
    guarded.lift()
    converge(stranger.reaches(service))


@places
@pytest.mark.canary
def test_egress_policy_denies_and_allows_again(cluster, worker, place):
    """An egress policy denies traffic, which is allowed again once the policy is gone."""
    there = node_for(place, cluster, worker)
    allowed, other = newcomer(cluster, there), cluster.resident(there)
    client = echo_pod(cluster, worker)
    converge(allowed.answers(), client.reaches(allowed), client.reaches(other))

    policy = cluster.apply(
        "policies/egress-to-pods.yaml", client=client.selector, allowed=allowed.selector
    )
    # In this order: until the denial holds, an answer may be from before the policy.
    converge(
        client.is_denied(other, while_=allowed.reaches(other)), client.reaches(allowed), hold=2
    )

    cluster.delete(*policy)
    converge(client.reaches(other))


def test_policy_selects_namespaces(cluster, worker):
    """A policy tells clients apart by their namespace."""
    server, there = echo_pod(cluster, worker), other_than(cluster, worker)
    friend = echo_pod(cluster, there, namespace=cluster.new_namespace(server.selector))
    stranger = cluster.resident(there)
    converge(friend.reaches(server), stranger.reaches(server))

    policy = cluster.apply(
        "policies/ingress-from-namespaces.yaml", server=server.selector, allowed=server.selector
    )
    converge(stranger.is_denied(server, while_=friend.reaches(server)), hold=2)

    cluster.delete(*policy)
    converge(stranger.reaches(server))


@pytest.mark.canary
def test_policy_selects_ports_and_protocols(cluster, worker):
    """A policy tells traffic apart by port and protocol."""
    server, client = echo_pod(cluster, worker), cluster.resident(other_than(cluster, worker))
    others = client.reaches(server, second_port=True), client.reaches(server, "udp")
    converge(*others)

    policy = cluster.apply(
        "policies/ingress-to-port.yaml", server=server.selector, port=server.port
    )
    converge(
        client.is_denied(server, second_port=True, while_=client.reaches(server)),
        client.is_denied(server, "udp", while_=client.reaches(server)),
        hold=2,
    )

    cluster.delete(*policy)
    converge(*others)


@pytest.mark.canary
def test_label_change_takes_effect(cluster, worker):
    """A change of a pod's labels changes what a policy allows.

    The policy stays as it is, so only a controller that is alive can follow.
    """
    server, there = echo_pod(cluster, worker), other_than(cluster, worker)
    badge = {"may-reach": server.label}
    client, friend = (
        echo_pod(cluster, there),
        echo_pod(cluster, there, patch={"metadata": {"labels": badge}}),
    )
    converge(client.reaches(server))
    cluster.apply("policies/ingress-from-pods.yaml", server=server.selector, allowed=badge)
    denied = client.is_denied(server, while_=friend.reaches(server))
    converge(denied)

    client.set_labels(badge)
    converge(client.reaches(server), recovery="label changed")

    client.set_labels(dict.fromkeys(badge))
    converge(denied, hold=2)


@pytest.mark.disruptive
@pytest.mark.overlap("add-ons")
@pytest.mark.needs("agent")
def test_denial_survives_a_restart_of_the_enforcer(cluster, worker, together):
    """A denial holds while the policy controller restarts."""
    guarded = Guarded(cluster, echo_pod(cluster, worker))
    enforcer = cluster.cni.enforcer
    pod, container = cluster.pod_of(enforcer, worker), cluster.cni.container_of(enforcer)

    dead = together(lambda: kill_cni(cluster, worker))[enforcer]

    denied = always(guarded.denies_the_stranger())
    back = pod.is_running(container, other_than=dead.id)
    # Ready, so that the hold covers its first sync however slowly it starts.
    ready = cluster.status(pod).has_restarted(), cluster.status(pod).is_ready()
    converge(denied, back, *ready, timeout=120, hold=5)
    guarded.lift()


@pytest.mark.disruptive
@pytest.mark.overlap("kubelet")
def test_denial_survives_a_restart_of_the_kubelet(cluster, worker, together):
    """A denial holds while the kubelet restarts."""
    guarded = Guarded(cluster, echo_pod(cluster, worker))

    with kubelet_stopped(together, worker):
        expect(guarded.denies_the_stranger())

    expect(guarded.denies_the_stranger(), hold=5)
    guarded.lift()
