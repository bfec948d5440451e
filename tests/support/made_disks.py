"""Small disks, made of files alone: partitions, LVM, and real ext4 and XFS file systems."""

import os
import struct
import subprocess
from pathlib import Path

from bootgate.artifacts import debian
from bootgate.artifacts.images.disks import MKE2FS

MIB = 1 << 20
_PV = "a" * 32
_GROUP = """node-vg {
id = "vg-id"
seqno = 2
status = ["RESIZEABLE", "READ", "WRITE"]
extent_size = 2048  # 1 MiB
physical_volumes { pv0 { id = "%s" pe_start = 2048 } }
logical_volumes {
%s
}
}
contents = "Text Format Volume Group"
description = "Write from lvcreate -n \\"x\\" # {"
"""


def folder(place: Path, files: dict[str, str]) -> Path:
    place.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (place / name).write_text(text)
    return place


def ext4(root: Path, *options: str) -> Path:
    tools, image = debian.unpacked(MKE2FS), root.with_suffix(".ext4")
    argv = [*debian.launcher(tools, "usr/sbin/mke2fs"), "-qF", "-t", "ext4", "-d", root]
    env = {"MKE2FS_CONFIG": str(tools / "etc/mke2fs.conf")}
    subprocess.run([*argv, *options, image, "16M"], env=env, check=True)
    return image


def xfs(root: Path, *options: str) -> Path:
    def listed(place):
        for each in sorted(place.iterdir()):
            if each.is_dir():
                yield from (f"{each.name} d--755 0 0", *listed(each))
            else:
                yield f"{each.name} ---644 0 0 {each}"
        yield "$"

    proto, image = root.with_suffix(".proto"), root.with_suffix(".xfs")
    proto.write_text("\n".join(["-", "0 0", "d--755 0 0", *listed(root), ""]))
    image.touch()
    os.truncate(image, 300 * MIB)
    mkfs = debian.launcher(debian.unpacked(["xfsprogs"]), "usr/sbin/mkfs.xfs")
    subprocess.run([*mkfs, "-q", "-p", proto, *options, image], check=True)
    return image


def lvm(target: Path, **volumes: Path) -> Path:
    """The first 3 MiB of each volume lie behind the rest of it."""
    first, sections = 0, []
    with target.open("wb") as file:
        for name, image in volumes.items():
            rest = image.stat().st_size // MIB - 3
            _copy(image, file, (1 + first + rest) * MIB, 0, 3)
            _copy(image, file, (1 + first) * MIB, 3, 3 + rest)
            segments = "\n".join(
                f"segment{n} {{ extent_count = {count} "
                f'stripe_count = 1 stripes = [\n"pv0", {at}\n] }}'
                for n, count, at in ((1, 3, first + rest), (2, rest, first))
            )
            about = f'id = "{name}-id" status = ["VISIBLE"] segment_count = 2'
            sections.append(f"{name} {{ {about}\n{segments} }}")
            first += rest + 3
        text = (_GROUP % (_PV, "\n".join(sections))).encode()
        file.seek(512)
        file.write(struct.pack("<8sQII8s32sQ", b"LABELONE", 1, 0, 32, b"LVM2 001", _PV.encode(), 0))
        file.write(struct.pack("<8Q", MIB, 0, 0, 0, 4096, MIB - 4096, 0, 0))
        # The text begins near the ring's end, and goes on at its start.
        file.seek(4096 + 40)
        file.write(struct.pack("<QQ", MIB - 4096 - 100, len(text)))
        for at, part in ((MIB - 100, text[:100]), (4096 + 512, text[100:])):
            file.seek(at)
            file.write(part)
        file.truncate((1 + first) * MIB)
    return target


def partitioned(target: Path, *parts: Path) -> Path:
    start, entries = 1, b""
    with target.open("wb") as file:
        for part in parts:
            size = part.stat().st_size // MIB
            _copy(part, file, start * MIB, 0, size)
            entries += struct.pack("<4xB3xII", 0x83, start * 2048, size * 2048)
            start += size
        file.seek(446)
        file.write(entries.ljust(64, b"\0") + b"\x55\xaa")
        file.truncate(start * MIB)
    return target


def _copy(source, file, offset, first_mib, end_mib):
    zeros = bytes(MIB)
    with source.open("rb") as content:
        content.seek(first_mib * MIB)
        for number in range(end_mib - first_mib):
            if (chunk := content.read(MIB)) != zeros:
                file.seek(offset + number * MIB)
                file.write(chunk)
