"""Tell the load that others put on this host from the cluster's own, which may be the image's."""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from bootgate.cluster import record as records
from bootgate.cluster.record import Record
from bootgate.core import starvation
from bootgate.core.errors import BootgateError
from bootgate.machines import containers
from bootgate.machines.engine import Engine, cgroups

_SAMPLE_SECONDS = 2
# How often the nodes are looked for: while some are missing, and then for late ones.
_SEARCH_SECONDS = 6, 60
_TICKS = os.sysconf("SC_CLK_TCK")


class Sample(NamedTuple):
    """Counters, in seconds."""

    at: float
    # Of the cores that we may use, taken together; and the part of it in which they worked.
    capacity: float
    busy: float
    # By node, and for this process with its children.
    own: dict[str, float]
    # In which some task waited for a core; None if the kernel does not say.
    queued: float | None
    # In which every task waited for memory or a disk.
    stalled: float


def lost_between(before: Sample, after: Sample) -> float:
    seconds, capacity = after.at - before.at, after.capacity - before.capacity
    own = sum(max(0, used - before.own.get(name, 0)) for name, used in after.own.items())
    foreign = seconds * max(0, after.busy - before.busy - own) / capacity if capacity > 0 else 0
    if after.queued is not None and before.queued is not None:
        # Work that kept nobody waiting cost nothing.
        foreign = min(foreign, after.queued - before.queued)
    return min(seconds, max(foreign, after.stalled - before.stalled))


@contextmanager
def watched(record: Record, engine: Engine | None) -> Iterator[None]:
    meter = _Meter(record, engine)
    thread = threading.Thread(target=meter.run, daemon=True)
    thread.start()
    try:
        with starvation.measured(meter.lost_since):
            yield
    finally:
        meter.done.set()
        thread.join(_SAMPLE_SECONDS)


class _Meter:
    def __init__(self, record: Record, engine: Engine | None) -> None:
        self._record, self._engine = record, engine
        self.done = threading.Event()
        # From, to, and what was lost in between.
        self._losses: list[tuple[float, float, float]] = []
        self._cgroups: list[Path] = []
        self._searched = -float("inf")

    def lost_since(self, moment: float) -> float:
        return sum(
            lost * min(1, (end - moment) / (end - start))
            for start, end, lost in list(self._losses)
            if end > moment
        )

    def run(self) -> None:
        before = None
        while not self.done.wait(_SAMPLE_SECONDS):
            with suppress(OSError, BootgateError):
                # Nodes that are not this host's processes cannot be told from other work.
                after = _sample(nodes) if (nodes := self._nodes()) else None
                if before and after:
                    self._losses.append((before.at, after.at, lost_between(before, after)))
                before = after

    def _nodes(self) -> dict[str, float]:
        """The processor time of each."""
        pause = _SEARCH_SECONDS[len(self._cgroups) >= self._record.profile.node_count]
        if self._engine and self._record.goal and time.monotonic() > self._searched + pause:
            self._searched = time.monotonic()
            if names := containers.names(self._engine, self._record.name):
                found = containers.cgroups_of(self._engine, names, "cpuacct")
                self._cgroups = sorted({*self._cgroups, *found})
        used = {}
        for folder in self._cgroups:
            with suppress(OSError):
                used[str(folder)] = cgroups.cpu_seconds(folder)
        for file in records.folder(self._record.name).glob("*/*/daemon.pid"):
            with suppress(OSError, ValueError):
                fields = Path(f"/proc/{int(file.read_text())}/stat").read_text().rpartition(")")[2]
                used[str(file)] = sum(map(int, fields.split()[11:13])) / _TICKS
        return used


def _sample(nodes: dict[str, float]) -> Sample:
    cores = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    lines = (line.split() for line in Path("/proc/stat").read_text().splitlines())
    # user, nice, system, idle, iowait, irq, softirq and steal, which is another machine's work.
    rows = [list(map(int, line[1:9])) for line in lines if line[0] in cores]
    capacity, idle = sum(map(sum, rows)), sum(row[3] + row[4] for row in rows)
    return Sample(
        at=time.monotonic(),
        capacity=capacity / _TICKS,
        busy=(capacity - idle) / _TICKS,
        own={**nodes, "bootgate": sum(os.times()[:4])},
        queued=_pressure("cpu", "some"),
        stalled=sum(_pressure(what, "full") or 0 for what in ("memory", "io")),
    )


def _pressure(resource: str, kind: str) -> float | None:
    with suppress(OSError):
        if found := re.search(
            rf"{kind} .*total=(\d+)", Path("/proc/pressure", resource).read_text()
        ):
            return int(found[1]) / 1e6
    return None
