"""All that your own tests need to import. The other modules may change between releases."""

from bootgate import faults
from bootgate.cluster.model import Cluster
from bootgate.converge import Condition, Impossible, Seen, always, converge, expect
from bootgate.errors import ClusterError
from bootgate.node.host import Node
from bootgate.plugin.waves import Together
from bootgate.probes.pod import ProbePod
from bootgate.scope import defer, each

__all__ = [
    "Cluster",
    "ClusterError",
    "Condition",
    "Impossible",
    "Node",
    "ProbePod",
    "Seen",
    "Together",
    "always",
    "converge",
    "defer",
    "each",
    "expect",
    "faults",
]
