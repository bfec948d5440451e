"""Where the cgroups of the private engine and of nodes end up, and their removal."""

import contextlib
import math
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")


def version() -> int:
    return 2 if (ROOT / "cgroup.controllers").exists() else 1


def places(name: str) -> list[str]:
    """Every folder that a relative cgroup parent can become for a child of this process."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    own = {Path(line.split(":", 2)[2].lstrip("/")) for line in lines}
    # runc resolves it against our cgroup on v1, and against our cgroup's parent on v2.
    bases = {Path(), *own, *(path.parent for path in own)}
    mounts = [ROOT] if version() == 2 else [path for path in ROOT.iterdir() if path.is_dir()]
    folders = (mount / base for mount in mounts for base in bases)
    return sorted(str(folder / name) for folder in folders if folder.is_dir())


def remove(folders: list[str]) -> list[str]:
    """Remove each folder and the cgroups below it; return those that are still in use."""
    for folder in folders:
        for path, _, _ in os.walk(folder, topdown=False):
            with contextlib.suppress(OSError):
                Path(path).rmdir()
    return [folder for folder in folders if Path(folder).exists()]


def of_containers(ids: Collection[str], controller: str) -> list[Path]:
    """Found through their processes. There are none if the engine is on another machine."""
    mount = ROOT if version() == 2 else ROOT / controller
    named = "" if version() == 2 else f"[^:]*{controller}[^:]*"
    own = re.compile(rf"^\d+:{named}:/(.*?(?:{'|'.join(ids)})[^/\n]*)", re.MULTILINE)
    found = set()
    for listing in Path("/proc").glob("[0-9]*/cgroup") if ids else ():
        with contextlib.suppress(OSError):
            # Podman's monitor has a cgroup of its own that is named after the container.
            if (line := own.search(listing.read_text())) and "conmon" not in line[1]:
                found.add(mount / line[1])
    return sorted(found)


def spare_memory(folder: Path | None = None) -> float:
    """The bytes left under the limits of a cgroup (by default our own) and those above it."""
    unified = version() == 2
    if not folder:
        named = "" if unified else "[^:]*memory[^:]*"
        own = re.findall(rf"(?m)^\d+:{named}:/(.*)", Path("/proc/self/cgroup").read_text())
        folder = ROOT.joinpath("" if unified else "memory", *own[:1])
    files = ("max", "current") if unified else ("limit_in_bytes", "usage_in_bytes")
    cache = re.compile(rf"(?m)^{'' if unified else 'total_'}(?:in)?active_file (\d+)")
    spare = math.inf
    for each in (folder, *folder.parents):
        with contextlib.suppress(OSError, ValueError):
            limit, used = (int((each / f"memory.{name}").read_text()) for name in files)
            droppable = sum(map(int, cache.findall((each / "memory.stat").read_text())))
            spare = min(spare, limit - used + droppable)
    return spare


def cpu_seconds(folder: Path) -> float:
    if version() == 1:
        return int((folder / "cpuacct.usage").read_text()) / 1e9
    return int((folder / "cpu.stat").read_text().split()[1]) / 1e6


def disk_bytes(folder: Path) -> int:
    """Read and written. `folder` is the one that has its processor time."""
    file, pattern = folder / "io.stat", r"[rw]bytes=(\d+)"
    if version() == 1:
        beside = ROOT / "blkio" / folder.relative_to(ROOT / "cpuacct")
        file, pattern = beside / "blkio.throttle.io_service_bytes_recursive", r"(?m)^Total (\d+)"
    return sum(map(int, re.findall(pattern, file.read_text()))) if file.exists() else 0


def reached_task_limit(container: Path) -> tuple[Path, int] | None:
    """The cgroup, a container's own or one above it, whose task limit has been reached."""
    for folder in (container, *container.parents):
        with contextlib.suppress(OSError, ValueError):
            limit, now = (int((folder / f"pids.{name}").read_text()) for name in ("max", "current"))
            # Before Linux 6.1 there is no peak. That of an outer cgroup can be from long ago.
            peak = folder / "pids.peak"
            recent = peak.exists() and (folder == container or now * 2 >= limit)
            if (int(peak.read_text()) if recent else now) >= limit:
                return folder, limit
    return None


def thaw(folders: Iterable[Path | str]) -> list[Path]:
    """Gives those below that stay frozen. On cgroup v1 not even SIGKILL ends a frozen process."""
    frozen = []
    for folder in folders:
        for path, _, names in os.walk(folder):
            if "freezer.state" not in names:
                break
            state = Path(path, "freezer.state")
            try:
                if state.read_text().strip() != "THAWED":
                    state.write_text("THAWED")
            except FileNotFoundError:
                continue
            except OSError:
                frozen.append(state)
    return frozen
