"""The limits that the kernel holds a whole node to. None is ever set on the host."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from bootgate.core import scope
from bootgate.core.errors import HostError
from bootgate.machines import containers
from bootgate.machines.containers import Container
from bootgate.machines.engine import cgroups
from bootgate.workloads.abilities import CannotTell
from bootgate.workloads.node import Node

MEBIBYTE = 1 << 20
CGROUPS = "/sys/fs/cgroup"
_THREADS_MAX = "/proc/sys/kernel/threads-max"
_LEFT_TO_THE_HOST = 512 * MEBIBYTE


class Memory(NamedTuple):
    limit: float
    # As the kubelet counts it: all but the page cache that is not in use.
    working_set: int


class Limits:
    """For a container or a virtual machine of bootgate's. They are lifted with the scope."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._container = node.machine if isinstance(node.machine, Container) else None
        self._unified = node.shell.read(f"{CGROUPS}/cgroup.controllers") is not None
        self.memory_root = CGROUPS if self._unified else f"{CGROUPS}/memory"
        self._pids_root = CGROUPS if self._unified else f"{CGROUPS}/pids"
        self.total_memory = _meminfo(self._read("/proc/meminfo"), "MemTotal")

    @property
    def task_counter(self) -> str:
        """The file with a container's number of tasks. A virtual machine's kernel knows its own."""
        return f"{self._pids_root}/pids.current" if self._container else ""

    def tasks(self) -> int:
        if self._container:
            return int(self._read(self.task_counter))
        return int(self._read("/proc/loadavg").split()[3].partition("/")[2])

    def memory(self, cgroup: str = "") -> Memory:
        """Of a cgroup's folder; by default, of the whole node."""
        folder = cgroup or self.memory_root
        limit, usage = ("max", "current") if self._unified else ("limit_in_bytes", "usage_in_bytes")
        listed = self._read(f"{folder}/memory.stat").splitlines()
        stat = {name: int(value) for name, value in map(str.split, listed)}
        # The root of a machine's unified hierarchy has no count of its own.
        used = int(self._read(f"{folder}/memory.{usage}") or stat["anon"] + stat["file"])
        unused = stat["inactive_file" if self._unified else "total_inactive_file"]
        return Memory(_number(self._read(f"{folder}/memory.{limit}")), max(0, used - unused))

    def require_controllers(self) -> None:
        needed = [f"{self.memory_root}/memory.stat", self.task_counter or _THREADS_MAX]
        if absent := [path for path in needed if not self._read(path)]:
            raise CannotTell(f"the node cannot be given limits, since it has no {absent[0]}")

    def limit_memory(self, size: int) -> None:
        """A virtual machine has a limit already, and its kubelet gives the pods a lower one."""
        if self._host_spares() < size + _LEFT_TO_THE_HOST:
            raise CannotTell(f"this host cannot spare {size // MEBIBYTE} MiB for a node to fill")
        if not self._container:
            return
        # Docker cannot take a limit away again, on memory or on swap.
        before = int(min(self.memory().limit, self.total_memory)) // MEBIBYTE * MEBIBYTE

        def write(limit: float) -> str:
            swap = 0 if limit == size else limit
            return self._update(f"--memory={limit}", f"--memory-swap={limit + swap}")

        self._set("memory", write, lambda: self.memory().limit, size, before)

    def limit_tasks(self, most: int) -> None:
        path = f"{self._pids_root}/pids.max" if self._container else _THREADS_MAX

        def write(limit: float) -> str:
            if self._container:
                return self._update(f"--pids-limit={-1 if limit == math.inf else limit}")
            return self._node.shell.run('echo "$2" >"$1"', path, str(limit), check=False).stderr

        def read() -> float:
            return _number(self._read(path))

        self._set("tasks", write, read, most, read())

    def _host_spares(self) -> float:
        """A CI job's own cgroup may have far less than its machine."""
        if not (container := self._container):
            machine = Path("/proc/meminfo").read_text()
            return min(_meminfo(machine, "MemAvailable"), cgroups.spare_memory())
        own = containers.cgroups_of(container.engine, [container.name], "memory")
        machine = self._read("/proc/meminfo")
        return min([_meminfo(machine, "MemAvailable"), *map(cgroups.spare_memory, own)])

    def _set(
        self,
        what: str,
        write: Callable[[float], str],
        read: Callable[[], float],
        limit: int,
        before: float,
    ) -> None:
        """It counts only once the node's kernel is seen to have it, and so does its lifting."""

        def lift() -> None:
            said = write(before)
            if read() < before:
                raise HostError(f"the limit on {what} of {self._node} could not be lifted: {said}")

        scope.defer(lift)
        said = write(limit)
        if read() != limit:
            raise CannotTell(f"the node took no limit on its {what}: {said}")

    def _update(self, *options: str) -> str:
        assert self._container
        done = self._container.engine.run("update", *options, self._container.name, check=False)
        return done.stderr.strip()[-300:] or "it gave no reason"

    def _read(self, path: str) -> str:
        return (self._node.shell.read(path) or b"").decode()


def _meminfo(text: str, name: str) -> int:
    return 1024 * int(re.findall(rf"{name}: *(\d+)", text)[0])


def _number(text: str) -> float:
    return int(text) if text.strip().isdigit() else math.inf
