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


@dataclass
class Period:
    start: float
    end: float = math.inf

    def shared_with(self, start: float, end: float) -> float:
        return max(0, min(self.end, end) - max(self.start, start))


_readings: list[Reading] = []
_spells: list[Period] = []
_noted = threading.Condition()


def note(reading: Reading) -> None:
    with _noted:
        if reading.saturated:
            if not _spells or _spells[-1].end < reading.start:
                _spells.append(Period(reading.start))
            _spells[-1].end = reading.end + _AFTERMATH_SECONDS
        _readings.append(reading)
        _noted.notify_all()


def spells() -> list[Period]:
    """The periods of saturation so far, in order, each with its aftermath."""
    with _noted:
        return [Period(each.start, each.end) for each in _spells]


def saturated_seconds(start: float, end: float | None = None) -> float:
    """By default until now, for which it waits for the reading that is under way."""
    end = time.time() if end is None else end
    with _noted:
        if _readings and _readings[-1].end > time.time() - _LATEST_READING:
            _noted.wait_for(lambda: _readings[-1].end >= end, _LATEST_READING)
    return sum(each.shared_with(start, end) for each in spells())


def lost_seconds(start: float, end: float) -> float:
    """How much sooner work might have ended with the host to itself. Lighter load counts too."""
    return sum(r.lost * Period(r.start, r.end).shared_with(start, end) for r in list(_readings))


def lasting() -> float:
    """For how long the host has been saturated. 0 if it is quiet."""
    now = time.time()
    return next((now - each.start for each in spells()[-1:] if each.end > now), 0)


def in_burst() -> bool:
    """Whether new work had better wait. Where there is no end to it, the work must go on."""
    return 0 < lasting() < BURST_SECONDS and _readings[-1].saturated
