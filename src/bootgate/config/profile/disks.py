"""Tell a virtual machine's disk by its content, since image-builder's has no extension."""

import bz2
import contextlib
import gzip
import lzma
import zlib
from pathlib import Path
from typing import Literal

Format = Literal["qcow2", "raw"]
_SECTOR = 512
_ENDINGS = (".qcow2", ".img", ".raw")
_OTHER_FORMATS = {b"KDMV": "VMDK", b"vhdxfile": "VHDX", b"conectix": "VHD", b"<<< ": "VDI"}


def format_of(image: str) -> Format | None:
    """None for a reference or an archive. ValueError for a disk that cannot be booted as it is."""
    # `values.image` has made a file's path absolute.
    if not image.startswith("/"):
        return None
    try:
        with Path(image).open("rb") as file:
            start = file.read(_SECTOR)
    except OSError as error:
        raise ValueError(f"cannot read {image}: {error.strerror}") from None
    if found := _format(start):
        return found
    for magic, name in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise ValueError(f"{image} is a {name} disk; run `qemu-img convert -O qcow2` on it")
    for module in (gzip, lzma, bz2):
        with contextlib.suppress(OSError, EOFError, lzma.LZMAError, zlib.error):
            with module.open(image) as unpacked:
                start = unpacked.read(_SECTOR)
            if _format(start):
                raise ValueError(f"{image} is a compressed disk; unpack it first")
    if image.lower().endswith(_ENDINGS) and not _is_tar(start):
        raise ValueError(f"{image} is no disk: it has neither a qcow2 header nor a partition table")
    return None


def _format(start: bytes) -> Format | None:
    if start.startswith(b"QFI\xfb"):
        return "qcow2"
    return "raw" if start[510:] == b"\x55\xaa" and not _is_tar(start) else None


def _is_tar(start: bytes) -> bool:
    return start[257:262] == b"ustar"
