"""A virtual machine's disk, read from a raw copy: no mount, no root and no machine."""

import io
import os
import re
import stat
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyfsext
import pyfsxfs

from bootgate.artifacts import store, system
from bootgate.artifacts.images.builder import scratch_folder
from bootgate.changes.images import ext4
from bootgate.changes.tree import Edit, Entry, Found, Kind
from bootgate.core import process
from bootgate.core.errors import UsageError
from bootgate.machines.qemu import programs
from bootgate.machines.qemu.disk import Disk

_SECTOR = 512
_SECONDS = 1800
_KINDS: dict[int, Kind] = {
    stat.S_IFREG: "file",
    stat.S_IFDIR: "directory",
    stat.S_IFLNK: "link",
    stat.S_IFCHR: "character device",
    stat.S_IFBLK: "block device",
    stat.S_IFIFO: "fifo",
}
_KERNELS_SIDE = re.compile(r"\(|/boot/|(/usr)?/lib/(modules|firmware)/|/(vmlinuz|initrd\.img)")


class _Window(io.RawIOBase):
    """One partition, as a file."""

    def __init__(self, disk: io.BufferedReader, start: int, size: int) -> None:
        self._disk, self.start, self._size, self._at = disk, start, size, 0

    def read(self, size: int = -1, /) -> bytes:
        left = max(0, self._size - self._at)
        data = os.pread(self._disk.fileno(), min(size, left), self.start + self._at)
        self._at += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def tell(self) -> int:
        return self._at


@dataclass
class _Partition:
    number: str
    window: _Window
    # A volume of pyfsext or pyfsxfs, which are used alike. None for any other content.
    volume: Any

    @property
    def is_root(self) -> bool:
        names = ("/etc/os-release", "/usr/lib/os-release")
        return bool(self.volume and any(map(self.volume.get_file_entry_by_path, names)))


@dataclass
class DiskImage:
    name: str
    disk: Disk
    fixed_part: str = "the kernel, the boot loader and the other partitions"
    why_not_editable: str = ""

    @cached_property
    def digest(self) -> str:
        return f"sha256:{store.file_digest(self.disk.path)}"

    def walk(self) -> Generator[Found]:
        with self._raw() as raw, raw.open("rb") as file:
            partitions = self._partitions(raw, file)
            root = self._root(partitions)
            if not isinstance(root.volume, pyfsext.volume):
                self.why_not_editable = "its root is XFS, and only ext4 can be edited"
            for each in partitions:
                place = "" if each is root else f"(partition {each.number})"
                if each.volume:
                    top = each.volume.root_directory
                    if place:
                        yield Found(place, Entry("directory", stat.S_IMODE(top.file_mode)))
                    yield from _walk(top, place)
                else:
                    each.window.seek(0)
                    yield Found(place, Entry("file", 0o644), each.window)

    def is_fixed(self, path: str, text: str) -> bool:
        # Each build gives its file systems other ids.
        return bool(_KERNELS_SIDE.match(path)) or (path == "/etc/fstab" and "UUID=" in text)

    @contextmanager
    def edited(self, edits: dict[str, Edit]) -> Iterator[str]:
        with scratch_folder() as scratch:
            with self._raw() as raw:
                with raw.open("rb") as file:
                    root = self._root(self._partitions(raw, file))
                ext4.edit(raw, root.window.start, edits, scratch)
                hybrid = scratch / "hybrid.qcow2"
                convert = ("convert", "-f", "raw", "-O", "qcow2", raw, hybrid)
                programs.image_tool(*convert, timeout=_SECONDS)
            yield str(hybrid)

    @contextmanager
    def _raw(self) -> Iterator[Path]:
        """A sparse copy, which takes only the room of what the disk holds."""
        self.disk.require_sound()
        with scratch_folder() as scratch:
            convert = ("convert", "-f", self.disk.format, "-O", "raw", self.disk.path)
            programs.image_tool(*convert, scratch / "raw", timeout=_SECONDS)
            yield scratch / "raw"

    def _partitions(self, raw: Path, file: io.BufferedReader) -> list[_Partition]:
        system.require("util-linux", purpose="Reading a disk's partition table")
        argv = ("partx", "--raw", "--noheadings", "--output=NR,START,SECTORS", raw)
        rows = [
            line.split() for line in process.run(argv, timeout=60, check=False).stdout.splitlines()
        ]
        found = []
        for number, start, sectors in rows:
            window, volume = _Window(file, int(start) * _SECTOR, int(sectors) * _SECTOR), None
            for reader in (pyfsext, pyfsxfs):
                if reader.check_volume_signature_file_object(window):
                    volume = reader.open_file_object(window)
            found.append(_Partition(number, window, volume))
        return found

    def _root(self, partitions: list[_Partition]) -> _Partition:
        if root := next((each for each in partitions if each.is_root), None):
            return root
        raise UsageError(
            f"{self.name} has no partition with an ext4 or XFS root file system; "
            "LVM, Btrfs and encrypted roots cannot be read"
        )


def _walk(folder: Any, place: str) -> Iterator[Found]:
    for file in folder.sub_file_entries:
        path, mode = f"{place}/{file.name}", file.file_mode
        if not (kind := _KINDS.get(stat.S_IFMT(mode))):
            continue
        target = ""
        if kind == "link":
            target = file.symbolic_link_target
        elif kind.endswith("device"):
            target = "{}:{}".format(*file.device_number)
        attributes = sorted((each.name, each.read()) for each in file.extended_attributes)
        entry = Entry(
            kind,
            stat.S_IMODE(mode),
            file.owner_identifier,
            file.group_identifier,
            target,
            tuple(attributes),
        )
        yield Found(path, entry, file if kind == "file" else None)
        if kind == "directory":
            yield from _walk(file, path)
