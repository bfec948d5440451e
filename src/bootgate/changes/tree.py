"""Every file of an image, read once. Text waits in a scratch file, so memory stays small."""

import hashlib
import os
import posixpath
from collections.abc import Collection, Generator, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from bootgate.core import interrupts

Kind = Literal["file", "directory", "link", "character device", "block device", "fifo"]
RPM_DATABASES = ("/var/lib/rpm/rpmdb.sqlite", "/usr/lib/sysimage/rpm/rpmdb.sqlite")
DPKG, APK = "/var/lib/dpkg", "/lib/apk/db/installed"
_CHUNK = 1 << 20
_MOST_LINKS = 40


class Entry(NamedTuple):
    """All that is compared of a file. Its times are not."""

    kind: Kind
    mode: int
    uid: int = 0
    gid: int = 0
    # A link's target, or a device's numbers.
    target: str = ""
    attributes: tuple[tuple[str, bytes], ...] = ()
    digest: str = ""


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Found(NamedTuple):
    path: str
    # None removes what an earlier one gave.
    entry: Entry | None
    content: Readable | None = None
    # The earlier path that this is a hard link to.
    same_as: str = ""


class Edit(NamedTuple):
    """What a path is to be in a hybrid. With no entry, it is removed."""

    entry: Entry | None
    content: Path | None = None
    # Whether something of another kind stands there now.
    replaces: bool = False


class Image(Protocol):
    name: str
    # What `is_fixed` covers, in words.
    fixed_part: str
    # Known once it has been walked.
    why_not_editable: str

    @property
    def digest(self) -> str: ...

    def walk(self) -> Generator[Found]: ...

    def is_fixed(self, path: str, text: str) -> bool:
        """Whether a hybrid can only have this path as the image that it is built on has it."""

    def edited(self, edits: dict[str, Edit]) -> AbstractContextManager[str]:
        """A copy with these edits, as `--image` takes it. It is removed afterwards."""


@dataclass
class Tree:
    image: Image
    spool: Path
    entries: dict[str, Entry] = field(default_factory=dict)
    # By digest: the offset and size in the spool.
    kept: dict[str, tuple[int, int]] = field(default_factory=dict)
    # By digest: where in a walk of the image that content comes.
    places: dict[str, int] = field(default_factory=dict)

    def resolve(self, path: str) -> str:
        """With every link in it followed, as far as the kernel would."""
        here, left, hops = "/", path.split("/")[::-1], _MOST_LINKS
        while left:
            step = posixpath.normpath(posixpath.join(here, left.pop()))
            if hops and (entry := self.entries.get(step)) and entry.kind == "link":
                here = "/" if entry.target.startswith("/") else here
                left, hops = left + entry.target.split("/")[::-1], hops - 1
            else:
                here = step
        return here

    def content(self, path: str) -> bytes | None:
        """Of a text file or a package database."""
        entry = self.entries.get(path)
        if not entry or entry.digest not in self.kept:
            return None
        offset, size = self.kept[entry.digest]
        with self.spool.open("rb") as file:
            return os.pread(file.fileno(), size, offset)

    def text(self, path: str) -> str | None:
        """It gives the same bytes again if it is encoded with `surrogateescape`."""
        content = None if path in RPM_DATABASES else self.content(path)
        return None if content is None else content.decode(errors="surrogateescape")

    def fetch(self, paths: Collection[str], folder: Path) -> None:
        """Put these files in `folder`, each under its digest."""
        digests = {self.entries[path].digest for path in paths if path in self.entries}
        wanted = {digest for digest in digests if digest and not (folder / digest).exists()}
        for path in paths:
            if (content := self.content(path)) is not None:
                (folder / self.entries[path].digest).write_bytes(content)
                wanted.discard(self.entries[path].digest)
        places = {self.places[digest]: digest for digest in wanted}
        with closing(self.image.walk()) as walk:
            for place, found in zip(range(max(places, default=-1) + 1), walk, strict=False):
                if found.content and place in places:
                    with (folder / places[place]).open("wb") as file:
                        while chunk := found.content.read(_CHUNK):
                            file.write(chunk)


def folders_above(path: str) -> Iterator[str]:
    """The nearest first, and without the root."""
    while (path := posixpath.dirname(path)) not in ("/", ""):
        yield path


def read(image: Image, spool: Path) -> Tree:
    tree = Tree(image, spool)
    with spool.open("wb") as kept, closing(image.walk()) as walk:
        for place, (path, entry, content, same_as) in enumerate(walk):
            if interrupts.received():
                raise interrupts.Interrupted(f"reading {image.name}")
            if not entry:
                del tree.entries[path]
                continue
            if not content:
                tree.entries[path] = tree.entries.get(same_as, entry)
                continue
            start, digest, chunk = kept.tell(), hashlib.sha256(), content.read(_CHUNK)
            is_text = len(chunk) < _CHUNK and b"\0" not in chunk
            keep = is_text or path in (*RPM_DATABASES, f"{DPKG}/status", APK, f"/usr{APK}")
            while chunk:
                digest.update(chunk)
                if keep:
                    kept.write(chunk)
                chunk = content.read(_CHUNK)
            tree.entries[path] = entry._replace(digest=digest.hexdigest())
            tree.places.setdefault(digest.hexdigest(), place)
            if keep:
                tree.kept[tree.entries[path].digest] = start, kept.tell() - start
    return tree
