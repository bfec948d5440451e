"""Tell a disk by its content, however it is packed, since image-builder's has no extension."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

# As QEMU calls them. A VHD of fixed size is a raw disk with a footer.
Format = Literal["qcow2", "raw", "vmdk", "vhdx", "vpc", "vdi"]
ENDINGS = tuple(
    f".{disk}{packed}"
    for disk in ("qcow2", "img", "raw", "vmdk", "ova", "ovf", "vhd", "vhdx", "vdi")
    for packed in ("", ".gz", ".xz", ".bz2", ".zst", ".zip")
)
SECTOR = 512
_FORMATS: dict[tuple[int, bytes], Format] = {
    (0, b"QFI\xfb"): "qcow2",
    (0, b"KDMV"): "vmdk",
    (0, b"vhdxfile"): "vhdx",
    (0, b"conectix"): "vpc",
    (64, b"\x7f\x10\xda\xbe"): "vdi",
    (510, b"\x55\xaa"): "raw",
}
# Ahead of the disk, an archive holds only descriptions, which are smaller than this.
SMALL = 4 << 20


class Damaged(ValueError):
    pass


def _zstd(stream: IO[bytes]) -> IO[bytes]:
    import zstandard

    decompressor = zstandard.ZstdDecompressor(max_window_size=1 << 31)
    return decompressor.stream_reader(stream, read_across_frames=True, closefd=False)


_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    b"BZh": bz2.open,
    b"\x28\xb5\x2f\xfd": _zstd,
    # pzstd begins with a frame that decoders skip.
    b"\x50\x2a\x4d\x18": _zstd,
}


def is_disk(image: str) -> bool:
    """False for a reference or a container's archive. ValueError for a disk that is of no use."""
    # `values.image` has made a file's path absolute.
    if not image.startswith("/"):
        return False
    path = Path(image)
    try:
        start = start_of(path)
    except OSError as error:
        raise ValueError(f"cannot read {image}: {error.strerror}") from None
    refuse_descriptor(image, start)
    is_named_so = _is_disks_name(image)
    try:
        with reading(image):
            start = start_of(path, unpacked=True)
            if is_archive(start):
                return _holds_disk(path)
    except Damaged:
        if is_named_so:
            raise
    if not format_of(start) and is_named_so:
        raise ValueError(
            f"{image} is no disk: it has neither a disk's header nor a partition table"
        )
    return bool(format_of(start))


def format_of(start: bytes) -> Format | None:
    if is_archive(start) or is_compressed(start):
        return None
    return next((_FORMATS[key] for key in _FORMATS if start.startswith(key[1], key[0])), None)


def is_compressed(start: bytes) -> bool:
    return start.startswith(tuple(_COMPRESSIONS))


def is_archive(start: bytes) -> bool:
    return start[257:262] == b"ustar" or start.startswith(b"PK\x03\x04")


def refuse_descriptor(name: str, start: bytes) -> None:
    """QEMU would open whatever such a file names, on this host or on another."""
    if b"# Disk DescriptorFile" in start and not format_of(start) and not is_archive(start):
        advice = "make one file of them with `qemu-img convert -O qcow2`"
    elif name.lower().endswith(".ovf") and not is_archive(start):
        advice = "name its VMDK, or pack them as an OVA"
    else:
        return
    raise ValueError(f"{name} keeps its content in other files; {advice}")


def start_of(path: Path, *, unpacked: bool = False) -> bytes:
    with decompressed(path) if unpacked else path.open("rb") as stream:
        return stream.read(SECTOR)


@contextmanager
def decompressed(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        start = file.peek(SECTOR)
        opener = next((each for key, each in _COMPRESSIONS.items() if start.startswith(key)), None)
        yield opener(file) if opener else file


def members(path: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    """The name, size and content of all but an archive's folders. Only plain files have content."""
    if start_of(path).startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(path) as archive:
            for each in archive.infolist():
                is_plain = each.external_attr >> 28 in (0, 0o10)
                if not each.is_dir():
                    yield each.filename, each.file_size, archive.open(each) if is_plain else None
        return
    with (
        decompressed(path) as stream,
        tarfile.open(fileobj=stream, mode="r|", bufsize=SMALL) as tar,
    ):
        for one in tar:
            if not one.isdir():
                yield one.name, one.size, tar.extractfile(one) if one.isreg() else None
        # The checksum of a compressed stream comes last.
        while stream.read(SMALL):
            pass


@contextmanager
def reading(name: str) -> Iterator[None]:
    """What unpacking says of a bad file becomes `Damaged`. A full disk stays an OSError."""
    import zstandard

    errors = (EOFError, lzma.LZMAError, zlib.error, tarfile.TarError, zipfile.BadZipFile)
    try:
        yield
    # zipfile raises RuntimeError for a password, or a compression that it lacks.
    except (*errors, zstandard.ZstdError, RuntimeError, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise Damaged(f"{name} is damaged or cut short: {error}") from None


def _is_disks_name(name: str) -> bool:
    return name.lower().endswith(ENDINGS)


def _holds_disk(path: Path) -> bool:
    for name, size, content in members(path):
        start = content.read(SECTOR) if content else b""
        if format_of(start) or _is_disks_name(name) or name.endswith(".mf"):
            return True
        if size > SMALL:
            break
    return False
