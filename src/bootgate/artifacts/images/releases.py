"""The Kubernetes releases that can be had, from the upstream registry or from packages."""

import re
from collections.abc import Collection
from pathlib import Path

from bootgate.artifacts import conda, gomod
from bootgate.config.versions import Version, pins
from bootgate.core.errors import UsageError

PACKAGES = ("server", "node", "client")
_NEAREST = 4


def in_registry() -> dict[Version, str]:
    """The upstream node image of each version."""
    return {
        Version.parse(version): f"docker.io/kindest/node:v{version}@{digest}"
        for version, digest in pins()["kubernetes"]["kindest"].items()
    }


def in_packages() -> list[Version]:
    return [*map(Version.parse, pins()["kubernetes"]["packages"]), _in_go_module()]


def is_compiled(version: Version) -> bool:
    """Whether it is built from its Go module, with an etcd of its own."""
    return version == _in_go_module()


def package_pin(version: Version) -> list[str]:
    if is_compiled(version):
        return [gomod.identity("kubernetes")]
    return list(pins()["kubernetes"]["packages"][str(version)])


def binaries(version: Version, package: str) -> Path:
    """The programs in the `server`, `node` or `client` package."""
    if is_compiled(version):
        return gomod.programs("kubernetes", "amd64")
    build, *sums = package_pin(version)
    sha256 = sums[PACKAGES.index(package)]
    return conda.unpack(f"kubernetes-{package}", str(version), build, sha256, "linux-64") / "bin"


def fits(wanted: str, version: Version) -> bool:
    numbers = _numbers(wanted)
    return version[: len(numbers)] == numbers


def choose(wanted: str, offered: Collection[Version], where: str) -> Version:
    """The newest of `offered` that fits "1.34.3" or "1.34"."""
    if fitting := [version for version in offered if fits(wanted, version)]:
        return max(fitting)
    major, minor, patch = (*_numbers(wanted), 0)[:3]
    nearest = sorted(
        set(offered),
        key=lambda one: (abs(one.major - major), abs(one.minor - minor), abs(one.patch - patch)),
    )
    raise UsageError(
        f"Kubernetes {wanted} cannot be had {where}. The nearest are "
        f"{', '.join(map(str, sorted(nearest[:_NEAREST])))}; --image takes any other"
    )


def _in_go_module() -> Version:
    return Version.parse(gomod.version("kubernetes"))


def _numbers(wanted: str) -> tuple[int, ...]:
    if minor := re.fullmatch(r"[vV]?(\d+)\.(\d+)", wanted.strip()):
        return int(minor[1]), int(minor[2])
    return Version.parse(wanted)
