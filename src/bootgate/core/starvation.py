"""When this host was saturated by anything but the cluster under test. Times are the epoch's."""

import math
import threading
import time
from dataclasses import dataclass

# Other work runs in bursts of up to this length. It is worth waiting for the end of one.
BURST_SECONDS = 45
# After a burst, the cluster still has a backlog to work off.
_AFTERMATH_SECONDS = 4
# How late a reading may come. After that, nobody is taking any.
_LATEST_READING = 6


@dataclass(frozen=True)
class Reading:
    start: float
    end: float
    # The share of that time which other work took from the cluster.
    lost: float
    saturated: bool
    # It would not have been without the run's other jobs.
    by_jobs: bool = False


@dataclass
class Period:
    start: float
    end: float = math.inf

    def shared_with(self, start: float, end: float) -> float:
        return max(0, min(self.end, end) - max(self.start, start))


_readings: list[Reading] = []
_spells: list[Period] = []
# Those that the run's other jobs do not account for. Only these are worth waiting out.
_foreign_spells: list[Period] = []
_noted = threading.Condition()


def note(reading: Reading) -> None:
    with _noted:
        if reading.saturated:
            for periods in [_spells] if reading.by_jobs else [_spells, _foreign_spells]:
                if not periods or periods[-1].end < reading.start:
                    periods.append(Period(reading.start))
                periods[-1].end = reading.end + _AFTERMATH_SECONDS
        _readings.append(reading)
        _noted.notify_all()


def spells(*, foreign: bool = False) -> list[Period]:
    """The periods of saturation so far, in order, each with its aftermath."""
    with _noted:
        return [Period(each.start, each.end) for each in (_foreign_spells if foreign else _spells)]


def saturated_seconds(start: float, end: float | None = None, *, foreign: bool = False) -> float:
    """By default until now, for which it waits for the reading that is under way."""
    end = time.time() if end is None else end
    with _noted:
        if _readings and _readings[-1].end > time.time() - _LATEST_READING:
            _noted.wait_for(lambda: _readings[-1].end >= end, _LATEST_READING)
    return sum(each.shared_with(start, end) for each in spells(foreign=foreign))


def lost_seconds(start: float, end: float) -> float:
    """How much sooner work might have ended with the host to itself. Lighter load counts too."""
    return sum(r.lost * Period(r.start, r.end).shared_with(start, end) for r in list(_readings))


def lasting(*, foreign: bool = False) -> float:
    """For how long the host has been saturated. 0 if it is quiet."""
    now = time.time()
    return next((now - each.start for each in spells(foreign=foreign)[-1:] if each.end > now), 0)


def in_burst() -> bool:
    """Whether new work had better wait. Where there is no end to it, the work must go on."""
    is_young = 0 < lasting(foreign=True) < BURST_SECONDS
    return is_young and _readings[-1].saturated and not _readings[-1].by_jobs
