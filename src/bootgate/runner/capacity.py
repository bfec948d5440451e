"""How many clusters of one profile this host can carry at once."""

import contextlib
import math
import os
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from bootgate.config.profile import Profile
from bootgate.core import paths
from bootgate.machines.engine import Engine
from bootgate.machines.qemu import programs as qemu

# Past this, the longest wave decides how long a run takes.
MOST = 8
_NODES_PER_CORE = 2
_NODE_BYTES = 1.5 * 2**30
# Each node of kindest/node unpacks its images into a /var of its own.
_NODE_DISK_BYTES, _SPARE_DISK_BYTES = 1.75e9, 2e9
# On cgroup v2 each container's shim holds one.
_INOTIFY_INSTANCES = 256


def clusters(profile: Profile, engine: Engine | None) -> int:
    # The size of an engine's own virtual machine is not this host's.
    elsewhere = profile.hosts or (engine and not engine.shares_kernel)
    if elsewhere or (profile.vm and qemu.why_emulated()):
        return 1
    nodes = max(2, profile.node_count)
    if profile.vm:
        limits = [cores() / (nodes * profile.vm.cpus), memory() / (nodes * profile.vm.memory << 20)]
    else:
        limits = [cores() * _NODES_PER_CORE / nodes, memory() / (nodes * _NODE_BYTES)]
    limits.append((_disk(engine) - _SPARE_DISK_BYTES) / (nodes * _NODE_DISK_BYTES))
    if engine and engine.cgroup_version == 2:
        instances = _number(Path("/proc/sys/fs/inotify/max_user_instances"))
        limits.append(instances / _INOTIFY_INSTANCES)
    return max(1, int(min(MOST, *limits)))


def processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cores(root: Path = Path("/")) -> float:
    limits: list[float] = [processors()]
    for folder in _own_cgroups(root, "cpu"):
        limits.append(_number(folder / "cpu.max") / min(_number(folder / "cpu.max", 1), 1e6))
        period = min(_number(folder / "cpu.cfs_period_us"), 1e6)
        limits.append(_number(folder / "cpu.cfs_quota_us") / period)
    return min(limits)


def memory(root: Path = Path("/")) -> float:
    """The bytes that can still be had. Files that the kernel has cached count as free."""
    limits = [1024 * _field(root / "proc/meminfo", "MemAvailable:", otherwise=math.inf)]
    for folder in _own_cgroups(root, "memory"):
        for limit, used in (("memory.max", "anon"), ("memory.limit_in_bytes", "total_rss")):
            limits.append(_number(folder / limit) - _field(folder / "memory.stat", used, 0))
    return min(limits)


def _disk(engine: Engine | None) -> float:
    """The bytes that are free where the nodes' files go."""
    folder = paths.cache()
    if engine and not engine.private:
        root = "{{.Store.GraphRoot}}" if engine.name == "podman" else "{{.DockerRootDir}}"
        folder = Path(engine.run("info", f"--format={root}", check=False).stdout.strip() or folder)
    for each in (folder, *folder.parents):
        # An engine's folder may be closed to us.
        with contextlib.suppress(OSError):
            return shutil.disk_usage(each).free
    return math.inf


def _own_cgroups(root: Path, controller: str) -> Iterator[Path]:
    """This process's cgroup and all above it, since the tightest limit counts."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = PurePosixPath(path.lstrip("/"))
            top = root / "sys/fs/cgroup" / (controller if controllers else "")
            yield from (top / each for each in (own, *own.parents))


def _number(file: Path, word: int = 0) -> float:
    """Infinite where there is no such file, or it says "max" or -1."""
    words = _text(file).split()
    return int(words[word]) if len(words) > word and words[word].isdigit() else math.inf


def _field(file: Path, name: str, otherwise: float) -> float:
    rows = (line.split() for line in _text(file).splitlines())
    return next((int(row[1]) for row in rows if row[0] == name), otherwise)


def _text(file: Path) -> str:
    with contextlib.suppress(OSError):
        return file.read_text()
    return ""
