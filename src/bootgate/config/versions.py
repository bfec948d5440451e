"""Kubernetes version numbers, and the pins in clusters/versions.yaml."""

import functools
import re
from typing import Any, NamedTuple

import yaml

from bootgate.core import paths
from bootgate.core.errors import UsageError


class Version(NamedTuple):
    """Compares with plain tuples: `version >= (1, 29)`."""

    major: int
    minor: int
    patch: int

    @classmethod
    def parse(cls, text: str) -> "Version":
        """Read `1.34.3`, `v1.34.3` or a build such as `v1.35.0-alpha.1+abc`."""
        match = re.fullmatch(r"[vV]?(\d+)\.(\d+)\.(\d+)([-+]\S*)?", text.strip())
        if not match:
            raise UsageError(f"{text!r} is not a Kubernetes version such as 1.34.3")
        return cls(int(match[1]), int(match[2]), int(match[3]))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


@functools.cache
def pins() -> dict[str, Any]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    loaded: dict[str, Any] = yaml.load((paths.CLUSTERS / "versions.yaml").read_bytes(), loader)
    return loaded
