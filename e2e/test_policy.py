"""NetworkPolicy objects become packet rules."""

import pytest

from bootgate.converge import converge

pytestmark = [pytest.mark.overlap, pytest.mark.needs("policy")]


@pytest.mark.smoke
def test_policy_denies_and_allows_again(cluster, worker, control_plane):
    """Allowed, denied while another client still gets through, and allowed again."""
    server = cluster.start_pod("echo.yaml", worker)
    friend, stranger = cluster.resident(worker), cluster.resident(control_plane)
    converge(server.answers(), friend.reaches(server), stranger.reaches(server))

    policy = cluster.apply(
        "policies/ingress-from-pods.yaml", server=server.selector, allowed=friend.selector
    )
    converge(stranger.is_denied(server, while_=friend.reaches(server)), hold=2)

    cluster.delete(*policy)
    converge(stranger.reaches(server))
