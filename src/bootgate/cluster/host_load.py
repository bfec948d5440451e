"""Tell the load that others put on this host from the cluster's own, which may be the image's."""

import json
import os
import re
import statistics
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bootgate.cluster import record as records
from bootgate.cluster.record import Record
from bootgate.core import atomic, starvation
from bootgate.core.errors import BootgateError
from bootgate.machines import containers
from bootgate.machines.engine import Engine, cgroups

_SAMPLE_SECONDS, _LOOKS = 2, 8
# The share of the time that others must take to saturate the host, and to be more than the engine.
_SATURATED, _NOTICED = 1 / 3, 0.2
# Runnable tasks for each core. In a shorter queue, the cluster soon gets its turn.
_LONG_QUEUE = 6
# Nodes that move this much each second, and more than all others, keep the disk busy themselves.
_HEAVY_BYTES = 10e6
_TICKS = os.sysconf("SC_CLK_TCK")


@dataclass
class _Jobs:
    # Where each job of the run lists what the use of its cluster is read from.
    folder: Path | None = None
    others_are_idle: bool = False


_jobs = _Jobs()


class Use(NamedTuple):
    seconds: float
    disk_bytes: float


class Sample(NamedTuple):
    """Counters, in seconds where they do not say."""

    at: float
    # Of the cores that we may use, taken together.
    capacity: float
    whole: Use
    # By node, and for this process with its children.
    own: dict[str, Use]
    # In which some task waited for a disk, and for memory.
    disk_wait: float
    memory_wait: float
    # As `own`, for the run's other jobs.
    jobs: Mapping[str, Use] = {}


def reading(before: Sample, after: Sample, queued: float) -> starvation.Reading:
    """`queued` is the mean of `queue` in between."""
    earlier = {**before.own, **before.jobs}
    # A job that has only just told of a node would seem to have used all that at once.
    jobs = {name: use for name, use in after.jobs.items() if name in earlier}
    grown = {n: _growth(earlier.get(n, Use(0, 0)), use) for n, use in (after.own | jobs).items()}
    lost, saturated = _beside([grown[name] for name in after.own], before, after, queued)
    by_jobs = saturated and not _beside([*grown.values()], before, after, queued)[1]
    return starvation.Reading(before.at, after.at, lost, saturated, by_jobs)


def _beside(each: list[Use], before: Sample, after: Sample, queued: float) -> tuple[float, bool]:
    """The share of the time that all other work took, and whether it saturated the host."""
    seconds, capacity = after.at - before.at, after.capacity - before.capacity
    whole = _growth(before.whole, after.whole)
    own = Use(*map(sum, zip(*each, strict=True)))
    taken = max(0, whole.seconds - own.seconds) / capacity if capacity > 0 else 0
    stalled = (after.memory_wait - before.memory_wait) / seconds
    if own.disk_bytes < max(whole.disk_bytes / 2, _HEAVY_BYTES * seconds):
        stalled = max(stalled, (after.disk_wait - before.disk_wait) / seconds)
    # Work that kept nobody waiting cost nothing.
    lost = min(1, max(taken * min(1, queued), stalled))
    pressure = max(taken * min(1, (queued - 1) / (_LONG_QUEUE - 1)), stalled)
    return lost if lost >= _NOTICED else 0, pressure >= _SATURATED


