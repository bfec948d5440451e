"""Debian's root, and single programs taken out of it with the libraries that they need."""

import io
import posixpath
import re
import tarfile
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from bootgate.artifacts import debian, store
from bootgate.artifacts.images.layers import Entry, Link
from bootgate.core.errors import HostError

_NODE = (
    *("systemd", "systemd-sysv", "dbus", "containerd", "runc", "kmod", "procps", "mount"),
    *("iproute2", "iptables", "nftables", "ipset", "conntrack", "ethtool", "socat"),
    *("ca-certificates", "curl", "jq", "openssh-server", "sudo"),
)
_POD_IMAGES_ONLY = ("busybox", "catatonit", "etcd-server", "etcd-client", "haproxy")
_fetching = threading.Lock()
# The part of Debian's root that everything else there takes for granted.
MERGED_USR: dict[str, Entry] = {
    name: Link(f"usr/{name}") for name in ("bin", "sbin", "lib", "lib64")
}


def root_tarball(more: tuple[str, ...] = ()) -> Path:
    # Threads queue here, or each would report that it waits for another run.
    with _fetching:
        return debian.root_tarball(_NODE + _POD_IMAGES_ONLY + more)


def is_cached(more: tuple[str, ...] = ()) -> bool:
    return debian.has_root_tarball(_NODE + _POD_IMAGES_ONLY + more)


def identity(more: tuple[str, ...] = ()) -> str:
    """Differs between two builds of the root, since Debian updates its packages."""
    # Resolved, or caches that share their downloads by a link would each build every image anew.
    root = root_tarball(more).resolve()
    seen = root.stat()

    def build(folder: Path) -> None:
        (folder / "digest").write_text(store.file_digest(root))
        with tarfile.open(root) as tar:
            (folder / "status").write_bytes(_Root(tar).read("var/lib/dpkg/status"))

    key = [str(root), seen.st_size, seen.st_mtime_ns]
    return str(store.cached("userland", key, build).resolve())


def version(package: str) -> str:
    """The upstream version of an installed package, without Debian's revision."""
    status = Path(identity(), "status").read_text()
    found = re.search(rf"^Package: {package}\n(?:.+\n)*?Version: (?:\d+:)?([\d.]+)", status, re.M)
    if not found:
        raise HostError(f"Debian's root lacks the package {package}")
    return found[1]


def extract(patterns: Iterable[str]) -> dict[str, Entry]:
    """The files whose paths match `patterns`, what they link to, and the libraries they load."""
    with tarfile.open(root_tarball()) as tar:
        root = _Root(tar)
        for pattern in patterns:
            matches = [path for path in root.members if re.fullmatch(pattern, path)]
            if not matches:
                raise HostError(f"Debian's root has nothing at {pattern}")
            for path in matches:
                root.take(path)
        return root.taken


def programs(names: Mapping[str, str]) -> dict[str, tuple[bytes, dict[str, bytes]]]:
    """For each key: the program that its value names, and that one's libraries by name."""
    with tarfile.open(root_tarball()) as tar:
        root = _Root(tar)
        return {key: root.program(name) for key, name in names.items()}


class _Root:
    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar = tar
        self.members = {posixpath.normpath(one.name): one for one in tar if not one.isdir()}
        self._libraries = {
            posixpath.basename(path): path
            for path in self.members
            if re.fullmatch(r"usr/lib/[^/]+-linux-gnu/[^/]+", path)
        }
        self.taken: dict[str, Entry] = {}

    def read(self, path: str) -> bytes:
        content = self._tar.extractfile(self.members[path])
        assert content
        return content.read()

    def program(self, name: str) -> tuple[bytes, dict[str, bytes]]:
        content = self.read(next(filter(self.members.get, (f"usr/bin/{name}", f"usr/sbin/{name}"))))
        libraries: dict[str, bytes] = {}
        for needed in (queue := [posixpath.basename(each) for each in _loads(content)]):
            if needed not in libraries:
                libraries[needed] = self.read(self._libraries[needed])
                queue += map(posixpath.basename, _loads(libraries[needed]))
        return content, libraries

    def take(self, path: str) -> None:
        if path.split("/")[0] in MERGED_USR:
            path = f"usr/{path}"
        if path in self.taken:
            return
        member = self.members[path]
        if member.issym():
            self.taken[path] = Link(member.linkname)
            target = posixpath.join("/", posixpath.dirname(path), member.linkname)
            self.take(posixpath.normpath(target).lstrip("/"))
            return
        content = self.taken[path] = self.read(path)
        for needed in _loads(content):
            self.take(needed[1:] if needed.startswith("/") else self._libraries[needed])


def _loads(content: bytes) -> list[str]:
    """The loader (a path) and the libraries (names) that a program needs."""
    # Imported late: a run with a warm cache never needs it.
    from elftools.elf.elffile import ELFFile

    if not content.startswith(b"\x7fELF"):
        return []
    elf: Any = ELFFile(io.BytesIO(content))
    needed = [part.get_interp_name() for part in elf.iter_segments("PT_INTERP")]
    for part in elf.iter_segments("PT_DYNAMIC"):
        needed += [tag.needed for tag in part.iter_tags("DT_NEEDED")]
    return needed
