"""One file that holds a disk. It is only ever read: each machine writes to an overlay."""

import json
import re
import struct
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from bootgate.config.profile.disks import SECTOR, Format
from bootgate.core import paths
from bootgate.core.errors import HostError, UsageError
from bootgate.machines.qemu import programs

# As on a cloud, a small image gets room to grow into.
_LEAST_BYTES = 20 << 30
# `qemu-img check` found only leaks, or has no check for the format.
_SOUND = (0, 3, 63)
_PROTECTIVE_MBR = 0xEE
_GPT_SECTORS = 34
_DIFFERENCING_VHD = b"\0\0\0\4"
_SECONDS = 3600


class Patch(NamedTuple):
    """These many bytes of a disk are all to be `byte`."""

    offset: int
    size: int
    byte: int


@dataclass(frozen=True)
class Disk:
    path: Path
    # Always stated: a raw disk must not be taken for whatever its first sector claims to be.
    format: Format
    # What the user calls it.
    name: str

    def require_sound(self) -> None:
        self._require_alone()
        checked = programs.image_tool(
            "check", "-f", self.format, self.path, timeout=_SECONDS, check=False
        )
        if checked.code not in _SOUND:
            raise self._damaged(checked.stderr or checked.stdout)
        if self.format != "qcow2":
            # QEMU would read zeros beyond the file's end.
            extents = json.loads(self._tool("map", "--output=json", "-f", self.format, self.path))
            ends = (each["offset"] + each["length"] for each in extents if "offset" in each)
            if max(ends, default=0) >= self.path.stat().st_size + SECTOR:
                raise self._damaged("some of its blocks lie beyond the file's end")
        if (end := self._partitions_end()) > (size := self._about["virtual-size"]):
            raise self._damaged(f"its partitions take {end} bytes, and it has {size}")

    def needs_uefi(self) -> bool:
        """A GPT disk whose first sector holds no code for a BIOS to run."""
        return self._start[450] == _PROTECTIVE_MBR and not any(self._start[90:440])

    def convert(self, target: Path, format_: Format) -> None:
        self._tool("convert", "-f", self.format, "-O", format_, self.path, target)

    def overlay(self, target: Path, patches: Sequence[Patch] = ()) -> None:
        size = max(self._about["virtual-size"], _LEAST_BYTES)
        backing = ("-b", self.path, "-F", self.format)
        programs.image_tool("create", "-f", "qcow2", *backing, target, str(size))
        if patches:
            writes = (f"--cmd=write -P {each.byte} {each.offset} {each.size}" for each in patches)
            programs.image_tool("-f", "qcow2", *writes, target, program="qemu-io")

    def _require_alone(self) -> None:
        """The headers are read first, since QEMU opens some of the files that they name."""
        with self.path.open("rb") as file:
            header = file.read(1 << 16).ljust(SECTOR, b"\0")
        other = None
        if self.format == "vpc" and header[60:64] == _DIFFERENCING_VHD:
            other = "its parent"
        elif self.format == "vmdk":
            text = header[SECTOR:].partition(b"\0")[0]
            extents = re.findall(rb"(?m)^\s*(?:RW|RDONLY|NOACCESS)\s+\d+\s+(\w+)", text)
            # With no capacity of its own, it is only a list of extents.
            if not any(header[12:20]) or extents != [b"SPARSE"]:
                other = "other extents"
        if not other:
            details = self._about.get("format-specific", {}).get("data", {})
            other = self._about.get("backing-filename") or details.get("data-file")
        if other:
            raise UsageError(
                f"{self.name} keeps part of its content in {other}, which its digest would not "
                "cover; make one file of them with `qemu-img convert -O qcow2`"
            )
        if self._about.get("encrypted"):
            raise UsageError(f"{self.name} is encrypted; give bootgate a plain copy")

    def _partitions_end(self) -> int:
        start = self._start
        if start[SECTOR:].startswith(b"EFI PART"):
            ends = [last + 1 for (last,) in struct.iter_unpack("<40xQ80x", start[2 * SECTOR :])]
        elif start[510:SECTOR] == b"\x55\xaa":
            entries = struct.iter_unpack("<4xB3xII", start[446:510])
            ends = [at + size for kind, at, size in entries if kind not in (0, _PROTECTIVE_MBR)]
        else:
            ends = []
        return max(ends, default=0) * SECTOR

    @cached_property
    def _start(self) -> bytes:
        with tempfile.TemporaryDirectory(dir=paths.cache()) as folder:
            copy = Path(folder, "start")
            count = f"count={_GPT_SECTORS}"
            self._tool("dd", "-f", self.format, count, f"if={self.path}", f"of={copy}")
            return copy.read_bytes().ljust(_GPT_SECTORS * SECTOR, b"\0")

    @cached_property
    def _about(self) -> dict[str, Any]:
        return dict(json.loads(self._tool("info", "--output=json", "-f", self.format, self.path)))

    def _tool(self, *arguments: str | Path) -> str:
        done = programs.image_tool(*arguments, timeout=_SECONDS, check=False)
        if done.ok:
            return done.stdout
        if done.code != 1 or re.search(r"while writing|No space left|quota|\block\b", done.stderr):
            raise HostError(done.describe())
        if self.format == "vhdx" and "not supported" in done.stderr:
            raise UsageError(
                f"{self.name} has a parent disk, or sectors of 4 KiB; QEMU reads neither"
            )
        raise self._damaged(done.stderr)

    def _damaged(self, said: str) -> UsageError:
        first = said.strip().partition("\n")[0].replace(str(self.path), self.name)
        return UsageError(f"{self.name} is damaged or cut short: {first}")
