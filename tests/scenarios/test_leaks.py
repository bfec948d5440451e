"""What is said of the addresses that a node holds after a reboot."""

from types import SimpleNamespace

import pytest

from bootgate.cluster import leaks
from bootgate.core import converge, events
from bootgate.core.errors import ClusterError


def unreadable(*_):
    raise ClusterError("no such folder")


@pytest.mark.parametrize(
    ("leases", "details"),
    [
        (lambda *_: set(), []),
        (lambda *_: {"10.244.1.7"}, ["the address 10.244.1.7"]),
        (unreadable, ["no such folder"]),
    ],
)
def test_only_a_look_that_found_nothing_gives_no_warning(leases, details):
    cluster = SimpleNamespace(api=None, cni=SimpleNamespace(leases=leases))
    shell = SimpleNamespace(run=lambda _: SimpleNamespace(stdout=""))
    node = SimpleNamespace(name="worker", shell=shell, runtime=SimpleNamespace(sandboxes=list))
    earlier = len(events.logged())

    with converge.patience(scale=0.001):
        leaks.report(cluster, node, "reboot", set())

    assert [e.detail for e in events.logged()[earlier:] if e.kind == "warning"] == details
