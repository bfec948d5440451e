"""A container image: read as the engine exports it, and edited by a layer on top."""

import fcntl
import io
import json
import os
import secrets
import subprocess
import tarfile
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from bootgate.artifacts.images import Request, derived
from bootgate.artifacts.images.builder import Image, ImageBuilder, scratch_folder
from bootgate.artifacts.images.references import LOCAL
from bootgate.changes.tree import Edit, Entry, Found, Kind
from bootgate.core import interrupts
from bootgate.core.errors import HostError

CONFIGURATION = "(image configuration)"
_KINDS: dict[bytes, Kind] = {
    tarfile.DIRTYPE: "directory",
    tarfile.SYMTYPE: "link",
    tarfile.CHRTYPE: "character device",
    tarfile.BLKTYPE: "block device",
    tarfile.FIFOTYPE: "fifo",
}
_TYPES = {kind: code for code, kind in _KINDS.items()}
_ATTRIBUTE = "SCHILY.xattr."
_REMOVED = "/bootgate-removed"


@dataclass
class ContainerImage:
    name: str
    digest: str
    builder: ImageBuilder
    image: Image
    # What a run puts on top of an image before it boots it.
    request: Request
    fixed_part: str = "the image's configuration"
    why_not_editable: str = ""

    def walk(self) -> Generator[Found]:
        yield Found(CONFIGURATION, Entry("file", 0o644), io.BytesIO(self._configuration()))
        engine = self.builder.engine
        with self.builder.reading(self.image) as container, tempfile.TemporaryFile() as said:
            argv = engine.argv("export", container)
            with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=said, env=engine.env) as tar:
                assert tar.stdout
                # A pipe's usual 64 KiB has the two processes wake each other all the time.
                with suppress(AttributeError, OSError):
                    fcntl.fcntl(tar.stdout, fcntl.F_SETPIPE_SZ, 1 << 20)
                try:
                    yield from walk_tar(tar.stdout)
                    tar.stdout.read()
                    whole = tar.wait() == 0
                except tarfile.TarError:
                    whole = False
                finally:
                    tar.kill()
            if not whole:
                why = os.pread(said.fileno(), 2000, 0).decode(errors="replace").strip()
                raise HostError(f"{engine.name} did not export all of {self.name}: {why}")

    def is_fixed(self, path: str, text: str) -> bool:
        return path == CONFIGURATION

    @contextmanager
    def edited(self, edits: dict[str, Edit]) -> Iterator[str]:
        builder, ref = self.builder, f"{LOCAL}/hybrid:{secrets.token_hex(6)}"
        made = [ref]
        try:
            hybrid = builder.ensure(ref, lambda: self._commit(ref, edits))
            # The run would make this one too, and leave it in the engine.
            made.append(derived.Changes(self.request, hybrid.arch).apply(builder, hybrid).ref)
            yield ref
        finally:
            with interrupts.shielded():
                builder.run("rmi", *reversed(made), check=False)

    def _commit(self, ref: str, edits: dict[str, Edit]) -> None:
        gone = [path for path, edit in edits.items() if edit.replaces or not edit.entry]
        # The list of paths goes last, and with the same `rm`, which may itself be on it.
        command = ["/bin/sh", "-c", f"xargs -0 -x -s 1500000 rm -rf -- {_REMOVED} <{_REMOVED}"]
        with self.builder.draft(ref, self.image, command) as draft, scratch_folder() as scratch:
            if gone:
                draft.put({_REMOVED[1:]: b"\0".join(map(os.fsencode, gone))})
                draft.start()
            # Podman would give every file to root.
            owners = ["--archive=false"] if self.builder.engine.name == "podman" else []
            layer = write_tar(scratch / "layer.tar", edits)
            self.builder.run("cp", *owners, "-", f"{draft.container}:/", stdin=layer)
            user = [f"USER {self._inspect().get('User') or 0}"]
            draft.commit(self.image.entrypoint, self.image.command, user)

    def _inspect(self) -> dict[str, object]:
        described = json.loads(self.builder.run("image", "inspect", self.image.id).stdout)
        return dict(described[0].get("Config") or {})

    def _configuration(self) -> bytes:
        """What of it can change how a node boots, without what bootgate's own layer adds."""
        config, image = self._inspect(), self.image
        entrypoint = image.entrypoint[derived.is_guarded(image) :]
        lines = [f"ENTRYPOINT {json.dumps(entrypoint)}", f"CMD {json.dumps(image.command)}"]
        for word, key in (("ENV", "Env"), ("VOLUME", "Volumes")):
            values = config.get(key)
            if isinstance(values, list | dict):
                lines += [f"{word} {each}" for each in sorted(values)]
        if config.get("User") not in (None, "", "0", "root"):
            lines.append(f"USER {config['User']}")
        if label := image.labels.get(derived.KUBEADM_LABEL):
            lines.append(f"LABEL {derived.KUBEADM_LABEL}={label}")
        return "".join(f"{line}\n" for line in lines).encode()


def walk_tar(stream: IO[bytes]) -> Generator[Found]:
    with tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16) as tar:
        for member in tar:
            # It would remember every member.
            tar.members.clear()  # type: ignore[attr-defined]
            attributes = sorted(
                (name.removeprefix(_ATTRIBUTE), value.encode(errors="surrogateescape"))
                for name, value in member.pax_headers.items()
                if name.startswith(_ATTRIBUTE)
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
            yield Found(_absolute(member.name), entry, content, same_as)


def write_tar(target: Path, edits: dict[str, Edit]) -> Path:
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


def _absolute(name: str) -> str:
    return os.path.normpath(f"/{name.lstrip('/')}")
