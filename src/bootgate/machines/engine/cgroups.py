"""Where the private engine's cgroups end up, and their removal."""

import contextlib
import os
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
