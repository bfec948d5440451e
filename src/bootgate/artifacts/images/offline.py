"""The folder that `bootgate assets` writes and --assets reads."""

import shutil
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, StringConstraints, ValidationError

from bootgate.artifacts import debian, gomod, store
from bootgate.artifacts.images import archives, packaged_pods
from bootgate.artifacts.images.builder import Image, ImageBuilder, scratch_folder
from bootgate.artifacts.images.loose import LooseFiles
from bootgate.artifacts.images.model import PodImage, Probe
from bootgate.artifacts.images.references import LOCAL
from bootgate.artifacts.reference import Reference
from bootgate.config.versions import Version
from bootgate.core import atomic, events, paths
from bootgate.core.errors import HostError, UsageError
from bootgate.machines.engine import private

INDEX = "bootgate-assets.json"
_AGAIN = "make it again with `bootgate assets` and the options of this run"
# Every file is stored under its SHA-256.
Blob = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
CacheEntry = Annotated[str, StringConstraints(pattern=r"^[a-z]+/[0-9a-f]+$")]


@dataclass(frozen=True)
class Node:
    image: Image
    ref: str
    digest: str


@dataclass
class Contents:
    # By what a node of the profile asks for; the image under test is under "".
    nodes: dict[str, Node] = field(default_factory=dict)
    pods: dict[str, PodImage] = field(default_factory=dict)
    probe: Probe | None = None
    cni_plugins: Path | None = None
    files: dict[str, Path] = field(default_factory=dict)
    tools: set[Path] = field(default_factory=set)


class _Image(BaseModel):
    ref: str
    digest: str
    blob: Blob


class _Probe(BaseModel):
    sources: str
    blob: Blob


class _Index(BaseModel):
    format: Literal[1] = 1
    arch: str
    # As in `Contents`.
    nodes: dict[str, _Image] = {}
    # By the reference that a manifest names.
    pods: dict[str, _Image] = {}
    probe: _Probe | None = None
    cni_plugins: Blob | None = None
    # By address.
    files: dict[str, Blob] = {}
    # Programs such as kind, helm and the private engine, by their place in the cache.
    tools: dict[CacheEntry, Blob] = {}


class Folder:
    def __init__(self, path: Path, arch: str | None = None) -> None:
        self._path = path
        try:
            self._index = _Index.model_validate_json((path / INDEX).read_bytes())
        except OSError as error:
            raise UsageError(f"{path} has no readable {INDEX}; {_AGAIN}") from error
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            raise UsageError(f"{path / INDEX}: {where} {problem['msg']}; {_AGAIN}") from error
        if arch and arch != self._index.arch:
            raise UsageError(f"{path} is for {self._index.arch}, but the nodes are {arch}")

    def has_node(self, ref: str, key: str) -> bool:
        node = self._index.nodes.get(key)
        return bool(node and node.ref == ref)

    def node(self, builder: ImageBuilder, key: str) -> Node:
        if not (node := self._index.nodes.get(key)):
            raise self._lacks(f"a node image for {key}" if key else "a node image")
        member = archives.members(self._blob(node.blob, node.ref))[0]
        return Node(builder.load(member), node.ref, node.digest)

    def has_pod(self, ref: str) -> bool:
        return self._pod(ref) is not None

    def pod(self, ref: str) -> PodImage:
        if not (pod := self._pod(ref)):
            raise self._lacks(f"the image {ref}")
        return PodImage(pod.ref, pod.digest, self._blob(pod.blob, ref), "assets")

    def control_plane(self, version: Version) -> dict[str, PodImage]:
        """Those built from packages, for nodes whose own image has another version."""
        self.pod(f"{LOCAL}/kube-proxy:v{version}")
        return {ref: self.pod(ref) for ref in self._index.pods if ref.startswith(f"{LOCAL}/")}

    def probe(self) -> Probe:
        probe = self._index.probe
        if not probe or probe.sources != gomod.source_digest(packaged_pods.PROBE_SOURCE):
            raise self._lacks("the probe of this version of bootgate")
        binary = self._unpacked(probe.blob, "the probe") / "probe"
        return packaged_pods.probe_from(binary, self._index.arch, "assets")

    def cni_plugins(self) -> Path:
        if not self._index.cni_plugins:
            raise self._lacks("the reference CNI plugins")
        return self._unpacked(self._index.cni_plugins, "the reference CNI plugins")

    def has_file(self, sha256: str) -> bool:
        return sha256 in self._index.files.values()

    def file(self, url: str, sha256: str) -> Path:
        if not self.has_file(sha256):
            raise self._lacks(url)
        return self._blob(sha256, url)

    def restore_tools(self) -> None:
        for entry, blob in self._index.tools.items():
            kind, name = entry.split("/")
            parent = paths.cache(kind)
            with store.exclusive(parent / f"{name}.lock", f"another run's work on {kind}"):
                # The cache believes in a folder once its listing is there, so that is packed last.
                if not (parent / f"{name}.json").exists():
                    shutil.rmtree(parent / name, ignore_errors=True)
                    _unpack(self._blob(blob, "a tool"), parent)

    def _pod(self, ref: str) -> _Image | None:
        by_reference = {Reference.parse(name): pod for name, pod in self._index.pods.items()}
        return by_reference.get(Reference.parse(ref))

    def _unpacked(self, blob: str, what: str) -> Path:
        return store.cached("offline", blob, lambda into: _unpack(self._blob(blob, what), into))

    def _blob(self, blob: str, what: str) -> Path:
        path = self._path / "blobs" / blob
        if not path.is_file() or store.file_digest(path) != blob:
            raise UsageError(f"{path} ({what}) is missing or damaged; copy the folder again")
        return path

    def _lacks(self, what: str) -> UsageError:
        return UsageError(f"{self._path} does not hold {what}; {_AGAIN}")


