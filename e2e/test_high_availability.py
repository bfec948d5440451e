"""Several control planes behind a load balancer."""

import secrets

import pytest

from bootgate.testing import (
    API_PORT,
    ApiPod,
    Condition,
    Seen,
    access,
    converge,
    defer,
    each,
    expect,
    families,
    faults,
)

pytestmark = pytest.mark.needs("ha")


def authority_of(cluster):
    return cluster.control_plane.shell.read("/etc/kubernetes/pki/ca.crt")


def server_of(node):
    return families.with_port(node.address, API_PORT)


def cannot_connect(node, address):
    def look():
        error = node.agent.call("echo", 1, address=address, protocol="tcp").get("error", "")
        return Seen(error.startswith("dial tcp"), error)

    return Condition(f"{node} cannot connect to {address}", look)


@pytest.mark.overlap
def test_load_balancer_answers_nodes_and_pods(cluster):
    """The control plane's load balancer answers nodes and pods."""
    front, authority = access.endpoint(cluster.control_plane), authority_of(cluster)
    assert front not in map(server_of, cluster.control_planes), "nothing is in front of them"
    clients = [*cluster.nodes, *each(cluster.resident, cluster.nodes)]

    converge(*(client.reaches_api(front, authority) for client in clients))


@pytest.mark.overlap
def test_api_service_leads_to_every_control_plane(cluster):
    """The kubernetes Service has every control plane as an endpoint."""

    def look():
        listed = cluster.api.get("EndpointSlice", "kubernetes", "default")["endpoints"] or []
        found = sorted(address for each in listed for address in each["addresses"])
        return Seen(found == sorted(node.address for node in cluster.control_planes), str(found))

    converge(Condition("the Service `kubernetes` lists every control plane", look))


@pytest.mark.disruptive
def test_blocked_port_between_two_control_planes_is_caught(cluster):
    """The check of the API endpoints notices a blocked port between two control planes.

    Every node is still Ready, and only asking each endpoint tells (kube-aws#494).
    """
    first, second = cluster.control_planes[:2]
    authority, closed = authority_of(cluster), server_of(second)
    ways = {
        (client, server): client.reaches_api(server_of(server), authority)
        for client in cluster.nodes
        for server in cluster.control_planes
    }
    converge(*ways.values())

    proof = cannot_connect(first, closed)
    with faults.block(first, "tcp", API_PORT, to=second.address, proof=proof):
        blocked = ways.pop((first, second))
        assert not blocked.observe().ok, f"despite the block, {blocked.wants}"
        converge(*ways.values(), *cluster.health())

    converge(blocked)


@pytest.mark.slow
@pytest.mark.disruptive
@pytest.mark.needs("worker", "etcd-quorum")
@pytest.mark.parametrize("number", [1, 2, 3])
def test_write_succeeds_with_a_control_plane_down(cluster, worker, number):
    """The API accepts a write while one control plane is down.

    Through the load balancer. The pod that it asks for runs, and the absent one catches up.
    """
    for node in cluster.control_planes[number - 1 :: 3]:
        front = cluster.access.front(node, worker)
        converge(front.is_ready(), *cluster.health(), timeout=120)
        pod = ApiPod(front, worker, "echo.yaml", None, {"reply": secrets.token_hex(4)}, None)
        defer(pod.remove)

        with faults.take_down(cluster, node):
            converge(cannot_connect(worker, server_of(node)))
            written = Condition("a pod is stored", lambda pod=pod: Seen(not pod.create(), "it is"))
            converge(written, recovery=f"write with control plane {number} down")
            # The scheduler's lease may have been with that one, and it lasts 15 s.
            converge(pod.answers(), timeout=120)
            expect(cannot_connect(worker, server_of(node)))

        own = cluster.access.api(node)
        converge(own.is_ready(), *cluster.health(), timeout=300)
        assert own.get("Pod", pod.name, pod.namespace)["spec"]["nodeName"] == worker.name
