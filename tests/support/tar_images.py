"""Images that are tar files, for what `diff` and `bisect` do without an engine."""

import hashlib
import io
import posixpath
import tarfile
from contextlib import contextmanager

from bootgate.changes.images import layers


def link(target):
    return {"type": tarfile.SYMTYPE, "linkname": target}


FOLDER = {"type": tarfile.DIRTYPE, "mode": 0o755}


def layer(files):
    """`files` has, by path, a content or the fields of a TarInfo with a `content`."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for path, given in sorted(files.items()):
            fields = dict(given) if isinstance(given, dict) else {"content": given}
            content = fields.pop("content", b"")
            content = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(path[1:])
            for name, value in {"size": len(content), **fields}.items():
                setattr(member, name, value)
            tar.addfile(member, io.BytesIO(content))
    stream.seek(0)
    return stream


class TarImage:
    """Its lowest layer has `files`, and those `above` are streams."""

    fixed_part, why_not_editable = "the image's configuration", ""

    def __init__(self, name, files, *above):
        self.name, self.files, self.above = name, dict(files), above
        for path in files:
            while (path := posixpath.dirname(path)) != "/":
                self.files.setdefault(path, FOLDER)
        self.digest = hashlib.sha256(repr(self.files).encode()).hexdigest()
        # The files of the hybrid that exists now.
        self.hybrid = None

    def walk(self):
        return layers.walk([layer(self.files), *self.above])

    def is_fixed(self, path, text):
        return False

    @contextmanager
    def edited(self, edits):
        files = dict(self.files)
        for path, (entry, content, _) in edits.items():
            files.pop(path, None)
            if entry:
                files[path] = content.read_bytes().decode("latin-1") if content else entry.kind
        self.hybrid = files
        yield "localhost/hybrid:1"
        self.hybrid = None


def dpkg(**packages):
    """The database for packages given as (version, paths)."""
    status = "".join(
        f"Package: {name}\nStatus: install ok installed\nArchitecture: all\nVersion: {version}\n\n"
        for name, (version, _) in packages.items()
    )
    lists = {
        f"/var/lib/dpkg/info/{name}:all.list": "\n".join(paths)
        for name, (_, paths) in packages.items()
    }
    return {"/var/lib/dpkg/status": status, **lists}
