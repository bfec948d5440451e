"""An image's files as its layers give them, the lowest first.

An engine's export of a container would lack most extended attributes, and would have the engine's
own /etc/hosts, /etc/hostname, /etc/resolv.conf and /etc/mtab in place of the image's.
"""

import posixpath
import tarfile
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from bootgate.changes.tree import Edit, Entry, Found, Kind, folders_above

_KINDS: dict[bytes, Kind] = {
    tarfile.DIRTYPE: "directory",
    tarfile.SYMTYPE: "link",
    tarfile.CHRTYPE: "character device",
    tarfile.BLKTYPE: "block device",
    tarfile.FIFOTYPE: "fifo",
}
_TYPES = {kind: code for code, kind in _KINDS.items()}
_ATTRIBUTE = "SCHILY.xattr."
_OVERLAYS_OWN = (f"{_ATTRIBUTE}trusted.overlay.", f"{_ATTRIBUTE}user.overlay.")
# The engine puts its own over these in every container, a node too.
COVERED = ("/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/mtab")
_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
_ZSTD = b"\x28\xb5\x2f\xfd"


def walk(layers: Iterable[IO[bytes]]) -> Generator[Found]:
    """A path may come again. One that a later layer removes comes with no entry."""
    # By folder: each path in it, and the last layer that had it.
    children: dict[str, dict[str, int]] = defaultdict(dict)

    def remove(paths: list[str], layer: int) -> Iterator[Found]:
        while paths:
            folder = posixpath.dirname(path := paths.pop())
            # A whiteout hides only what the lower layers hold.
            paths += children[path]
            if children[folder].get(path, layer) < layer:
                del children[folder][path]
                yield Found(path, None)

    for layer, stream in enumerate(layers):
        for found in _members(stream):
            folder, name = posixpath.split(found.path)
            for above in folders_above(found.path):
                siblings = children[posixpath.dirname(above)]
                if siblings.get(above) == layer:
                    break
                if above not in siblings:
                    yield Found(above, Entry("directory", 0o755))
                siblings[above] = layer
            if name == _OPAQUE:
                yield from remove(list(children[folder]), layer)
            elif name.startswith(_WHITEOUT):
                yield from remove([posixpath.join(folder, name.removeprefix(_WHITEOUT))], layer)
            elif name and found.entry:
                if found.entry.kind != "directory":
                    yield from remove(list(children.get(found.path, ())), layer)
                children[folder][found.path] = layer
                yield found


def write(target: Path, edits: dict[str, Edit]) -> Path:
    with tarfile.TarFile(target, "w", copybufsize=1 << 20) as tar:
        for path, (entry, content, _) in sorted(edits.items()):
            if not entry:
                continue
            member = tarfile.TarInfo(path[1:])
            member.type = _TYPES.get(entry.kind, tarfile.REGTYPE)
            member.mode, member.uid, member.gid = entry.mode, entry.uid, entry.gid
            member.pax_headers = {
                _ATTRIBUTE + name: value.decode(errors="surrogateescape")
                for name, value in entry.attributes
            }
            if entry.kind == "link":
                member.linkname = entry.target
            elif entry.target:
                member.devmajor, member.devminor = map(int, entry.target.split(":"))
            with ExitStack() as stack:
                member.size = content.stat().st_size if content else 0
                tar.addfile(member, stack.enter_context(content.open("rb")) if content else None)
    return target


def _members(stream: IO[bytes]) -> Iterator[Found]:
    start = stream.read(len(_ZSTD))
    stream.seek(0)
    if start == _ZSTD:
        import zstandard

        stream = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
    if not start:
        return
    with tarfile.open(fileobj=stream, mode="r|*", bufsize=1 << 16) as tar:
        while member := tar.next():
            # It would remember every member.
            tar.members.clear()  # type: ignore[attr-defined]
            path = _absolute(member.name)
            # Docker leaves its empty mount points in some of the layers that it commits.
            if path in COVERED and (member.isreg(), member.size, member.mode) == (True, 0, 0o755):
                continue
            attributes = sorted(
                (name.removeprefix(_ATTRIBUTE), value.encode(errors="surrogateescape"))
                for name, value in member.pax_headers.items()
                if name.startswith(_ATTRIBUTE) and not name.startswith(_OVERLAYS_OWN)
            )
            is_device = member.ischr() or member.isblk()
            entry = Entry(
                _KINDS.get(member.type, "file"),
                member.mode & 0o7777,
                member.uid,
                member.gid,
                f"{member.devmajor}:{member.devminor}" if is_device else member.linkname,
                tuple(attributes),
            )
            content = tar.extractfile(member) if member.isreg() else None
            same_as = _absolute(member.linkname) if member.islnk() else ""
            yield Found(path, entry, content, same_as)


def _absolute(name: str) -> str:
    return posixpath.normpath(f"/{name.lstrip('/')}")