@contextmanager
def watched(record: Record, engine: Engine | None, known: Iterable[Path] = ()) -> Iterator[None]:
    """Inside, `starvation` gets its readings. `known` are cgroups of nodes."""
    meter = _Meter(record, engine, known)
    # Apart, since a busy engine can take longer to answer than a burst lasts.
    threads = [threading.Thread(target=work, daemon=True) for work in (meter.read, meter.search)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        meter.done.set()
        for thread in threads:
            thread.join(_SAMPLE_SECONDS)


def meet_jobs_in(folder: Path) -> None:
    _jobs.folder = folder


@contextmanager
def beside_idle_jobs() -> Iterator[None]:
    """They run the same image and no test, so what they use is the image's doing too."""
    _jobs.others_are_idle = True
    try:
        yield
    finally:
        _jobs.others_are_idle = False


class _Meter:
    def __init__(self, record: Record, engine: Engine | None, known: Iterable[Path]) -> None:
        self._record, self._engine = record, engine
        self.done = threading.Event()
        self._cgroups = set(known)
        self._told: list[str] = []

    def read(self) -> None:
        before = None
        while True:
            queues = []
            with suppress(OSError, ValueError, BootgateError):
                for _ in range(_LOOKS):
                    if self.done.wait(_SAMPLE_SECONDS / _LOOKS):
                        return
                    queues.append(queue())
                after = self._sample() if self._sees_its_nodes() else None
                if before and after and after.at > before.at:
                    starvation.note(reading(before, after, statistics.mean(queues)))
                before = after

    def search(self) -> None:
        """For the nodes' cgroups, whenever one may have come."""
        known: object = None
        while self._engine and self._engine.shares_kernel and not self.done.wait(1):
            with suppress(OSError, BootgateError):
                parents = {each.parent for each in self._cgroups}
                now = [sorted(each.iterdir()) for each in sorted(parents)]
                if self._record.goal and (now != known or not self._sees_its_nodes()):
                    names = containers.names(self._engine, self._record.name)
                    found = containers.cgroups_of(self._engine, names, "cpuacct")
                    self._cgroups = {*self._cgroups, *found}
                    known = now
                    self.done.wait(1 if not self._record.started else 4)

    def _sees_its_nodes(self) -> bool:
        """Those that are not this host's processes cannot be told from other work."""
        name, profile = self._record.name, self._record.profile
        found = len(self._cgroups) + len(_virtual_machines(name))
        return found >= profile.node_count or not (self._record.goal or profile.hosts)

    def _sample(self) -> Sample:
        places = [*map(str, self._cgroups)]
        places += [
            f"/proc/{int(file.read_text())}" for file in _virtual_machines(self._record.name)
        ]
        own = _uses(places) | {"bootgate": Use(sum(os.times()[:4]), 0)}
        jobs = _uses(self._exchange([*places, f"/proc/{os.getpid()}"]))
        return _sample(own | jobs, {}) if _jobs.others_are_idle else _sample(own, jobs)

    def _exchange(self, places: list[str]) -> list[str]:
        """Tell the other jobs where this one's use is counted. Gives where theirs is."""
        if not _jobs.folder:
            return []
        own = _jobs.folder / f"{os.getpid()}.use"
        if places != self._told:
            atomic.write_text(own, json.dumps(places))
            self._told = places
        others = (file for file in _jobs.folder.glob("*.use") if file != own)
        return [place for file in others for place in json.loads(file.read_bytes())]


def _uses(places: list[str]) -> dict[str, Use]:
    """Each is the folder of a cgroup or of a process."""
    uses = {}
    for place in map(Path, places):
        with suppress(OSError, ValueError):
            if place.parent == Path("/proc"):
                uses[str(place)] = _of_process(place)
            else:
                uses[str(place)] = Use(cgroups.cpu_seconds(place), cgroups.disk_bytes(place))
    return uses


def _growth(before: Use, after: Use) -> Use:
    # A node that was rebooted counts from nothing again.
    return Use(*(new - old if new >= old else new for old, new in zip(before, after, strict=True)))


def _virtual_machines(cluster: str) -> list[Path]:
    return list(records.folder(cluster).glob("*/*/daemon.pid"))


def _of_process(folder: Path) -> Use:
    fields = (folder / "stat").read_text().rpartition(")")[2].split()
    moved = _total(folder / "io", r"^(?:read|write)_bytes: (\d+)")
    return Use(sum(map(int, fields[11:13])) / _TICKS, moved)


def queue() -> float:
    """How many tasks are runnable for each core. OSError where that cannot be read."""
    runnable = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0])
    # Less the one that asks.
    return (runnable - 1) / len(os.sched_getaffinity(0))


def _sample(own: dict[str, Use], jobs: dict[str, Use]) -> Sample:
    cores = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    lines = (line.split() for line in Path("/proc/stat").read_text().splitlines())
    # user, nice, system, idle, iowait, irq, softirq and steal, which is another machine's work.
    rows = [list(map(int, line[1:9])) for line in lines if line[0] in cores]
    capacity, idle = sum(map(sum, rows)), sum(row[3] + row[4] for row in rows)
    moved = 1024 * _total(Path("/proc/vmstat"), r"^pgpg(?:in|out) (\d+)")
    disk, memory = (
        _total(Path("/proc/pressure", what), r"^some .*total=(\d+)") / 1e6
        for what in ("io", "memory")
    )
    whole = Use((capacity - idle) / _TICKS, moved)
    return Sample(time.time(), capacity / _TICKS, whole, own, disk, memory, jobs)


def _total(file: Path, pattern: str) -> int:
    """0 where the kernel does not say."""
    with suppress(OSError):
        return sum(map(int, re.findall(pattern, file.read_text(), re.MULTILINE)))
    return 0
