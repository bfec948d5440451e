"""Write files into a tar, the same bytes every time: an image layer, or input for an engine."""

import io
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from bootgate.artifacts import store


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Folder:
    mode: int = 0o755


@dataclass(frozen=True)
class File:
    """A file with a mode of its own. Others are executable if they are programs or scripts."""

    source: Path
    mode: int


Entry = bytes | Path | File | Link | Folder
Files = Mapping[str, Entry]


def write(target: Path, files: Files, *, parents: bool = True) -> Path:
    """Without `parents`, unpacking leaves existing folders, and links to folders, as they are."""
    entries = dict(files)
    for path in files if parents else ():
        for parent in PurePosixPath(path).parents[:-1]:
            entries.setdefault(str(parent), Folder())
    with tarfile.TarFile(target, "w", copybufsize=1 << 20) as tar:
        for path in sorted(entries):
            _add(tar, tarfile.TarInfo(path), entries[path])
    return target


def fingerprint(files: Files) -> list[tuple[str, str]]:
    """What a cache key needs to know of `files`. It reads them all."""
    return [(path, _describe(entry)) for path, entry in sorted(files.items())]


def _describe(entry: Entry) -> str:
    if isinstance(entry, File):
        return f"{entry.mode:o} {store.file_digest(entry.source)}"
    return store.file_digest(entry) if isinstance(entry, Path) else repr(entry)


def _add(tar: tarfile.TarFile, info: tarfile.TarInfo, entry: Entry) -> None:
    if isinstance(entry, Link):
        info.type, info.linkname, info.mode = tarfile.SYMTYPE, entry.target, 0o777
        tar.addfile(info)
    elif isinstance(entry, Folder):
        info.type, info.mode = tarfile.DIRTYPE, entry.mode
        tar.addfile(info)
    else:
        source = entry.source if isinstance(entry, File) else entry
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as content:
            # Judged by content, since a wheel or a checkout may have lost the mode.
            runs = content.read(4).startswith((b"#!", b"\x7fELF"))
            info.mode = entry.mode if isinstance(entry, File) else 0o755 if runs else 0o644
            info.size = content.seek(0, io.SEEK_END)
            content.seek(0)
            tar.addfile(info, content)
