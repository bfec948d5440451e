"""The pinned release of Calico that fits a Kubernetes version, and how to get its parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bootgate.artifacts.images import ImageResolver
from bootgate.config.versions import Version, pins
from bootgate.core import scope
from bootgate.core.errors import HostError, UsageError

_IMAGES = ("node", "cni", "kube-controllers")


@dataclass(frozen=True)
class Release:
    name: str

    @classmethod
    def fitting(cls, kubernetes: Version) -> "Release":
        releases = pins()["calico"]["releases"]
        since = {Version.parse(pin["since"]): name for name, pin in releases.items()}
        if not (reached := [version for version in since if version <= kubernetes]):
            raise UsageError(
                f"no Calico release is pinned for Kubernetes before {min(since)}; "
                "name the manifest of one that fits as `cniManifest` in a profile"
            )
        return cls(since[max(reached)])

    @property
    def images(self) -> list[str]:
        return [f"{self._pin('registry')}/calico/{image}:{self.name}" for image in _IMAGES]

    def address(self, file: str) -> str:
        return str(pins()["calico"]["address"]).format(release=self.name, file=file)

    def manifest(self, files: Sequence[str], resolver: ImageResolver) -> Path:
        """The first of `files`, or another that --assets holds. All that lacks is said at once."""
        held = [file for file in files if resolver.holds_file(self._pin(file))]
        file = (held or files)[0]
        sourced = scope.each(resolver.has_source_for, self.images)
        if lacking := [ref for ref, found in zip(self.images, sourced, strict=True) if not found]:
            problem = f"no registry serves {', '.join(lacking)}, and no package holds Calico"
            raise HostError(self._how_to_supply(problem, file))
        try:
            return resolver.file(self.address(file), self._pin(file))
        except HostError as error:
            raise HostError(self._how_to_supply(str(error), file)) from None

    def _how_to_supply(self, problem: str, file: str) -> str:
        return (
            f"Calico {self.name} cannot be had: {problem}.\n"
            f"Put its manifest and its images in a folder, and add `--assets DIR`:\n"
            f"  DIR/{file}, from {self.address(file)}\n"
            f"  {', '.join(f'DIR/{image}.tar' for image in _IMAGES)}, from `docker save`\n"
            "Or give them one by one:\n"
            f"  {' '.join(f'--replace-image calico/{image}=REF|ARCHIVE' for image in _IMAGES)}\n"
            "  and the manifest in `--assets DIR`, or as `cniManifest: FILE` in a profile.\n"
            "`bootgate assets` makes such a folder on a connected machine, "
            "and a profile's `registryMirror` can serve the images."
        )

    def _pin(self, key: str) -> str:
        return str(pins()["calico"]["releases"][self.name][key])
