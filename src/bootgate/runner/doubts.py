"""What a failure proves, given what else this host was doing."""

from collections import Counter
from collections.abc import Hashable
from typing import Literal

import pytest

from bootgate.core import starvation
from bootgate.core.converge import Overdue, Starved
from bootgate.core.errors import Explained, UsageError
from bootgate.runner import pace

# It decides; the test must run again; or the host left no way to tell.
Ruling = Literal["sure", "again", "undecided"]
_MOST_ATTEMPTS = 5
# Load can leave a cluster unwell for a while. Before a repeat, it is seen to be well.
_BEFORE_SECONDS = 30
# What happened this shortly before a failure may be all of its cause.
_MOMENT_SECONDS = 3
# A test can be longer than any quiet gap, so failures that load does not account for add up.
_PROOF, _STRONG, _WEAK = 6, 3, 2


class Doubts:
    def __init__(self) -> None:
        self._weights: Counter[Hashable] = Counter()

    def weigh(
        self,
        test: Hashable,
        error: BaseException,
        ran: starvation.Period,
        attempt: int,
        *,
        has_cause: bool = False,
    ) -> Ruling:
        """`ran` ends with the failure. `has_cause` if diagnosis has seen why it cannot succeed."""
        weight = _weight(error, ran, _BEFORE_SECONDS if attempt == 1 else 0)
        self._weights[test] += max(weight, _STRONG * has_cause)
        if self._weights[test] >= _PROOF:
            return "sure"
        hopeless = attempt > 1 and pace.never_quiet()
        return "undecided" if hopeless or attempt >= _MOST_ATTEMPTS else "again"


def _weight(error: BaseException, ran: starvation.Period, before: float) -> int:
    if isinstance(error, Starved):
        return 0
    if isinstance(error, Explained | UsageError):
        return _PROOF
    if not (saturated := starvation.saturated_seconds(ran.start - before, ran.end)):
        return _PROOF
    lately = starvation.saturated_seconds(ran.end - _MOMENT_SECONDS, ran.end)
    if isinstance(error, Overdue) or not lately:
        return _STRONG
    # It compared what it had read, and missed no deadline; but what it read may have been a time.
    compared = isinstance(error, AssertionError | pytest.fail.Exception)
    return _WEAK if compared and saturated < (ran.end - ran.start + before) * 2 / 3 else 0
