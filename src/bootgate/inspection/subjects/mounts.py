"""What is mounted, what may be done in the folders that pods and daemons use, and free space."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from bootgate.inspection.subject import Reading, Subject, rows

_FOLDERS = (
    *("/", "/etc", "/home", "/opt", "/opt/cni/bin", "/run", "/tmp", "/usr", "/dev/shm"),
    *("/var/lib/containerd", "/var/lib/kubelet", "/var/log", "/var/tmp"),
)
# A folder may be a link to a data disk.
_REAL = f"for path in {' '.join(_FOLDERS)}; do readlink -f $path || echo $path; done"
_DISKS = "/ /var/lib/kubelet /var/lib/containerd /var/lib/etcd /var/lib/cni /var/log /run"
_FREE = f"df -Pk {_DISKS} 2>/dev/null; df -Pi {_DISKS} 2>/dev/null; true"
# A network filesystem's source and options can hold a login, so only the size is kept of them.
_TABLE = r"""grep -v -e ' /run/containerd/' -e /kubelet/pods/ /proc/1/mountinfo |
    sed -E 's/( - [^ ]+) .*[ ,](size=[0-9a-z]+).*/\1 - \2/; t; s/( - [^ ]+) .*/\1 - -/'"""
# "private" stands for a mount whose changes reach no other namespace.
_RESTRICTIONS = ("ro", "noexec", "nosuid", "nodev", "private")


@dataclass(frozen=True)
class Mount:
    path: str
    flags: frozenset[str]
    # The filesystem's own.
    options: str

    @property
    def restrictions(self) -> str:
        return ", ".join(flag for flag in _RESTRICTIONS if flag in self.flags) or "none"


class Space(NamedTuple):
    mount: str
    total: int
    free: int
    # "KiB" or "inodes"
    unit: str


def parse(mountinfo: str) -> list[Mount]:
    found = []
    for line in mountinfo.splitlines():
        own, _, filesystem = line.partition(" - ")
        fields = own.split()
        flags = {*fields[5].split(","), *([] if " shared:" in own else ["private"])}
        found.append(Mount(fields[4], frozenset(flags), filesystem.split()[-1]))
    return found


def holding(mounted: Sequence[Mount], path: str) -> Mount:
    above = [each for each in reversed(mounted) if PurePosixPath(path).is_relative_to(each.path)]
    return max(above, key=lambda each: len(each.path))


def _space(text: str) -> list[Space]:
    found, unit = [], "KiB"
    for _, total, _, free, _, mount in rows(text, 6):
        if total.isdigit() and free.isdigit():
            found.append(Space(mount, int(total), int(free), unit))
        else:
            unit = "inodes" if total == "Inodes" else "KiB"
    return found


class Mounts(Subject):
    # Without those of pods and containers.
    table = Reading("mountinfo.txt", _TABLE, parse)
    _real = Reading("folders.txt", _REAL, str.splitlines, costly=True)
    space = Reading("disks.txt", _FREE, _space)

    @property
    def folders(self) -> dict[str, Mount]:
        """The mount that holds each of the folders that matter to Kubernetes."""
        real = self._real if self.table else []
        return {name: holding(self.table, path) for name, path in zip(_FOLDERS, real, strict=False)}
