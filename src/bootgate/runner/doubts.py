"""What a failure or a reading proves, given what else this host was doing."""

import time
from collections import Counter
from typing import Literal

import pytest

from bootgate.cluster.model import Cluster
from bootgate.core import events, starvation
from bootgate.core.converge import Overdue, Starved, patience
from bootgate.core.errors import ClusterError, Explained, UsageError
from bootgate.inspection.behaviour import record
from bootgate.report.behaviour import Behaviour
from bootgate.runner.pace import Pace, never_quiet

# It decides; the test must run again; or the host left no way to tell.
Ruling = Literal["sure", "again", "undecided"]
_MOST_ATTEMPTS, _MOST_READINGS = 5, 3
# Load can leave a cluster unwell for a while. Before a repeat, it is seen to be well.
_BEFORE_SECONDS = 30
# What happened this shortly before a failure may be all of its cause.
_MOMENT_SECONDS = 3
# A test can be longer than any quiet gap, so failures that load does not account for add up.
_PROOF, _STRONG, _WEAK = 6, 3, 2
# What a look finds wrong with these is in the node's files or history, however busy the host is.
_FACTS = ("pull-settings", "features", "pause-image", "one-copy", "closed", "job-runs")
# Load ends a container only by failing its probes, time after time.
_SELDOM_BY_LOAD = ("pod-stays", "unit-stays")
# How long systemd gives a unit to start.
_UNIT_SECONDS = 90


class Doubts:
    def __init__(self) -> None:
        self._weights: Counter[str] = Counter()
        self._failures: Counter[str] = Counter()

    def weigh(
        self, what: str, error: BaseException, ran: starvation.Period, *, has_cause: bool = False
    ) -> Ruling:
        """`ran` ends with the failure. `has_cause` if diagnosis has seen why it cannot succeed."""
        self._failures[what] += 1
        attempt = self._failures[what]
        weight = _weight(error, ran, _BEFORE_SECONDS if attempt == 1 else 0)
        self._weights[what] += max(weight, _STRONG * has_cause)
        if self._weights[what] >= _PROOF:
            return "sure"
        hopeless = attempt > 1 and never_quiet()
        return "undecided" if hopeless or attempt >= _MOST_ATTEMPTS else "again"


def needs_to_be_alone(attempt: int, since: float) -> bool:
    """Whether a repeat would be doubted unless the other jobs paused. `since` the last began."""
    return attempt > 2 or not starvation.saturated_seconds(since - _BEFORE_SECONDS, foreign=True)


def read_behaviour(cluster: Cluster, pace: Pace) -> Behaviour:
    """A gate would take what load kept from being read for something that the image has lost."""
    for again in range(_MOST_READINGS):
        pace.sit_out_burst()
        began, behaviour = time.time(), _record(cluster)
        unread = [area.unread for areas in behaviour.values() for area in areas.values()]
        minds_jobs = any(unread) and again < _MOST_READINGS - 1
        if not starvation.saturated_seconds(began, foreign=not minds_jobs):
            return behaviour
        if any(unread):
            pace.await_quiet(foreign=False)
        elif again or starvation.lasting(foreign=True) > starvation.BURST_SECONDS:
            return behaviour
    raise Starved(f"what nodes and pods get could not be read: {max(unread)}")


def _record(cluster: Cluster) -> Behaviour:
    # What cannot be read is for the tests to fail at, and for the gate to compare.
    with patience(abort_if=None), events.span("step", "record what nodes and pods get"):
        return record.read(cluster)


def _weight(error: BaseException, ran: starvation.Period, before: float) -> int:
    if isinstance(error, Starved):
        return 0
    wanted = error.failure.wanted if isinstance(error, ClusterError) else None
    if isinstance(error, Explained | UsageError) or wanted in _FACTS:
        return _PROOF
    has_failed = wanted == "unit-runs" and not isinstance(error, Overdue)
    spells = starvation.spells(foreign=True)
    if has_failed and all(each.end - each.start < _UNIT_SECONDS for each in spells):
        return _PROOF
    if not (saturated := starvation.saturated_seconds(ran.start - before, ran.end)):
        return _PROOF
    lately = starvation.saturated_seconds(ran.end - _MOMENT_SECONDS, ran.end)
    if isinstance(error, Overdue) or not lately:
        return _STRONG
    # It compared what it had read, and missed no deadline; but what it read may have been a time.
    compared = (
        isinstance(error, AssertionError | pytest.fail.Exception) or wanted in _SELDOM_BY_LOAD
    )
    return _WEAK if compared and saturated < (ran.end - ran.start + before) * 2 / 3 else 0
