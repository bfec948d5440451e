"""A node is not open to strangers."""

import pytest

from bootgate.testing import (
    converge,
    each,
    expect,
    keys_are_the_nodes_own,
    kubelet_wants_rights,
    runtime_and_etcd_want_credentials,
)

pytestmark = [pytest.mark.overlap, pytest.mark.smoke]


@pytest.mark.canary
def test_kubelet_obeys_no_stranger(cluster):
    """It refuses a client with no credentials, and a pod whose service account has no rights."""
    converge(*each(lambda node: kubelet_wants_rights(cluster, node), cluster.nodes))


@pytest.mark.canary
def test_runtime_and_etcd_refuse_an_ordinary_user(cluster):
    """A user of the node who is not root gets into neither containerd nor etcd."""
    converge(*(runtime_and_etcd_want_credentials(cluster, node) for node in cluster.nodes))


def test_no_private_key_is_baked_into_the_image(cluster):
    """Each node has its own SSH host keys, and the cluster made its own Kubernetes keys."""
    expect(keys_are_the_nodes_own(cluster))
