"""Traffic that enters the cluster at a node's port, and traffic that leaves it."""

import itertools

import pytest
from steps import other_than

from bootgate.testing import NodePort, converge, each, outside

pytestmark = pytest.mark.overlap


def reach(clients, targets):
    def one(client):
        for target, protocol in itertools.product(targets, ("tcp", "udp")):
            converge(client.reaches(target, protocol), timeout=30)

    each(one, clients)


@pytest.mark.smoke
@pytest.mark.each_family
@pytest.mark.canary("disposable")
def test_node_port_answers_on_every_node(cluster, worker):
    """Each node's NodePort leads to the pod, from every node and from a pod, over TCP and UDP."""
    service = cluster.expose(cluster.resident(worker), node_port=True)
    client = cluster.resident(other_than(cluster, worker))
    converge(*(node.reaches(service) for node in cluster.nodes))

    reach([*cluster.nodes, client], [service.on(node) for node in cluster.nodes])


@pytest.mark.needs("outside")
@pytest.mark.each_family
def test_node_port_answers_a_client_outside(cluster, worker, ip_family):
    """A machine outside reaches each NodePort, and with the Local policy is seen as itself."""
    client, pod = outside.machine(cluster), cluster.resident(worker)
    anywhere, local = (cluster.expose(pod, node_port=True) for _ in range(2))
    policy = {"spec": {"externalTrafficPolicy": "Local"}}
    cluster.api.patch("Service", local.name, policy, pod.namespace)
    converge(*(node.reaches(anywhere) for node in cluster.nodes))

    reach([client], [anywhere.on(node) for node in cluster.nodes])
    converge(client.is_seen_by(local.on(worker), client.address_in(ip_family)))


@pytest.mark.needs("host-port")
@pytest.mark.each_family
def test_host_port_leads_to_its_pod(cluster):
    """A hostPort answers its own node and another, over TCP and UDP."""

    def publish(node):
        port = cluster.kit.allocate("port")[1]
        both = [
            {"containerPort": "${port}", "hostPort": port, "protocol": protocol}
            for protocol in ("TCP", "UDP")
        ]
        patch = {"spec": {"containers": [{"name": "echo", "ports": both}]}}
        pod = cluster.start_pod("echo.yaml", node, patch)
        converge(pod.is_up())

        reach({node, other_than(cluster, node)}, [NodePort(node, port, pod)])

    each(publish, cluster.nodes)


@pytest.mark.needs("outside", "masquerade")
def test_pod_reaches_a_server_outside(cluster):
    """A pod's traffic leaves under its node's address, and full packets get through both ways."""
    server, pods = outside.machine(cluster), each(cluster.resident, cluster.nodes)

    reach(pods, [server])

    for pod in pods:
        converge(pod.is_seen_by(server, pod.node.address), pod.reaches(server, size=500_000))
