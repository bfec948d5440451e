"""The packages of an image and their files, from the database of dpkg, rpm or apk."""

import posixpath
import re
import sqlite3
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from email.parser import HeaderParser
from functools import cache

from bootgate.changes.lines import printable
from bootgate.changes.tree import APK, DPKG, RPM_DATABASES, Tree

# A name, a version and the paths of its files.
Package = tuple[str, str, list[str]]
_NAME, _VERSION, _RELEASE, _EPOCH = 1000, 1001, 1002, 1003
_FOLDER_INDEXES, _FILE_NAMES, _FOLDERS = 1116, 1117, 1118
_INT32 = 4
_OLDER_RPM = re.compile(r"/(var/lib|usr/lib/sysimage)/rpm/Packages(\.db)?")


@dataclass
class Packages:
    versions: dict[str, str] = field(default_factory=dict)
    owners: dict[str, str] = field(default_factory=dict)
    # Why they could not be listed.
    problem: str = ""


def read(tree: Tree) -> Packages:
    # A package may list /lib/x where the file is /usr/lib/x.
    real, found = cache(tree.resolve), Packages()
    # Several kernels may be installed under one name.
    versions: dict[str, set[str]] = defaultdict(set)
    try:
        for written, version, paths in (*_dpkg(tree), *_rpm(tree), *_apk(tree)):
            versions[name := printable(written)].add(printable(version))
            for folder, file in map(posixpath.split, paths):
                path = posixpath.join(real(folder), file)
                if path in tree.entries:
                    found.owners.setdefault(path, name)
    except (sqlite3.Error, struct.error, LookupError, TypeError, ValueError) as error:
        return Packages(problem=f"its package database is damaged ({error})")
    found.versions = {name: ", ".join(sorted(each)) for name, each in versions.items()}
    if not found.versions and any(map(_OLDER_RPM.fullmatch, tree.entries)):
        found.problem = "its rpm database is not in the SQLite format, the only one that is read"
    return found


def _dpkg(tree: Tree) -> Iterator[Package]:
    for paragraph in (tree.text(f"{DPKG}/status") or "").split("\n\n"):
        fields = HeaderParser().parsestr(paragraph)
        state = str(fields.get("Status", "not-installed"))
        if not state.endswith(("not-installed", "config-files")):
            name = str(fields["Package"])
            lists = (
                f"{DPKG}/info/{each}.list" for each in (f"{name}:{fields['Architecture']}", name)
            )
            listed = next(filter(None, map(tree.text, lists)), "")
            yield name, str(fields["Version"]), listed.splitlines()


def _apk(tree: Tree) -> Iterator[Package]:
    for paragraph in (tree.text(APK) or tree.text(f"/usr{APK}") or "").split("\n\n"):
        fields, paths = {"F": ""}, []
        for key, _, value in (line.partition(":") for line in paragraph.splitlines()):
            fields[key] = value
            if key == "R":
                paths.append(posixpath.join("/", fields["F"], value))
        if "P" in fields:
            yield fields["P"], fields["V"], paths


def _rpm(tree: Tree) -> Iterator[Package]:
    if not (content := next(filter(None, map(tree.content, RPM_DATABASES)), None)):
        return
    copy = tree.spool.with_suffix(".sqlite")
    copy.write_bytes(content)
    with closing(sqlite3.connect(copy)) as database:
        for (header,) in database.execute("SELECT blob FROM Packages"):
            tags = _rpm_tags(header)
            epoch = "".join(f"{each}:" for each in tags.get(_EPOCH, ()))
            files = zip(tags.get(_FOLDER_INDEXES, ()), tags.get(_FILE_NAMES, ()), strict=False)
            paths = [tags[_FOLDERS][int(index)] + name for index, name in files]
            yield tags[_NAME][0], f"{epoch}{tags[_VERSION][0]}-{tags[_RELEASE][0]}", paths


def _rpm_tags(header: bytes) -> dict[int, list[str]]:
    """A header is a count, an index of (tag, type, offset, count), and the values."""
    values = 8 + 16 * struct.unpack_from(">I", header)[0]
    tags = {}
    for tag, kind, offset, count in struct.iter_unpack(">IIiI", header[8:values]):
        if tag not in (_NAME, _VERSION, _RELEASE, _EPOCH, _FOLDER_INDEXES, _FILE_NAMES, _FOLDERS):
            continue
        if kind == _INT32:
            tags[tag] = list(map(str, struct.unpack_from(f">{count}I", header, values + offset)))
        else:
            strings = header[values + offset :].split(b"\0", count)[:count]
            tags[tag] = [each.decode(errors="surrogateescape") for each in strings]
    return tags
