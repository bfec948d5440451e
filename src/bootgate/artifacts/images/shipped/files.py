"""A disk's files as its /etc/fstab would mount them, read with no mount, root or machine."""

import re
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from bootgate.artifacts.images import derived
from bootgate.artifacts.images.builder import scratch_folder
from bootgate.artifacts.images.shipped import volumes
from bootgate.artifacts.images.shipped.volumes import Volume, Window
from bootgate.core import events
from bootgate.core.errors import UsageError
from bootgate.machines.qemu.disk import Disk

READABLE = "bootgate reads ext4 and XFS, on partitions and on linear LVM volumes"
_DEVICE = re.compile(r"/dev/|(PART)?(UUID|LABEL)=")
_MOST_LINKS = 40


class Unreadable(UsageError):
    """A machine may boot it all the same."""


class Line(NamedTuple):
    """Of /etc/fstab."""

    source: str
    target: str
    kind: str = "auto"
    options: str = ""


@dataclass
class Files:
    """A file is an entry of pyfsext or pyfsxfs."""

    raw: Path
    volumes: list[Volume]
    # By mount point.
    mounts: dict[str, Volume]
    # The devices in /etc/fstab that are not on the disk, or cannot be read.
    unread: list[Line] = field(default_factory=list)
    # Only a boot tells which of several counts.
    other_roots: list[Volume] = field(default_factory=list)

    def fstab(self) -> list[Line]:
        file = self.get("/etc/fstab")
        text = file.read().decode(errors="replace") if file else ""
        rows = (line.split()[:4] for line in text.splitlines() if not line.lstrip().startswith("#"))
        return [Line(*(word.replace("\\040", " ") for word in row)) for row in rows if row[1:]]

    def place(self, path: str) -> tuple[Volume, str]:
        """The volume that holds it, and its path there."""
        point = max((each for each in self.mounts if f"{path}/".startswith(f"{each}/")), key=len)
        return self.mounts[point], path[len(point) :] or "/"

    def resolve(self, path: str) -> str:
        """With every link in it followed. The root is the empty path."""
        here, left, hops = "", path.split("/")[::-1], _MOST_LINKS
        while left:
            if (name := left.pop()) in ("", ".", ".."):
                here = here.rpartition("/")[0] if name == ".." else here
            elif hops and (file := self._entry(f"{here}/{name}")) and stat.S_ISLNK(file.file_mode):
                here = "" if file.symbolic_link_target.startswith("/") else here
                left, hops = left + file.symbolic_link_target.split("/")[::-1], hops - 1
            else:
                here = f"{here}/{name}"
        return here

    def get(self, path: str) -> Any:
        return self._entry(self.resolve(path))

    def walk(self, place: str = "", folder: Any = None) -> Iterator[tuple[str, Any]]:
        """All under the root, or else under `folder`, whose path is to be `place`."""
        for file in (folder or self.mounts[""].files.root_directory).sub_file_entries:
            path = f"{place}/{file.name}"
            if "/" in file.name or file.name in ("", ".", ".."):
                raise OSError(f"{place or '/'} holds the name {file.name!r}")
            if path in self.mounts:
                file = self.mounts[path].files.root_directory
            yield path, file
            if stat.S_ISDIR(file.file_mode):
                yield from self.walk(path, file)

    def locate(self, path: str, offset: int, content: bytes) -> list[tuple[int, int]]:
        """Where on the disk a file has `content`, which begins at `offset` in it."""
        volume = self.place(self.resolve(path))[0]
        extents = Window(volume.window.disk, volume.extents(self.get(path)))
        inside = extents.locate(offset, len(content))
        spans = [span for each in inside for span in volume.window.locate(*each)]
        if Window(volume.window.disk, spans).at(0, len(content)) != content:
            raise OSError(f"{path} does not lie where its extents say")
        return spans

    def _entry(self, path: str) -> Any:
        volume, inside = self.place(path)
        return volume.files.get_file_entry_by_path(inside)


@contextmanager
def opened(disk: Disk) -> Iterator[Files]:
    """From a sparse copy, which may be edited."""
    with scratch_folder() as scratch:
        disk.convert(raw := scratch / "raw", "raw")
        with raw.open("rb") as file, _blaming(disk.name):
            try:
                found = volumes.find(raw, file.fileno())
            except (LookupError, ValueError, TypeError, struct.error) as error:
                raise Unreadable(f"the LVM metadata in {disk.name} is damaged: {error!r}") from None
            files = _mounted(disk.name, raw, found)
            if any(each.needs_recovery for each in files.mounts.values()):
                late = "what is only in its journal is not read"
                events.record("warning", f"{disk.name} was not shut down cleanly, and {late}")
            yield files


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError, RecursionError) as error:
        # The readers' errors have no number. Those with one are this host's.
        if getattr(error, "errno", None):
            raise
        why = "a name in it is not UTF-8" if "libuna_" in str(error) else str(error)[:300]
        raise Unreadable(f"a file system in {name} cannot be read: {why}") from None


def _mounted(name: str, raw: Path, found: list[Volume]) -> Files:
    def is_root(files: Files) -> bool:
        has = files.mounts[""].files.get_file_entry_by_path
        return bool(has("/etc/os-release") or has("/usr/lib/os-release"))

    roots = list(filter(is_root, (Files(raw, found, {"": each}) for each in found if each.files)))
    if not roots:
        raise Unreadable(f"{name} has no root file system that can be read; {READABLE}")
    # A copy of the root, kept for recovery, has the same /etc/fstab.
    named = [
        each
        for each in roots
        if any(one.target == "/" and each.mounts[""].is_called(one.source) for one in each.fstab())
    ]
    files, *others = named or roots
    files.other_roots = [each.mounts[""] for each in others]
    for line in sorted(files.fstab(), key=lambda line: line.target):
        options = line.options.split(",")
        point = files.resolve(line.target) if line.target.startswith("/") else ""
        is_wanted = "noauto" not in options or "x-systemd.automount" in options
        if not (point and is_wanted and _DEVICE.match(line.source)) or line.kind == "swap":
            continue
        volume = next((each for each in found if each.is_called(line.source)), None)
        if volume and volume.files and files.get(point):
            files.mounts[point] = volume
        else:
            files.unread.append(line)
    return files


def require_arch(files: Files, name: str, arch: str) -> None:
    shell = files.get("/bin/sh")
    if shell and (built_for := derived.built_for(shell.read(20))) not in (None, arch):
        raise UsageError(f"{name} is built for {built_for}, but the nodes are {arch}")
