"""What this process's tests have measured, for its report."""

import functools
import operator
import time

from bootgate.report.costs import Costs

_recorded: list[tuple[float, Costs]] = []


def record(costs: Costs) -> None:
    _recorded.append((time.time(), costs))


def since(began: float) -> Costs:
    """Of a test that ran again, the last attempt counts."""
    return functools.reduce(operator.or_, (each for at, each in _recorded if at >= began), Costs())
