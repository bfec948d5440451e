"""Which cells there are."""

import fnmatch
import itertools
from collections.abc import Sequence
from typing import Literal

from bootgate.artifacts.images import releases
from bootgate.config import profile, userfile, versions
from bootgate.core import paths
from bootgate.core.errors import UsageError

NEWEST = "newest"
UPSTREAM = "docker.io/kindest/node"
_ROLLED_OUT = "kubeadm-flannel"
_RUNNERS = {"amd64": "ubuntu-24.04", "arm64": "ubuntu-24.04-arm"}


class Cell(userfile.SettingsFile):
    profile: str
    # A minor release, so that a registry and packages each give the patch that they have.
    kubernetes: str = versions.pins()["default_kubernetes"].rpartition(".")[0]
    # None runs anywhere.
    arch: Literal["amd64", "arm64"] | None = None
    machine: Literal["container", "vm"] = "container"
    blocking: bool = True
    # Such a cell replaces nodes of that release with nodes of its own, and runs no suite.
    rollout_from: str | None = None

    @property
    def row(self) -> str:
        vm = "vm" if self.machine == "vm" else None
        return "-".join(
            filter(None, (self.profile, self.arch, vm, self.rollout_from and "rollout"))
        )

    @property
    def name(self) -> str:
        return f"{self.row}-{self.kubernetes}"

    @property
    def runner(self) -> str:
        return _RUNNERS[self.arch or "amd64"]


class _Extras(userfile.SettingsFile):
    cells: tuple[Cell, ...] = ()


def every() -> list[Cell]:
    minors = [f"1.{minor}" for minor in sorted({each.minor for each in releases.in_registry()})]
    cells = [
        Cell(profile=loaded.origin, kubernetes=version)
        for loaded in map(profile.load, profile.names())
        for version in _releases(loaded, minors)
    ]
    cells += [
        Cell(profile=_ROLLED_OUT, kubernetes=new, rollout_from=old)
        for old, new in itertools.pairwise(minors)
        if int(new[2:]) - int(old[2:]) == 1
    ]
    extras = userfile.read_settings(paths.CLUSTERS / "matrix/nightly.yaml", _Extras)
    # An extra cell replaces its namesake, which is how one is made non-blocking.
    return list({cell.name: cell for cell in (*cells, *extras.cells)}.values())


def _releases(loaded: profile.Profile, minors: list[str]) -> list[str]:
    if loaded.kubernetes:
        return [loaded.kubernetes]
    # Another IP family or proxy mode gets one cell, or each would multiply the matrix.
    usual = (loaded.ip_family, loaded.kube_proxy_mode) == ("ipv4", "iptables")
    return minors if usual else [Cell(profile=loaded.origin).kubernetes]


def select(patterns: Sequence[str]) -> list[Cell]:
    """The cells whose names fit any of the patterns; with none, all."""
    cells = {cell.name: cell for cell in every()}
    chosen: set[str] = set()
    for pattern in [one for given in patterns for one in given.split() or [""]] or ["*"]:
        if not (names := fnmatch.filter(cells, pattern.lower())):
            raise UsageError(f"no cell fits {pattern!r}; {userfile.suggest(pattern, cells)}")
        chosen.update(names)
    return [cell for name, cell in cells.items() if name in chosen]
