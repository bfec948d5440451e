"""Image archives. Any that Docker, Podman or an OCI tool wrote is read; one form is written."""

import contextlib
import gzip
import hashlib
import io
import json
import lzma
import posixpath
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from bootgate.artifacts import store
from bootgate.artifacts.images import layers
from bootgate.artifacts.reference import Reference
from bootgate.core.errors import UsageError

ENDINGS = (".tar", ".tgz", ".gz", ".xz", ".bz2", ".zst")
_PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_SMALL = 1 << 18
_NAME_KEYS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")


@dataclass(frozen=True)
class Member:
    """One image, for one architecture, in an archive."""

    archive: Path
    names: tuple[str, ...]
    arch: str
    config: bytes
    layer_paths: tuple[str, ...]

    @property
    def id(self) -> str:
        return image_id(self.config)

    def references(self) -> Iterator[tuple[str, Reference]]:
        """Each of its names that is one."""
        for name in self.names:
            with contextlib.suppress(UsageError):
                yield name, Reference.parse(name)


def image_id(config: bytes) -> str:
    return f"sha256:{hashlib.sha256(config).hexdigest()}"


def assemble(
    target: Path, refs: Sequence[str], parts: Sequence[Path], arch: str, entrypoint: Sequence[str]
) -> str:
    """Write an image made of the layers in `parts`, and return its id."""
    digests = [store.file_digest(part) for part in parts]
    config = {
        "architecture": arch,
        "os": "linux",
        "config": {"Entrypoint": list(entrypoint), "Env": [_PATH]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in digests]},
    }
    encoded = json.dumps(config).encode()
    names = [f"{digest}.tar" for digest in digests]
    layers.write(target, {**_index(refs, encoded, names), **dict(zip(names, parts, strict=True))})
    return image_id(encoded)


def members(archive: Path) -> list[Member]:
    """Every Linux image whose content is in `archive`."""
    with _reading(archive) as tar:
        found = list(_docker_members(tar)) if "manifest.json" in tar.entries else []
        if "index.json" in tar.entries:
            found += _oci_members(tar, json.loads(tar.read("index.json")), ())
    unique: dict[str, Member] = {}
    for member in found:
        unique.setdefault(member.id, member)
    if not unique:
        raise UsageError(f"{archive} holds no image; `docker save` writes an archive that does")
    return list(unique.values())


def rewrite(member: Member, target: Path, ref: str) -> None:
    """Write `member` alone, named `ref`. Its id stays the same."""
    names = {path: f"layer-{number}" for number, path in enumerate(member.layer_paths)}
    layers.write(target, _index([ref], member.config, [names[one] for one in member.layer_paths]))
    with _reading(member.archive) as tar, tarfile.TarFile(target, "a", copybufsize=1 << 20) as out:
        for path, name in names.items():
            content = tar.open(path)
            info = tarfile.TarInfo(name)
            info.size = content.seek(0, io.SEEK_END)
            content.seek(0)
            out.addfile(info, content)


def layers_of(member: Member) -> Iterator[IO[bytes]]:
    """The lowest first. Each may be compressed."""
    with _reading(member.archive) as tar:
        yield from map(tar.open, member.layer_paths)


def _index(refs: Sequence[str], config: bytes, layer_names: Sequence[str]) -> dict[str, bytes]:
    config_name = f"{hashlib.sha256(config).hexdigest()}.json"
    manifest = [{"Config": config_name, "RepoTags": list(refs), "Layers": list(layer_names)}]
    return {"manifest.json": json.dumps(manifest).encode(), config_name: config}


class _Tar:
    def __init__(self, path: Path, tar: tarfile.TarFile) -> None:
        self.path = path
        self._tar = tar
        self.entries: dict[str, tarfile.TarInfo] = {}
        # Read on the way past, since a compressed tar starts over at every step back.
        self._small: dict[str, bytes] = {}
        for entry in tar:
            name = posixpath.normpath(entry.name)
            self.entries[name] = entry
            if entry.isfile() and entry.size < _SMALL:
                self._small[name] = self.open(name).read()

    def open(self, name: str) -> IO[bytes]:
        content = self._tar.extractfile(self.entries[posixpath.normpath(name)])
        if content is None:
            raise KeyError(name)
        return content

    def read(self, name: str) -> bytes:
        return self._small.get(posixpath.normpath(name)) or self.open(name).read()

    def image(self, names: Sequence[str], config: str, parts: Sequence[str]) -> Iterator[Member]:
        content = self.read(config)
        settings = json.loads(content)
        whole = all(posixpath.normpath(part) in self.entries for part in parts)
        # Attestations, and platforms that were never pulled, are listed like images.
        if whole and settings.get("os") == "linux":
            yield Member(self.path, tuple(names), settings["architecture"], content, tuple(parts))


@contextlib.contextmanager
def _reading(archive: Path) -> Iterator[_Tar]:
    with contextlib.ExitStack() as stack:
        try:
            file = stack.enter_context(archive.open("rb"))
        except OSError as error:
            raise UsageError(f"cannot read {archive}: {error.strerror}") from error
        try:
            yield _Tar(archive, stack.enter_context(tarfile.open(fileobj=file)))
        except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
            why = "it is cut short, or not a plain, gzip, bzip2 or xz tar"
            raise UsageError(f"{archive} is not an image archive: {why}") from error
        except (KeyError, ValueError, TypeError, AttributeError, RecursionError) as error:
            raise UsageError(f"{archive} is a damaged image archive: {error!r}") from error


def _docker_members(tar: _Tar) -> Iterator[Member]:
    for entry in json.loads(tar.read("manifest.json")):
        yield from tar.image(entry.get("RepoTags") or (), entry["Config"], entry["Layers"])


def _oci_members(tar: _Tar, document: Any, names: tuple[str, ...]) -> Iterator[Member]:
    if "config" in document:
        if _blob(document["config"]) in tar.entries:
            parts = [_blob(layer) for layer in document["layers"]]
            yield from tar.image(names, _blob(document["config"]), parts)
        return
    for child in document["manifests"]:
        if _blob(child) in tar.entries:
            notes = child.get("annotations") or {}
            own = tuple(notes[key] for key in _NAME_KEYS if key in notes)
            yield from _oci_members(tar, json.loads(tar.read(_blob(child))), names + own)


def _blob(descriptor: Any) -> str:
    return "blobs/" + str(descriptor["digest"]).replace(":", "/")
