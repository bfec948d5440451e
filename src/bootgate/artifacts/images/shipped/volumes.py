"""A raw disk's partitions and LVM volumes, each as a file.

LVM's metadata is read here since libvslvm does not tell where a volume lies, which editing needs.
"""

import io
import itertools
import json
import os
import re
import struct
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyfsext
import pyfsxfs

from bootgate.artifacts import system
from bootgate.config.profile.disks import SECTOR
from bootgate.core import process

_EXTENDED = ("0x5", "0xf", "0x85")
_TOKEN = re.compile(r'#.*|"(?:\\.|[^"\\])*"|\[[^\]]*\]|[{}=]|[^\s{}=]+')


class Window(io.RawIOBase):
    """Stretches of the disk, one after the other. Each is a start and a size."""

    def __init__(self, disk: int, spans: Sequence[tuple[int, int]]) -> None:
        self.disk, self.spans, self._at = disk, spans, 0
        self.size = sum(size for _, size in spans)

    def locate(self, offset: int, size: int) -> Iterator[tuple[int, int]]:
        """Where on the disk these bytes are."""
        for start, length in self.spans:
            if (taken := min(size, length - offset)) > 0:
                yield start + offset, taken
                size -= taken
            offset = max(0, offset - length)

    def at(self, offset: int, size: int) -> bytes:
        return b"".join(os.pread(self.disk, n, start) for start, n in self.locate(offset, size))

    def read(self, size: int = -1, /) -> bytes:
        data = self.at(self._at, size)
        self._at += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._at = offset + (0, self._at, self.size)[whence]
        return self._at

    def tell(self) -> int:
        return self._at


@dataclass(eq=False)
class Volume:
    # "partition 2", or "volume vg-root".
    name: str
    window: Window
    # A pattern for the names that its place gives it in /etc/fstab.
    place: str

    @cached_property
    def files(self) -> Any:
        """A volume of pyfsext or pyfsxfs, which are used alike. None for any other content."""
        for reader in (pyfsext, pyfsxfs) if self.window.size > 2 * SECTOR else ():
            # One with a feature that they lack need not be one that matters.
            with suppress(OSError):
                if reader.check_volume_signature_file_object(self.window):
                    return reader.open_file_object(self.window)
        return None

    @property
    def is_ext(self) -> bool:
        return isinstance(self.files, pyfsext.volume)

    @property
    def needs_recovery(self) -> bool:
        """Only ext4 says so in its superblock."""
        return self.is_ext and bool(self.window.at(1120, 1)[0] & 0x4)

    def extents(self, file: Any) -> list[tuple[int, int]]:
        """Each is a start in this volume, and a size."""
        told = [file.get_extent(number)[:2] for number in range(file.number_of_extents)]
        if self.is_ext:
            return told
        # XFS numbers blocks as if each allocation group's size were a power of two.
        block, blocks, log = struct.unpack(">4xI76xI36xB", self.window.at(0, 125))
        gap = block * ((1 << log) - blocks)
        return [(start - start // (block << log) * gap, size) for start, size in told]

    def is_called(self, source: str) -> bool:
        """`source` is the first field of a line in /etc/fstab."""
        source = re.sub(r"^/dev/disk/by-(\w*(?:uuid|label))/", r"\1=", source).replace('"', "")
        names = [self.place]
        if self.files:
            own = uuid.UUID(bytes=self.window.at(1128 if self.is_ext else 32, 16))
            names += [f"UUID={own}", f"LABEL={re.escape(self.files.label or '')}"]
        return bool(re.fullmatch("|".join(names), source, re.IGNORECASE))


def find(raw: Path, disk: int) -> list[Volume]:
    """`disk` is `raw`, opened. A partition that LVM divides gives way to its volumes."""
    system.require("util-linux", purpose="Reading a disk's partition table")
    argv = ("partx", "--raw", "--noheadings", "--output=NR,START,SECTORS,TYPE,UUID,NAME", raw)
    found, physical = [], {}
    groups: dict[str, Any] = {}
    for line in process.run(argv, timeout=60, check=False).stdout.splitlines():
        number, start, sectors, kind, own, label = line.split(" ")
        window = Window(disk, [(int(start) * SECTOR, int(sectors) * SECTOR)])
        if header := _lvm_header(window):
            physical[header[:32].decode()] = window.spans[0][0]
            groups |= _lvm_groups(window, header)
        elif kind not in _EXTENDED:
            device = rf"/dev/((s|v|xv|h)da|nvme0n1p){number}"
            label = re.escape(label.replace("\\x20", " "))
            place = f"{device}|PARTUUID={own}|PARTLABEL={label}"
            found.append(Volume(f"partition {number}", window, place))
    for name, group in groups.items():
        found += _logical_volumes(disk, name, group, physical)
    return found


def _lvm_header(window: Window) -> bytes | None:
    for sector in (window.at(number * SECTOR, SECTOR) for number in range(4)):
        if sector.startswith(b"LABELONE") and sector[24:32] == b"LVM2 001":
            return sector[int.from_bytes(sector[20:24], "little") :]
    return None


def _lvm_groups(window: Window, header: bytes) -> dict[str, Any]:
    # Two lists of areas follow the id and the size: for data, and for metadata.
    areas = struct.iter_unpack("<QQ", header[40:200])
    list(itertools.takewhile(any, areas))
    start, size = next(areas, (0, 0))
    if not size:
        return {}
    offset, length = struct.unpack("<QQ", window.at(start + 40, 16))
    # The area is a ring, which goes on after its header.
    text = window.at(start + offset, min(length, size - offset))
    text += window.at(start + SECTOR, length - len(text))
    tokens = _TOKEN.findall(text.rstrip(b"\0").decode(errors="replace"))
    parsed = _section(token for token in tokens if token[0] != "#")
    return {name: group for name, group in parsed.items() if isinstance(group, dict)}


def _section(tokens: Iterator[str]) -> dict[str, Any]:
    found = {}
    for key in itertools.takewhile(lambda token: token != "}", tokens):
        is_section = next(tokens, "") == "{"
        found[key] = _section(tokens) if is_section else json.loads(next(tokens, ""), strict=False)
    return found


def _logical_volumes(
    disk: int, group_name: str, group: dict[str, Any], physical: dict[str, int]
) -> Iterator[Volume]:
    """Linear ones, as installers make them. Thin, striped and RAID volumes are left out."""
    extent = group["extent_size"] * SECTOR
    starts = {
        name: physical[own] + each["pe_start"] * SECTOR
        for name, each in group["physical_volumes"].items()
        if (own := each["id"].replace("-", "")) in physical
    }
    for name, volume in group.get("logical_volumes", {}).items():
        segments = [volume[f"segment{n + 1}"] for n in range(volume["segment_count"])]
        if not all(each.get("stripe_count") == 1 for each in segments):
            continue
        placed = [(*each["stripes"], each["extent_count"]) for each in segments]
        if "VISIBLE" not in volume["status"] or any(on not in starts for on, _, _ in placed):
            continue
        spans = [(starts[on] + first * extent, count * extent) for on, first, count in placed]
        mapped = "-".join(each.replace("-", "--") for each in (group_name, name))
        ids = (group["id"] + volume["id"]).replace("-", "")
        names = [f"/dev/{group_name}/{name}", f"/dev/mapper/{mapped}"]
        names += [f"/dev/disk/by-id/dm-name-{mapped}", f"/dev/disk/by-id/dm-uuid-LVM-{ids}"]
        yield Volume(f"volume {mapped}", Window(disk, spans), "|".join(map(re.escape, names)))
