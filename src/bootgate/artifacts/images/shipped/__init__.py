"""A disk as it is shipped: unpacked into the cache, checked, and read with no mount."""

import functools
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bootgate.artifacts import store
from bootgate.artifacts.images.builder import scratch_folder
from bootgate.artifacts.images.shipped import packing
from bootgate.config.profile import disks
from bootgate.core import events
from bootgate.core.errors import HostError
from bootgate.machines.qemu.disk import Disk


@dataclass(frozen=True)
class Shipped:
    """The user's file, as it was when `stamp` was taken."""

    path: Path
    stamp: str

    @cached_property
    def digest(self) -> str:
        with events.span("step", f"read {self.path.name}"):
            return f"sha256:{store.file_digest(self.path)}"

    @cached_property
    def disk(self) -> Disk:
        """A sound qcow2 or raw disk: the file itself, or else a copy in the cache."""
        name, format_ = str(self.path), disks.format_of(disks.start_of(self.path))
        if format_ in ("qcow2", "raw"):
            (disk := Disk(self.path, format_, name)).require_sound()
            return disk
        return Disk(self._unpacked / "disk", "qcow2", name)

    @property
    def format(self) -> str:
        """That of the disk inside the packing, which tells what it was made for."""
        is_own = self.disk.path == self.path
        return self.disk.format if is_own else (self._unpacked / "format").read_text()

    def require_unchanged(self) -> None:
        """What was learnt of another disk must not go under this digest."""
        if _stamp(self.path) != self.stamp:
            raise HostError(f"{self.path} has changed since its digest was taken")

    @cached_property
    def _unpacked(self) -> Path:
        def unpack(into: Path) -> None:
            with events.span("step", f"unpack {self.path.name}"), scratch_folder() as scratch:
                inner = packing.unpack(self.path, scratch)
                inner.require_sound()
                inner.convert(into / "disk", "qcow2")
            (into / "format").write_text(inner.format)
            self.require_unchanged()

        return store.cached("unpacked-disks", self.digest, unpack)


def at(path: str, stamp: str | None = None) -> Shipped:
    """With `stamp`, the file must be as it was then."""
    found = _known(Path(path), stamp or _stamp(Path(path)))
    found.require_unchanged()
    return found


_known = functools.cache(Shipped)


def _stamp(path: Path) -> str:
    try:
        seen = path.stat()
    except OSError as error:
        raise HostError(f"cannot read {path}: {error.strerror}") from None
    return f"{seen.st_ino}:{seen.st_size}:{seen.st_mtime_ns}"
