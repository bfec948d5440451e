"""The user's disk, which is only ever read: each machine writes to an overlay of its own."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bootgate.config.profile.disks import Format
from bootgate.core import paths
from bootgate.core.errors import UsageError
from bootgate.machines.qemu import programs

# As on a cloud, a small image gets room to grow into.
_LEAST_BYTES = 20 << 30
_LEAKS_ONLY = 3
_PROTECTIVE_MBR = 0xEE


@dataclass(frozen=True)
class Disk:
    path: Path
    # Always stated: a raw disk must not be taken for whatever its first sector claims to be.
    format: Format

    def require_sound(self) -> None:
        about = self._about()
        details = about.get("format-specific", {}).get("data", {})
        if other := about.get("backing-filename") or details.get("data-file"):
            raise UsageError(
                f"{self.path} keeps part of its content in {other}, which its digest would not "
                "cover; make one file of them with `qemu-img convert -O qcow2`"
            )
        if about.get("encrypted"):
            raise UsageError(f"{self.path} is encrypted; give bootgate a plain copy")
        if self.format == "qcow2":
            checked = programs.image_tool("check", "-f", "qcow2", self.path, check=False)
            if checked.code not in (0, _LEAKS_ONLY):
                said = (checked.stderr or checked.stdout).strip().partition("\n")[0]
                raise UsageError(f"{self.path} is damaged or cut short: {said}")

    def needs_uefi(self) -> bool:
        """A GPT disk whose first sector holds no code for a BIOS to run."""
        with tempfile.TemporaryDirectory(dir=paths.cache()) as folder:
            copy = Path(folder, "sector")
            programs.image_tool("dd", "-f", self.format, "count=1", f"if={self.path}", f"of={copy}")
            sector = copy.read_bytes().ljust(512, b"\0")
        return sector[450] == _PROTECTIVE_MBR and not any(sector[90:440])

    def overlay(self, target: Path) -> None:
        size = max(self._about()["virtual-size"], _LEAST_BYTES)
        backing = ("-b", self.path, "-F", self.format)
        programs.image_tool("create", "-f", "qcow2", *backing, target, str(size))

    def _about(self) -> dict[str, Any]:
        told = programs.image_tool(
            "info", "--output=json", "-f", self.format, self.path, check=False
        )
        if not told.ok:
            raise UsageError(f"{self.path} cannot be used as a disk: {told.stderr.strip()}")
        about: dict[str, Any] = json.loads(told.stdout)
        return about
