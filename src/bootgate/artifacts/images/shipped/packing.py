"""Take the one disk out of a compressed file, an OVA, or another archive."""

import os
import posixpath
import re
from pathlib import Path
from typing import IO
from urllib.parse import unquote
from xml.etree import ElementTree

from bootgate.artifacts import store
from bootgate.config import userfile
from bootgate.config.profile import disks
from bootgate.core import interrupts
from bootgate.core.errors import UsageError
from bootgate.machines.qemu.disk import Disk

_CHUNK = 1 << 20
_ZEROS = bytes(_CHUNK)
_MOST_MEMBERS = 100
_CHECKSUM = re.compile(r"(?i)SHA[\d-]+ ?\((?P<name>.+)\) ?= ?(?P<sum>[0-9a-f]+)")
# As sha256sum writes it.
_PLAIN_CHECKSUM = re.compile(r"(?i)(?P<sum>[0-9a-f]+) [ *]?(?P<name>.+)")
_ALGORITHMS = {40: "sha1", 64: "sha256", 128: "sha512"}


def unpack(path: Path, scratch: Path) -> Disk:
    """No name in an archive is ever used as a path on this host."""
    name = str(path)
    try:
        with disks.reading(name):
            # A CI system zips an OVA once more.
            for folder in (scratch / "outer", scratch / "inner"):
                if disks.is_archive(disks.start_of(path, unpacked=True)):
                    folder.mkdir()
                    path = _one_disk(name, _extract(name, path, folder))
            if disks.is_compressed(disks.start_of(path)):
                with disks.decompressed(path) as stream:
                    path = _copy(stream, scratch / "decompressed")
    except ValueError as error:
        raise UsageError(str(error)) from None
    if not (format_ := disks.format_of(disks.start_of(path))):
        raise UsageError(f"{name} holds no disk")
    return Disk(path, format_, name)


def _extract(archive: str, path: Path, scratch: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for given, _, content in disks.members(path):
        name = posixpath.normpath(given)
        if not content or name.split("/")[0] in ("", ".."):
            raise ValueError(f"{archive} holds {given!r}, which is a link or lies outside it")
        if name in files or len(files) == _MOST_MEMBERS:
            raise ValueError(f"{archive} holds {given!r} twice, or over {_MOST_MEMBERS} files")
        # What macOS adds beside each file.
        if not posixpath.basename(name).startswith("._"):
            files[name] = _copy(content, scratch / str(len(files)))
    return files


def _one_disk(archive: str, files: dict[str, Path]) -> Path:
    for name, file in files.items():
        if name.lower().endswith(".ovf"):
            _require_references(archive, name, files)
        elif name.lower().endswith(".mf"):
            _require_checksums(archive, name, files)
        else:
            disks.refuse_descriptor(f"{name} in {archive}", disks.start_of(file))
    starts = {name: disks.start_of(file, unpacked=True) for name, file in files.items()}
    found = [name for name in files if disks.format_of(starts[name])]
    found = found or [name for name in files if disks.is_archive(starts[name])]
    if len(found) > 1:
        raise ValueError(f"{archive} holds several disks ({', '.join(found)}); a node gets one")
    if not found:
        raise ValueError(f"{archive} holds no disk, only {', '.join(files)}")
    return files[found[0]]


def _require_references(archive: str, descriptor: str, files: dict[str, Path]) -> None:
    try:
        envelope = ElementTree.parse(files[descriptor])
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise ValueError(f"{descriptor} in {archive} is damaged: {error}") from None
    for element in envelope.iterfind(".//{*}References/{*}File"):
        said = {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
        file = _beside(archive, descriptor, said.get("href", ""), files)
        if said.get("size", str(size := file.stat().st_size)) != str(size):
            raise ValueError(
                f"{archive} is damaged or cut short: {said['href']} has {size} bytes, "
                f"and {descriptor} says {said['size']}"
            )


def _require_checksums(archive: str, manifest: str, files: dict[str, Path]) -> None:
    for line in filter(str.strip, userfile.read_text(files[manifest]).splitlines()):
        said = _CHECKSUM.fullmatch(line.strip()) or _PLAIN_CHECKSUM.fullmatch(line.strip())
        if not (said and (algorithm := _ALGORITHMS.get(len(said["sum"])))):
            raise ValueError(
                f"{manifest} in {archive} has a line that is no checksum: {line[:80]!r}"
            )
        name, expected = said["name"], said["sum"].lower()
        if store.file_digest(_beside(archive, manifest, name, files), algorithm) != expected:
            raise ValueError(f"{archive} is damaged: {name} lacks the checksum in {manifest}")


def _beside(archive: str, referrer: str, name: str, files: dict[str, Path]) -> Path:
    for form in (name, unquote(name)):
        if file := files.get(posixpath.normpath(posixpath.join(posixpath.dirname(referrer), form))):
            return file
    raise ValueError(f"{referrer} refers to {name!r}, which is not in {archive}")


def _copy(source: IO[bytes], target: Path) -> Path:
    """Zeros become holes, so a raw disk takes only the room of what it holds."""
    with target.open("wb") as file:
        while chunk := source.read(_CHUNK):
            if interrupts.received():
                raise interrupts.Interrupted("unpacking a disk")
            if chunk == _ZEROS:
                file.seek(_CHUNK, os.SEEK_CUR)
            else:
                file.write(chunk)
        file.truncate()
    return target
