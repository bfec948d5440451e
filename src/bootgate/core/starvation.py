"""How much of the recent past other work on this host took from the cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Each gives the seconds lost since a moment of the monotonic clock.
_meters: list[Callable[[float], float]] = []


@contextmanager
def measured(meter: Callable[[float], float]) -> Iterator[None]:
    _meters.append(meter)
    try:
        yield
    finally:
        _meters.remove(meter)


def lost_since(moment: float) -> float:
    """By the newest cluster, which is the one being waited for. 0 where it cannot be told."""
    return _meters[-1](moment) if _meters else 0
