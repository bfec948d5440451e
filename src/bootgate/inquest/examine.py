"""One examination of a live cluster."""

from bootgate.cluster.model import Cluster
from bootgate.converge import Condition, Seen
from bootgate.diagnosis import diagnose
from bootgate.diagnosis.catalog import LAYERS
from bootgate.evidence.bundle import Bundle
from bootgate.evidence.collect import Collection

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
    collection = Collection(cluster, owner)
    collection.look(quick=quick)
    if probe:
        found = diagnose(collection.bundle(settling=True))
        if not any(each.ends_the_wait and each.layer in _BEFORE_PODS for each in found):
            collection.probe()
    return collection.bundle(failure, settling=settling)


def has_no_lasting_fault(cluster: Cluster) -> Condition:
    """Diagnosis finds nothing that waiting would not mend."""

    def look() -> Seen:
        found = diagnose(examine(cluster, settling=True, probe=False))
        return Seen(not found, str(found[0]) if found else "no finding")

    return Condition(f"diagnosis finds no lasting fault in {cluster}", look)
