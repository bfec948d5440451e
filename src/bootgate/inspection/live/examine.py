"""One examination of a live cluster."""

from bootgate.cluster.canary.model import CanaryCluster
from bootgate.cluster.model import Cluster
from bootgate.core.converge import Condition, Seen
from bootgate.inspection import diagnose
from bootgate.inspection.bundle import Bundle
from bootgate.inspection.bundle.collect import Collection
from bootgate.inspection.canary import evidence
from bootgate.inspection.rule import LAYERS
from bootgate.report.finding import Finding

# With one of these broken, a new pod would only be waited for in vain.
_BEFORE_PODS = LAYERS[: LAYERS.index("routes")]


def examine(
    cluster: Cluster,
    failure: str = "",
    *,
    settling: bool = False,
    probe: bool = True,
    quick: bool = False,
    owner: str | None = None,
) -> Bundle:
    if isinstance(cluster, CanaryCluster):
        return evidence.examine(cluster, failure)
    collection = Collection(cluster, owner)
    collection.look(quick=quick)
    if probe:
        found = diagnose(collection.bundle(settling=True))
        if not any(each.ends_the_wait and each.layer in _BEFORE_PODS for each in found):
            collection.probe()
    return collection.bundle(failure, settling=settling)


def has_no_lasting_fault(cluster: Cluster) -> Condition:
    """Diagnosis finds nothing that waiting would not fix. A finding must be made twice."""

    def causes() -> dict[tuple[str, str | None], Finding]:
        found = diagnose(examine(cluster, settling=True, probe=False))
        return {(each.id, each.node): each for each in found if not each.consequence_of}

    def look() -> Seen:
        first = causes()
        agreed = [cause for place, cause in causes().items() if place in first] if first else []
        return Seen(not agreed, "; ".join(map(str, agreed)) or "no finding")

    return Condition(f"diagnosis finds no lasting fault in {cluster}", look)
