"""One value in two records, as its program goes by it."""

import re
from dataclasses import dataclass

from bootgate.inspection.behaviour.quantity import version
from bootgate.report.behaviour import Area

KUBERNETES, CONTAINERD = "Kubernetes", "containerd"
GATE = "kubelet.featureGates."
_MIRROR_FOLDERS = "runtime.cri.registry.config_path"
# Go leaves these out of /configz, and each release of containerd dumps another choice of them.
ZERO = ("false", "0", "0s")


@dataclass(frozen=True)
class Side:
    """One node's record."""

    areas: dict[str, Area]
    # The version of each program, and of the operating system.
    releases: dict[str, str]
    # The files whose content the report holds.
    inventory: dict[str, str]

    @property
    def host(self) -> dict[str, str]:
        return self.areas.get("host", Area()).values


@dataclass(frozen=True)
class Change:
    area: str
    key: str
    baseline: Side
    candidate: Side

    @property
    def name(self) -> str:
        return f"{self.area}.{self.key}"

    @property
    def before(self) -> Area:
        return self.baseline.areas[self.area]

    @property
    def after(self) -> Area:
        return self.candidate.areas[self.area]

    @property
    def old(self) -> str | None:
        return self._effective(self.baseline, self.after)

    @property
    def new(self) -> str | None:
        return self._effective(self.candidate, self.before)

    @property
    def program(self) -> str:
        """The one that has a default for this value; empty if none has."""
        if re.match(r"runtime\.|flag\.containerd\.", self.name):
            return CONTAINERD
        return KUBERNETES if self.area in ("kubelet", "flag") else ""

    @property
    def is_set(self) -> bool:
        """A file of either image is known to set it."""
        return self.key in self.before.sources or self.key in self.after.sources

    def is_new_release(self, program: str, parts: int = 3) -> bool:
        old, new = (
            version(side.releases.get(program, ""))[:parts]
            for side in (self.baseline, self.candidate)
        )
        return bool(old) and new > old

    def _effective(self, side: Side, other: Area) -> str | None:
        own, shown = side.areas[self.area], other.values.get(self.key)
        if self.key in own.values or self.key in own.defaults:
            return own.values.get(self.key, own.defaults.get(self.key))
        if self.name == _MIRROR_FOLDERS:
            # From 2.2.2 the plugin fills this in when it starts, so a dump does not show it.
            fills = version(side.releases.get(CONTAINERD, "")) >= (2, 2, 2)
            inline = any(key.startswith("cri.registry.mirrors.") for key in own.values)
            return "/etc/containerd/certs.d:/etc/docker/certs.d" if fills and not inline else None
        if self.area not in ("kubelet", "runtime") or self.name.startswith(GATE):
            return None
        if shown in ZERO:
            return shown
        # Another release may not have the setting at all.
        return "false" if shown == "true" and not self.is_new_release(self.program, 2) else None
