"""A run's record of behaviour, taken when the network is up and before a test has touched it."""

from bootgate.cluster.model import Cluster
from bootgate.core import converge, events
from bootgate.core.errors import HostError
from bootgate.inspection.behaviour import record
from bootgate.report.behaviour import Behaviour
from bootgate.runner import host_faults


def take(cluster: Cluster) -> Behaviour:
    # What cannot be read is for the tests to fail at, and for the gate to compare.
    with converge.patience(abort_if=None), events.span("step", "record what nodes and pods get"):
        behaviour = record.read(cluster)
    unread = [area.unread for areas in behaviour.values() for area in areas.values()]
    if any(unread) and host_faults.was_starved():
        # A gate would take it for something that the image has lost.
        raise HostError(f"this host was overloaded: {max(unread)}")
    return behaviour
