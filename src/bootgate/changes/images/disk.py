"""A virtual machine's disk: read as its /etc/fstab mounts it, and edited in a copy."""

import re
import stat
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from bootgate.artifacts.images.builder import scratch_folder
from bootgate.artifacts.images.shipped import Shipped, files
from bootgate.artifacts.images.shipped.volumes import Volume
from bootgate.changes.images import ext4
from bootgate.changes.tree import Edit, Entry, Found

_KINDS = {code: kind for kind, code in ext4.FORMATS.items()}
_KERNELS_SIDE = re.compile(r"\(|/boot/|(/usr)?/lib/(modules|firmware)/|/(vmlinuz|initrd\.img)")


@dataclass
class DiskImage:
    name: str
    shipped: Shipped
    fixed_part: str = "the kernel, the boot loader and the partitions that are not mounted"
    why_not_editable: str = ""

    @property
    def digest(self) -> str:
        return self.shipped.digest

    def walk(self) -> Generator[Found]:
        with files.opened(self.shipped.disk) as found:
            for point, volume in found.mounts.items():
                is_editable = volume.is_ext and len(volume.window.spans) == 1
                if not (is_editable or self.is_fixed(f"{point}/", "")):
                    self.why_not_editable = (
                        f"its {point or '/'} is not ext4 in one piece; try --as-container"
                    )
            yield from _described(found.walk())
            for each in found.volumes:
                place = f"({each.name})"
                if not each.files:
                    each.window.seek(0)
                    yield Found(place, Entry("file", 0o644), each.window)
                elif each not in found.mounts.values():
                    top = each.files.root_directory
                    yield from _described([(place, top)])
                    yield from _described(found.walk(place, top))

    def is_fixed(self, path: str, text: str) -> bool:
        # Each build gives its file systems other ids.
        has_ids = path == "/etc/fstab" and "uuid" in text.lower()
        return has_ids or bool(_KERNELS_SIDE.match(path))

    @contextmanager
    def edited(self, edits: dict[str, Edit]) -> Iterator[str]:
        disk = self.shipped.disk
        with scratch_folder() as scratch:
            with files.opened(disk) as found:
                by_volume: dict[Volume, dict[str, Edit]] = defaultdict(dict)
                for path, edit in edits.items():
                    volume, inside = found.place(path)
                    by_volume[volume][inside] = edit
                for volume, its in by_volume.items():
                    ext4.edit(found.raw, volume.window.spans[0][0], its, scratch)
                replace(disk, path=found.raw, format="raw").convert(
                    scratch / "hybrid.qcow2", "qcow2"
                )
            yield str(scratch / "hybrid.qcow2")


def _described(walk: Iterable[tuple[str, Any]]) -> Iterator[Found]:
    for path, file in walk:
        if not (kind := _KINDS.get(stat.S_IFMT(file.file_mode))):
            continue
        target = ""
        if kind == "link":
            target = file.symbolic_link_target
        elif kind.endswith("device"):
            target = "{}:{}".format(*file.device_number)
        attributes = sorted((each.name, each.read()) for each in file.extended_attributes)
        entry = Entry(
            kind,
            stat.S_IMODE(file.file_mode),
            file.owner_identifier,
            file.group_identifier,
            target,
            tuple(attributes),
        )
        yield Found(path, entry, file if kind == "file" else None)
