"""A bundle: the nodes' snapshots, the API's objects and a description of both, in one .tar.gz.

Reading one unpacks nothing to disk, so no name inside it can make a write go astray.
"""

import gzip
import io
import json
import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import BaseModel, ValidationError, model_validator

from bootgate.core import atomic
from bootgate.core.errors import UsageError
from bootgate.core.failure import Failure
from bootgate.core.families import Family
from bootgate.inspection.bundle import migrations
from bootgate.inspection.snapshot import Member, Snapshot
from bootgate.inspection.subject import inside
from bootgate.kube.stages import Stage

FORMAT = 2
INDEX = "bundle.json"
MAX_BYTES = 256 << 20
MAX_FILES = 20_000


class OpenFault(BaseModel):
    """Something that a test had broken on purpose, and not yet fixed."""

    name: str
    node: str | None = None


class About(BaseModel):
    format: int = FORMAT
    # By the clock of the host that collected it.
    taken: float
    cluster: str
    provider: str
    cni: str
    kubernetes: str
    # The stage that the cluster had reached, and the one that it was meant to be at.
    stage: Stage | None
    goal: Stage
    # True while bootstrap is under way, when much is not yet as it will be.
    settling: bool = False
    # For the node checks, whose snapshots are of images that run nothing, or of booted machines.
    before_boot: Literal["image", "machine"] | None = None
    # What the profile takes out of the image's hands: "cniManifest", "imageRepository", and the
    # kubelet's "failSwapOn" and "cgroupDriver".
    chosen: list[str] = []
    # How much slower than usual its machines were said to be.
    timeout_scale: float = 1
    nodes: list[Member]
    pod_subnet: str
    service_subnet: str
    kube_proxy_mode: str = "iptables"
    # How the names begin that a custom CNI gives its chains and tables, and its links.
    cni_chains: list[str] = []
    cni_links: list[str] = []
    # The CNI's workloads, each as kind/namespace/name.
    workloads: list[str] = []
    agent: str | None = None
    enforcer: str | None = None
    overlay_port: int | None = None
    # The failure that it was collected for: its message, for people, and its facts, for rules.
    failure: str = ""
    failed: Failure | None = None
    faults: list[OpenFault] = []
    # What could not be collected, and why.
    gaps: dict[str, str] = {}

    _with_facts = model_validator(mode="before")(migrations.with_facts)


@dataclass
class Bundle:
    about: About
    files: dict[str, str] = field(default_factory=dict)

    def snapshot(self, member: Member, family: Family = "ipv4") -> Snapshot:
        stored, gaps = (inside(x, f"nodes/{member.name}/") for x in (self.files, self.about.gaps))
        return Snapshot(member, stored, gaps, self.about.taken, family)


def save(bundle: Bundle, path: Path) -> None:
    files = {INDEX: bundle.about.model_dump_json(indent=1), **dict(sorted(bundle.files.items()))}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz", compresslevel=4) as archive:
        for name, text in files.items():
            content = text.encode(errors="replace")
            entry = tarfile.TarInfo(f"evidence/{name}")
            entry.size, entry.mtime = len(content), int(bundle.about.taken)
            archive.addfile(entry, io.BytesIO(content))
    atomic.write_bytes(path, packed.getvalue())


def load(path: Path) -> Bundle:
    """From an archive, or from the folder that unpacking one gives."""
    try:
        found = dict(_from_folder(path) if path.is_dir() else _from_archive(path))
    except (EOFError, tarfile.TarError, zlib.error, gzip.BadGzipFile, RecursionError) as error:
        raise UsageError(f"{path}: cut short, or not an evidence bundle: {error}") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    indexes = [name for name in found if PurePosixPath(name).name == INDEX]
    if not indexes:
        raise UsageError(f"{path}: not an evidence bundle: it has no {INDEX}")
    root = min(indexes, key=len).removesuffix(INDEX)
    files = {
        name.removeprefix(root): content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        for name, content in found.items()
        if name.startswith(root)
    }
    return Bundle(_about(path, files.pop(INDEX)), migrations.upgrade(files))


def _about(path: Path, text: str) -> About:
    try:
        stored = json.loads(text)
        if isinstance(stored, dict) and stored.get("format") not in (1, FORMAT):
            raise UsageError(
                f"{path}: this bootgate reads bundles of format {FORMAT} or older, "
                f"and this one has {json.dumps(stored.get('format'))[:20]}"
            )
        return About.model_validate(stored)
    except ValidationError as error:
        problem = error.errors()[0]
        why = f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
    except (ValueError, RecursionError) as error:
        why = str(error)
    raise UsageError(f"{path}: not an evidence bundle: {INDEX}: {why}")


def _from_archive(path: Path) -> Iterator[tuple[str, bytes]]:
    with path.open("rb") as file:
        compressed = file.peek(2)[:2] == b"\x1f\x8b"
        # To its very end, since only that proves the checksum.
        content = (gzip.GzipFile(fileobj=file) if compressed else file).read(MAX_BYTES + 1)
    _require_modest(path, len(content), 0)
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
        size = 0
        for count, entry in enumerate(archive):
            name, size = PurePosixPath(entry.name), size + entry.size
            _require_modest(path, size, count)
            if name.is_absolute() or ".." in name.parts or not (entry.isfile() or entry.isdir()):
                raise UsageError(
                    f"{path}: not an evidence bundle: {entry.name[:200]!r} is a link or a device, "
                    "or lies outside its folder"
                )
            if member := archive.extractfile(entry):
                yield str(name), member.read()
    if not content.endswith(bytes(1024)):
        raise EOFError("the archive's end is missing")


def _from_folder(path: Path) -> Iterator[tuple[str, bytes]]:
    root = next((each for each in (path, path / "evidence") if (each / INDEX).is_file()), None)
    if not root:
        if kept := sorted(path.glob("evidence*.tar.gz")):
            raise UsageError(f"{path} is a results folder; name a bundle in it: {kept[0]}")
        return
    size = 0
    for count, file in enumerate(root.rglob("*")):
        if file.is_file() and not file.is_symlink():
            size += file.stat().st_size
            _require_modest(path, size, count)
            yield file.relative_to(root).as_posix(), file.read_bytes()


def _require_modest(path: Path, size: int, count: int) -> None:
    if size > MAX_BYTES or count > MAX_FILES:
        raise UsageError(
            f"{path}: too large for an evidence bundle, which holds at most "
            f"{MAX_BYTES >> 20} MiB in {MAX_FILES} files"
        )
