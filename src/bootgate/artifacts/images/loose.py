"""Manifests, charts and image archives that someone put in an --assets folder by hand."""

import functools
import re
import tarfile
import zlib
from contextlib import suppress
from pathlib import Path

from bootgate.artifacts import store
from bootgate.artifacts.images import archives
from bootgate.artifacts.images.references import LOCAL, last_part
from bootgate.artifacts.reference import Reference
from bootgate.core.errors import UsageError

# Their last part is that of calico/node.
_NODE_IMAGES = ("docker.io/kindest/node:", f"{LOCAL}/node:")


class LooseFiles:
    """Those in the folder itself, and one level down, as in an unpacked release."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._used: set[Path] = set()

    def is_empty(self) -> bool:
        return not self._ending(".yaml", ".yml", *archives.ENDINGS)

    def with_checksum(self, sha256: str) -> Path | None:
        return next((path for path in self._pinnable() if store.file_digest(path) == sha256), None)

    def file(self, url: str, sha256: str) -> Path | None:
        """The file at `url`, under any name. Another file under its name is refused."""
        if found := self.with_checksum(sha256):
            return found
        for namesake in self._pinnable():
            if namesake.name == url.rpartition("/")[2]:
                raise UsageError(
                    f"{namesake} is not {url}: its SHA-256 is {store.file_digest(namesake)}, and "
                    f"the pinned one is {sha256}. To use a manifest of your own, or of another "
                    "release, name it as `cniManifest` or `cniChart` in a profile"
                )
        return None

    def image(self, ref: str, arch: str) -> archives.Member | None:
        """The image whose name, or else whose file's name, is the most like `ref`."""
        likeness = {member: _likeness(member, ref) for member in self._members}
        if not (best := max(likeness.values(), default=0)):
            return None
        alike = [member for member in likeness if likeness[member] == best]
        usable = {member.id: member for member in alike if member.arch == arch}
        if not usable:
            raise UsageError(
                f"{alike[0].archive} is built for {alike[0].arch}, but the nodes are {arch}"
            )
        if len(usable) > 1:
            raise UsageError(
                f"{' and '.join(str(member.archive) for member in usable.values())} could each be "
                f"{ref}; choose with `--replace-image {Reference.parse(ref).repository}=ARCHIVE`"
            )
        self._used.update(member.archive for member in alike)
        return next(iter(usable.values()))

    def unused_archives(self) -> list[Path]:
        return [path for path in self._archives() if path not in self._used]

    @functools.cached_property
    def _members(self) -> list[archives.Member]:
        return [one for path in self._archives() for one in archives.members(path)]

    def _pinnable(self) -> list[Path]:
        return [*self._ending(".yaml", ".yml"), *filter(_is_chart, self._ending(".tgz"))]

    def _archives(self) -> list[Path]:
        return [path for path in self._ending(*archives.ENDINGS) if not _is_chart(path)]

    def _ending(self, *endings: str) -> list[Path]:
        found = [*sorted(self._folder.glob("[!.]*")), *sorted(self._folder.glob("[!.]*/[!.]*"))]
        return [path for path in found if path.name.endswith(endings) and path.is_file()]


def _is_chart(path: Path) -> bool:
    """helm puts Chart.yaml first."""
    with suppress(tarfile.TarError, OSError, EOFError, zlib.error), tarfile.open(path) as archive:
        return bool((first := archive.next()) and first.name.endswith("/Chart.yaml"))
    return False


def _likeness(member: archives.Member, ref: str) -> int:
    wanted = Reference.parse(ref)
    short = (last_part(ref), wanted.repository.replace("/", "-"))
    names = [name for _, name in member.references()]
    if any(name.name.startswith(_NODE_IMAGES) for name in names):
        return 0
    signs = (
        re.sub(r"(\.tar)?\.\w+$", "", member.archive.name) in short,
        any(last_part(name.name) in short for name in names),
        any(f"/{name.repository}".endswith(f"/{wanted.repository}") for name in names),
        any(name.name == wanted.name for name in names),
    )
    return max((rank for rank, shown in enumerate(signs, 1) if shown), default=0)
