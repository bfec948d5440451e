"""What a run was asked to do, from `bootgate run` or from pytest's own command line."""

import dataclasses
import math
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from bootgate.errors import UsageError
from bootgate.profile.options import ClusterOptions

SUITES = ("smoke", "default", "full")
_UNITS = {"h": 3600, "m": 60, "s": 1}


@dataclass(frozen=True)
class Settings:
    cluster: ClusterOptions = field(default_factory=ClusterOptions)
    # A cluster from `bootgate up`, in place of a new one.
    name: str | None = None
    suite: str = "default"
    out: Path = Path("results")
    keep: bool = False
    pause_on_failure: bool = False
    timeout_scale: float = 1
    deadline: str | None = None

    def check(self) -> None:
        if self.name is not None and self.cluster != ClusterOptions():
            raise UsageError(
                "a named cluster is as `up` made it; drop --name or the cluster options"
            )
        if not (math.isfinite(self.timeout_scale) and self.timeout_scale > 0):
            raise UsageError("--timeout-scale must be a number above 0")
        self.deadline_seconds()
        self.cluster.resolve()

    def deadline_seconds(self) -> float | None:
        if self.deadline is None:
            return None
        written = self.deadline.lower().replace(" ", "")
        parts = re.findall(r"(\d{1,6}(?:\.\d+)?)([hms]?)", written)
        seconds = sum(float(number) * _UNITS[unit or "s"] for number, unit in parts)
        if "".join(map("".join, parts)) != written or not seconds:
            raise UsageError(
                f"--deadline: {self.deadline!r} is not a time such as 90s, 20m or 1h30m"
            )
        return seconds

    def command(self, kubernetes: str | None, *pytest_args: str) -> str:
        """The command that repeats the run, with the version that it turned out to mean."""
        options = self.cluster
        if kubernetes and not (options.image or options.assets):
            options = dataclasses.replace(options, kubernetes=kubernetes)
        words = ["--name", self.name] if self.name else options.argv()
        words += ["--suite", self.suite]
        if self.timeout_scale != 1:
            words += ["--timeout-scale", f"{self.timeout_scale:g}"]
        return shlex.join(
            ["bootgate", "run", *words, *(["--", *pytest_args] if pytest_args else [])]
        )
