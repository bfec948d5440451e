"""A run's record of behaviour, taken when the network is up and before a test has touched it."""

from bootgate.cluster.model import Cluster
from bootgate.core import converge, events
from bootgate.inspection.behaviour import record
from bootgate.report.behaviour import Behaviour


def take(cluster: Cluster) -> Behaviour:
    # What cannot be read is for the tests to fail at, and for the gate to compare.
    with converge.patience(abort_if=None), events.span("step", "record what nodes and pods get"):
        return record.read(cluster)