def is_complete(assets: Path) -> bool:
    """Whether `bootgate assets` made the folder. Any other holds just a few loose files."""
    return (assets / INDEX).exists() or (assets / "blobs").is_dir()


def restore_tools(assets: Path) -> None:
    """Put kind and the private engine from `assets` in the cache, before either is looked for."""
    if is_complete(assets):
        Folder(assets).restore_tools()
    elif LooseFiles(assets).is_empty():
        raise UsageError(
            f"{assets} holds no {INDEX}, manifest or image archive; "
            "`bootgate assets --out DIR` makes a folder for --assets"
        )


def export(folder: Path, contents: Contents, arch: str, builder: ImageBuilder | None) -> None:
    """Files of an earlier export stay, so a failure never spoils a working folder."""
    try:
        (folder / "blobs").mkdir(parents=True, exist_ok=True)
        with events.span("step", f"write {folder}"), scratch_folder() as scratch:
            index = _store_all(folder / "blobs", scratch / "blob", contents, arch, builder)
        atomic.write_json(folder / INDEX, index)
    except OSError as error:
        raise HostError(f"cannot write {folder}: {error}") from error


def _store_all(
    blobs: Path, scratch: Path, contents: Contents, arch: str, builder: ImageBuilder | None
) -> _Index:
    def keep(path: Path) -> str:
        blob = store.file_digest(path)
        shutil.copyfile(path, blobs / ".partial")
        (blobs / ".partial").replace(blobs / blob)
        return blob

    def pack(*members: Path) -> str:
        with tarfile.open(scratch, "w") as tar:
            for member in members:
                tar.add(member, member.name)
        return keep(scratch)

    index = _Index(arch=arch, files={url: keep(path) for url, path in contents.files.items()})
    for ref, pod in contents.pods.items():
        index.pods[ref] = _Image(ref=pod.ref, digest=pod.digest, blob=keep(pod.archive))
    if contents.probe:
        sources = gomod.source_digest(packaged_pods.PROBE_SOURCE)
        index.probe = _Probe(sources=sources, blob=pack(contents.probe.binary))
    if contents.cni_plugins:
        index.cni_plugins = pack(*sorted(contents.cni_plugins.iterdir()))
    for key, node in contents.nodes.items():
        assert builder
        scratch.unlink(missing_ok=True)
        builder.save(node.image, scratch)
        index.nodes[key] = _Image(ref=node.ref, digest=node.digest, blob=keep(scratch))
    for entry in [*contents.tools, *(_tool_entries() if builder else ())]:
        index.tools[f"{entry.parent.name}/{entry.name}"] = pack(entry, entry.with_suffix(".json"))
    return index


def _tool_entries() -> Iterator[Path]:
    programs: dict[str, Callable[[], Path]] = {
        "kind": lambda: gomod.kind().parent,
        "the private engine": lambda: debian.unpacked(private.PACKAGES),
    }
    for name, locate in programs.items():
        try:
            yield locate()
        except HostError as error:
            events.record("warning", f"{name} is left out; the other host needs its own ({error})")


def _unpack(archive: Path, into: Path) -> None:
    with tarfile.open(archive) as tar:
        # The filter came with Python 3.10.12.
        tar.extraction_filter = getattr(tarfile, "tar_filter", None)
        tar.extractall(into, numeric_owner=True)
