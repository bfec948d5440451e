"""What a node's own kernel can do, and what it has logged."""

import pytest

from bootgate.testing import expect, kernel

pytestmark = pytest.mark.needs("own-kernel")


@pytest.mark.smoke
@pytest.mark.overlap
@pytest.mark.canary
def test_kernel_features_are_recorded(cluster, worker):
    """BPF, io_uring and the cgroup controllers are tried, for the gate to compare.

    None of these trials loads a module.
    """
    tried = kernel.record_abilities(cluster, worker, loading_modules=False)

    assert tried["cgroup.memory"] != "lacking", "pods' memory cannot be limited"


@pytest.mark.disruptive
@pytest.mark.canary("disposable")
def test_kernel_modules_are_recorded(cluster, worker):
    """Netfilter matches, link types, qdiscs and file systems are tried, for the gate to compare.

    The trials run in a network namespace of their own. The modules that they load stay loaded.
    """
    kernel.record_abilities(cluster, worker, loading_modules=True)

    expect(kernel.has_not_crashed(cluster, worker))


@pytest.mark.standing
@pytest.mark.overlap
@pytest.mark.canary
def test_kernel_has_logged_no_oops(cluster):
    """No kernel has logged an oops or a BUG. The node check looks for one after each test too.

    The gate compares its warnings. Stalls, which a busy host also causes, only give a warning.
    """
    expect(*(kernel.has_not_crashed(cluster, node) for node in cluster.nodes))
