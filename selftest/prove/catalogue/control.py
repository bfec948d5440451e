"""No fault at all: what turns the suite red must be the faults, and not the way they are tried."""

from bootgate.cluster.model import Cluster
from bootgate.core.converge import Condition
from selftest.prove.model import fault
from selftest.prove.sabotage import signs


@fault("control")
def healthy(cluster: Cluster) -> Condition:
    """Nothing is broken; the smoke suite must pass, with no finding."""
    here, there = signs.witnesses(cluster)
    return here.reaches(there)
