"""What may be done in the folders that pods, agents and the daemons use."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from bootgate.inspection.behaviour.readers.subject import Subject
from bootgate.report.behaviour import Area

_FOLDERS = (
    *("/", "/etc", "/home", "/opt", "/opt/cni/bin", "/run", "/tmp", "/usr", "/dev/shm"),
    *("/var/lib/containerd", "/var/lib/kubelet", "/var/log", "/var/tmp"),
)
# "private" stands for a mount whose changes reach no other namespace.
_RESTRICTIONS = ("ro", "noexec", "nosuid", "nodev", "private")


@dataclass(frozen=True)
class Mount:
    path: str
    flags: frozenset[str]
    options: str

    @property
    def restrictions(self) -> str:
        return ", ".join(flag for flag in _RESTRICTIONS if flag in self.flags) or "none"


def read(subject: Subject) -> Area:
    mounted = table(subject, "1")
    # A folder may be a link to a data disk.
    real = subject.lines('readlink --canonicalize-missing -- "$@"', *_FOLDERS)
    places = zip(_FOLDERS, real, strict=True)
    return Area(values={name: holding(mounted, path).restrictions for name, path in places})


def table(subject: Subject, pid: str) -> list[Mount]:
    found = []
    for line in subject.lines('cat "/proc/$1/mountinfo"', pid):
        own, _, filesystem = line.partition(" - ")
        fields = own.split()
        flags = {*fields[5].split(","), *([] if " shared:" in own else ["private"])}
        found.append(Mount(fields[4], frozenset(flags), filesystem.split()[-1]))
    return found


def holding(mounted: Sequence[Mount], path: str) -> Mount:
    above = [each for each in reversed(mounted) if PurePosixPath(path).is_relative_to(each.path)]
    return max(above, key=lambda each: len(each.path))
