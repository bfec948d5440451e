"""Cluster DNS gives real answers."""

import pytest

from bootgate.converge import converge

pytestmark = pytest.mark.overlap


@pytest.mark.smoke
def test_dns_finds_a_new_service(cluster, worker, control_plane):
    """A Service made just now gets a name, and the address behind the name works."""
    client, service = cluster.resident(worker), cluster.expose(cluster.resident(control_plane))

    converge(client.resolves(service.dns_name, service.address), client.reaches(service))
