"""Saboteurs that work from this process, and so leave nothing on a node for diagnosis to read."""

import threading
from collections.abc import Callable
from contextlib import suppress

from bootgate.cluster.model import Cluster
from bootgate.core import scope
from bootgate.core.errors import BootgateError
from bootgate.kube.manifests import Object
from bootgate.workloads.kit import POD_LABEL


def repeat(step: Callable[[], object], every: float = 0.5) -> None:
    """Until the fault is undone. A step may fail: the suite takes nodes and the API away."""
    stop = threading.Event()

    def work() -> None:
        while not stop.is_set():
            with suppress(BootgateError):
                step()
            stop.wait(every)

    worker = scope.background(work)

    def end() -> None:
        stop.set()
        if isinstance(error := worker.exception(), Exception):
            raise error

    scope.defer(end)


def probe_pods(cluster: Cluster) -> list[Object]:
    """The suite's pods and the witnesses, as the API has them."""
    return cluster.api.items("Pod", labels=POD_LABEL)
