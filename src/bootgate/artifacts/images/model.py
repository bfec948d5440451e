"""What is asked of the supply of images, and what it hands out."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from bootgate.artifacts.registry import RegistryConfig
from bootgate.config.versions import Version

Source = Literal["registry", "packages", "assets", "named"]
# Who chose a pod image's name. What the user's manifest names is looked for in their engine
# first, and what their `imageRepository` holds is never built from packages.
Choice = Literal["bootgate", "manifest", "repository"]


@dataclass(frozen=True)
class Request:
    # "1.34.3", "v1.34.3" or "1.34". None means the image's version, else the default.
    kubernetes: str | None = None
    # A reference (local first, else pulled) or an archive. It never falls back to another source.
    image: str | None = None
    node_setup: Path | None = None
    # (source, destination)
    node_files: tuple[tuple[Path, str], ...] = ()
    # (name, reference or archive)
    replacements: tuple[tuple[str, str], ...] = ()
    assets: Path | None = None
    access: RegistryConfig = field(default_factory=RegistryConfig)


@dataclass(frozen=True)
class Wanted:
    """One node's image, named as in a `Request`."""

    image: str | None = None
    kubernetes: str | None = None

    def __str__(self) -> str:
        return self.image or f"Kubernetes {self.kubernetes}"


@dataclass(frozen=True)
class NodeImage:
    # The image under test, as reports name it.
    ref: str
    digest: str
    source: Source
    kubernetes: Version
    # What providers start: the image under test with all of `added` on top. For a disk, a stamp
    # that changes with the file.
    boot_ref: str
    # The ClusterConfiguration settings that this image needs.
    kubeadm: dict[str, Any] = field(default_factory=dict)
    added: list[str] = field(default_factory=list)
    # The files of /opt/cni/bin that were taken out of the image, which nobody may put back.
    removed_plugins: list[str] = field(default_factory=list)
    # That of another machine which was booted from it, if there was one.
    machine_id: str = ""
    # Of a disk: the control plane's images as its kubeadm names them, and those that it lacks.
    control_plane: list[str] = field(default_factory=list)
    lacking: list[str] = field(default_factory=list)
    # What of a disk plays no part on its nodes, since bootgate stands in for it.
    bypassed: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class PodImage:
    # What a manifest must name once the archive is imported.
    ref: str
    # The image id, as the runtime on a node shows it.
    digest: str
    archive: Path
    source: Source


@dataclass(frozen=True)
class Probe:
    binary: Path
    image: PodImage
