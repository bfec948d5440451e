"""Which cells there are: bootgate's own, or those of a user's file."""

import fnmatch
import functools
import itertools
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, model_validator

from bootgate.artifacts.images import releases
from bootgate.config import profile, userfile, versions
from bootgate.config.profile import Profile, values
from bootgate.config.profile.fields import ONE_OR_MORE, Image
from bootgate.config.project import ProfileName
from bootgate.core import paths
from bootgate.core.errors import UsageError

NEWEST = "newest"
UPSTREAM = "docker.io/kindest/node"
_USUAL_MINOR: str = versions.pins()["default_kubernetes"].rpartition(".")[0]
_ROLLED_OUT = "kubeadm-flannel"
# No run has shown that a sound image passes on these, so their cells turn no night red.
_UNVERIFIED = ("cilium",)
_RUNNERS = {"amd64": "ubuntu-24.04", "arm64": "ubuntu-24.04-arm"}


def _release(text: str) -> str:
    return NEWEST if text.lower() == NEWEST else values.kubernetes_version(text)


Release = Annotated[str, AfterValidator(_release)]


class Cell(userfile.SettingsFile):
    profile: ProfileName = "kind-flannel"
    # A minor release lets a registry and packages each give the patch that they have.
    kubernetes: Release | None = None
    image: Image | None = None
    # In place of the version or the image, in the cell's name.
    label: str | None = None
    # None runs anywhere.
    arch: Literal["amd64", "arm64"] | None = None
    machine: Literal["container", "vm"] = "container"
    blocking: bool = True
    # Such a cell replaces nodes of that release or image with its own, and runs no suite.
    rollout_from: Image | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> "Cell":
        if self.image and (self.kubernetes or self.machine == "vm"):
            raise userfile.Refusal(
                "it settles `kubernetes` and `machine`; leave those out", "image"
            )
        if self.machine == "vm" and (self.rollout_from or self.target == NEWEST or self.own_image):
            raise userfile.Refusal(
                "`vm` builds a disk of one pinned release, so it takes no rolloutFrom, `newest` or "
                "profile with an image; name a disk as the image, and leave `machine` out",
                "machine",
            )
        return self

    @functools.cached_property
    def loaded(self) -> Profile:
        return profile.load(self.profile)

    @property
    def own_image(self) -> str | None:
        return self.image or (None if self.kubernetes else self.loaded.image)

    @property
    def target(self) -> str:
        """The image, or else the release."""
        return self.own_image or self.kubernetes or self.loaded.kubernetes or _USUAL_MINOR

    @property
    def row(self) -> str:
        vm = "vm" if self.machine == "vm" else None
        parts = (self.loaded.name, self.arch, vm, self.rollout_from and "rollout")
        return _as_name("-".join(filter(None, parts)))

    @property
    def column(self) -> str:
        return _as_name(self.label or self.target.partition("@")[0].rpartition("/")[2])

    @property
    def name(self) -> str:
        return f"{self.row}-{self.column}"

    @property
    def runner(self) -> str:
        return _RUNNERS[self.arch or "amd64"]


class _MatrixFile(userfile.SettingsFile):
    """Each profile runs on each image and on each release. `cells` are added to those."""

    profiles: Annotated[tuple[ProfileName, ...], ONE_OR_MORE] = ()
    images: Annotated[tuple[Image, ...], ONE_OR_MORE] = ()
    kubernetes: Annotated[tuple[Release, ...], ONE_OR_MORE] = ()
    cells: tuple[Cell, ...] = ()

    def grid(self) -> list[Cell]:
        columns = [{"image": each} for each in self.images]
        columns += [{"kubernetes": each} for each in self.kubernetes]
        rows = [{"profile": each} for each in self.profiles]
        pairs = itertools.product(rows or [{}], columns or [{}]) if rows or columns else ()
        return [Cell.model_validate(row | column) for row, column in pairs]


def every(file: Path | None = None) -> list[Cell]:
    source = file or paths.CLUSTERS / "matrix/nightly.yaml"
    given = userfile.read_settings(source, _MatrixFile)
    cells: dict[str, Cell] = {}
    for cell in (*(given.grid() if file else _built_in()), *given.cells):
        # A later cell replaces its namesake, which is how one is made non-blocking.
        if _what_runs(cells.setdefault(cell.name, cell)) != _what_runs(cell):
            raise UsageError(
                f"{source}: two different cells are named {cell.name}; "
                "list one under `cells` with a `label`, or give its profile another `name`"
            )
        cells[cell.name] = cell
    if not cells:
        raise UsageError(f"{source}: it has no cell; give profiles, images, kubernetes or cells")
    return list(cells.values())


def _what_runs(cell: Cell) -> tuple[str | None, ...]:
    return cell.loaded.origin, cell.target, cell.rollout_from


def _as_name(text: str) -> str:
    """It names a folder, a job and an artifact."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9.]+", "-", plain.lower()).strip("-.") or "unnamed"


def _built_in() -> list[Cell]:
    minors = [f"1.{minor}" for minor in sorted({each.minor for each in releases.in_registry()})]
    return [
        Cell(profile=loaded.origin, kubernetes=version, blocking=loaded.cni not in _UNVERIFIED)
        for loaded in map(profile.load, profile.names())
        for version in _releases(loaded, minors)
    ] + [
        Cell(profile=_ROLLED_OUT, kubernetes=new, rollout_from=old)
        for old, new in itertools.pairwise(minors)
        if int(new[2:]) - int(old[2:]) == 1
    ]


def _releases(loaded: Profile, minors: list[str]) -> list[str]:
    if loaded.kubernetes:
        return [loaded.kubernetes]
    # Another IP family or proxy mode gets one cell, or each would multiply the matrix.
    usual = (loaded.ip_family, loaded.kube_proxy_mode) == ("ipv4", "iptables")
    return minors if usual else [_USUAL_MINOR]


def select(patterns: Sequence[str], file: Path | None = None) -> list[Cell]:
    """The cells whose names fit any of the patterns; with none, all."""
    cells = {cell.name: cell for cell in every(file)}
    chosen: set[str] = set()
    for pattern in [one for given in patterns for one in given.split() or [""]] or ["*"]:
        if not (names := fnmatch.filter(cells, pattern.lower())):
            raise UsageError(f"no cell fits {pattern!r}; {userfile.suggest(pattern, cells)}")
        chosen.update(names)
    return [cell for name, cell in cells.items() if name in chosen]
