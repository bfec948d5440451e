"""Pod images in any form that the OCI image specification allows, built in memory."""

import gzip
import hashlib
import io
import json
import tarfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import zstandard

from bootgate.kube.manifests import Object

_OCI, _DOCKER = "application/vnd.oci.image.", "application/vnd.docker."
# The ending of a layer's media type, and what packs it.
Packing = tuple[str, Callable[[bytes], bytes]]
GZIP: Packing = "+gzip", lambda content: gzip.compress(content, 1, mtime=0)
ZSTD: Packing = "+zstd", zstandard.compress
UNCOMPRESSED: Packing = "", bytes


class Entry(NamedTuple):
    header: tarfile.TarInfo
    content: bytes


def file(
    name: str,
    content: str | bytes = b"",
    mode: int = 0o644,
    owner: tuple[int, int] = (0, 0),
    xattrs: Mapping[str, bytes] | None = None,
    **fields: Any,
) -> Entry:
    """`fields` are those of a TarInfo."""
    header, data = tarfile.TarInfo(name), content.encode() if isinstance(content, str) else content
    header.size, header.mode, (header.uid, header.gid) = len(data), mode, owner
    header.pax_headers = {f"SCHILY.xattr.{key}": it.decode() for key, it in (xattrs or {}).items()}
    for key, value in fields.items():
        setattr(header, key, value)
    return Entry(header, data)


def folder(name: str, mode: int = 0o755, owner: tuple[int, int] = (0, 0)) -> Entry:
    return file(name, b"", mode, owner, type=tarfile.DIRTYPE)


def link(name: str, target: str) -> Entry:
    return file(name, mode=0o777, type=tarfile.SYMTYPE, linkname=target)


def hard_link(name: str, target: str) -> Entry:
    return file(name, type=tarfile.LNKTYPE, linkname=target)


def tar(*entries: Entry, **options: Any) -> bytes:
    """The entries as they are and in that order, with no folder added."""
    written = io.BytesIO()
    with tarfile.TarFile(fileobj=written, mode="w", **options) as archive:
        for header, content in entries:
            archive.addfile(header, io.BytesIO(content))
    return written.getvalue()


class Layer(NamedTuple):
    digest: str
    size: int
    # The digest of its tar.
    unpacked: str
    ending: str = GZIP[0]


@dataclass
class Builder:
    """Each of its images has `base` as its lowest layer."""

    base: Layer
    arch: str
    # By digest.
    blobs: dict[str, bytes] = field(default_factory=dict)

    def image(
        self,
        tars: Sequence[bytes],
        config: Object,
        packing: Packing = GZIP,
        *,
        docker: bool = False,
        typed: bool = True,
        **platform: str,
    ) -> Object:
        """Gives its descriptor. Unless it is `typed`, its manifest does not say what it is."""
        ending, pack = packing
        layers = [self.base]
        for plain in tars:
            layers.append(Layer(**self._add(pack(plain)), unpacked=_digest(plain), ending=ending))
        platform = {"os": "linux", "architecture": self.arch} | platform
        rootfs = {"type": "layers", "diff_ids": [each.unpacked for each in layers]}
        own, of_config, of_layer = (
            ("distribution.manifest.v2+json", "container.image.v1+json", "image.rootfs.diff.tar")
            if docker
            else ("manifest.v1+json", "config.v1+json", "layer.v1.tar")
        )
        maker, joint = (_DOCKER, ".") if docker else (_OCI, "+")
        manifest = {
            "schemaVersion": 2,
            **({"mediaType": maker + own} if typed else {}),
            "config": self._json(
                maker + of_config, platform | {"config": config, "rootfs": rootfs}
            ),
            "layers": [
                {
                    "mediaType": maker + of_layer + each.ending.replace("+", joint),
                    "digest": each.digest,
                    "size": each.size,
                }
                for each in layers
            ],
        }
        return self._json(maker + own, manifest) | {"platform": platform}

    def index(self, *members: Object, docker: bool = False) -> Object:
        kind = f"{_DOCKER}distribution.manifest.list.v2+json" if docker else f"{_OCI}index.v1+json"
        return self._json(kind, {"schemaVersion": 2, "mediaType": kind, "manifests": members})

    def _json(self, media_type: str, document: Object) -> Object:
        return {"mediaType": media_type, **self._add(json.dumps(document).encode())}

    def _add(self, content: bytes) -> Object:
        self.blobs[digest := _digest(content)] = content
        return {"digest": digest, "size": len(content)}


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
