"""Edit an ext4 file system inside a raw disk, with debugfs."""

import os
import posixpath
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from bootgate.artifacts import debian
from bootgate.artifacts.images.disks import MKE2FS
from bootgate.changes.tree import Edit, Entry, Kind
from bootgate.core import process
from bootgate.core.errors import HostError

FORMATS: dict[Kind, int] = {
    "file": stat.S_IFREG,
    "directory": stat.S_IFDIR,
    "link": stat.S_IFLNK,
    "character device": stat.S_IFCHR,
    "block device": stat.S_IFBLK,
    "fifo": stat.S_IFIFO,
}
# A path is cleared as a file and as a folder, whichever it is, and a folder may be there already.
_EXPECTED = re.compile(r"debugfs \d|(rm|rmdir): |(ext2fs_)?mkdir: .*already exists|\s*$")


def edit(raw: Path, offset: int, edits: dict[str, Edit], scratch: Path) -> None:
    commands = []
    for path, (entry, _, replaces) in sorted(edits.items(), reverse=True):
        if replaces or not entry or entry.kind != "directory":
            commands += [f"rm {_quoted(path)}", f"rmdir {_quoted(path)}"]
    for number, (path, (entry, content, _)) in enumerate(sorted(edits.items())):
        if entry:
            commands += _make(path, entry, content, scratch / f"attribute-{number}")
    script = os.fsencode("".join(f"{command}\n" for command in commands))
    debugfs = debian.launcher(debian.unpacked(MKE2FS), "usr/sbin/debugfs")
    argv = [*debugfs, "-w", "-f", "-", f"{raw}?offset={offset}"]
    # It exits 0 whatever its commands did.
    said = process.run(argv, stdin=script, timeout=1800, env={"LC_ALL": "C"}).stderr
    if errors := [line for line in said.splitlines() if not _EXPECTED.match(line)]:
        raise HostError(f"debugfs could not edit the disk: {'; '.join(errors[:3])}")


def _make(path: str, entry: Entry, content: Path | None, scratch: Path) -> Iterator[str]:
    folder, name = map(_quoted, posixpath.split(path))
    yield f"cd {folder}"
    # Without "./", a name such as <2> would be taken for an inode's number.
    here = _quoted(f"./{posixpath.basename(path)}")
    if path == "/":
        here = "/"
    elif content:
        yield f"write {_quoted(str(content))} {name}"
    elif entry.kind == "directory":
        yield f"mkdir {name}"
    elif entry.kind == "link":
        yield f"symlink {name} {_quoted(entry.target)}"
    else:
        kind = "p" if entry.kind == "fifo" else entry.kind[0]
        yield f"mknod {name} {kind} {entry.target.replace(':', ' ')}"
    yield f"sif {here} mode 0{FORMATS[entry.kind] | entry.mode:o}"
    yield f"sif {here} uid {entry.uid}"
    yield f"sif {here} gid {entry.gid}"
    for number, (attribute, value) in enumerate(entry.attributes):
        (source := scratch.with_suffix(f".{number}")).write_bytes(value)
        yield f"ea_set -f {_quoted(str(source))} {here} {_quoted(attribute)}"


def _quoted(text: str) -> str:
    if "\n" in text or "\r" in text:
        raise HostError(f"debugfs cannot take the name {text!r}, which holds a line break")
    return '"' + text.replace('"', '""') + '"'
