"""Which Kubernetes versions may run in one cluster, by the project's version skew policy."""

from collections.abc import Sequence
from typing import NamedTuple

from bootgate.core.errors import UsageError

_POLICY = "See https://kubernetes.io/releases/version-skew-policy/"


class Member(NamedTuple):
    name: str
    role: str
    # Such as "1.34" or "1.34.3".
    version: str

    @property
    def minor(self) -> int:
        return int(self.version.split(".")[1])

    def __str__(self) -> str:
        return f"{self.name} has Kubernetes {self.version}"


def require_supported(members: Sequence[Member]) -> None:
    if broken := broken_rule(members):
        raise UsageError(f"unsupported version skew: {broken}. {_POLICY}")


def broken_rule(members: Sequence[Member]) -> str | None:
    servers = sorted((m for m in members if m.role == "control-plane"), key=lambda m: m.minor)
    if not servers:
        return None
    oldest, newest = servers[0], servers[-1]
    if newest.minor - oldest.minor > 1:
        return f"{oldest} and {newest}, but API servers must be within one minor version"
    for worker in (member for member in members if member.role == "worker"):
        if worker.minor > oldest.minor:
            return f"{worker} and {oldest}, but a kubelet must not be newer than the API server"
        if newest.minor - worker.minor > (most := 3 if worker.minor >= 25 else 2):
            kubelet = "a kubelet" if most == 3 else "a kubelet before 1.25"
            return (
                f"{worker} and {newest}, but {kubelet} may be at most {most} minor versions "
                "older than the API server"
            )
    return None
