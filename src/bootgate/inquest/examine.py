"""One whole examination of a live cluster."""

from bootgate.cluster.model import Cluster
from bootgate.evidence.bundle import Bundle
from bootgate.evidence.collect import Collection


def examine(cluster: Cluster, failure: str = "", *, settling: bool = False) -> Bundle:
    collection = Collection(cluster)
    collection.look()
    if not settling:
        collection.probe()
    return collection.bundle(failure, settling=settling)
