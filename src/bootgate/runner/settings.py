"""What a run was asked to do, from `bootgate run` or from pytest's own command line."""

import dataclasses
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from bootgate.config.profile.options import ClusterOptions
from bootgate.core.errors import UsageError

SUITES = ("smoke", "default", "full")
_UNITS = {"h": 3600, "m": 60, "s": 1}


@dataclass(frozen=True)
class RunSettings:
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
        self.check_times()
        self.cluster.resolve()

    def check_times(self) -> None:
        if not 0 < self.timeout_scale <= 1000:
            raise UsageError("--timeout-scale must be above 0, and at most 1000")
        self.deadline_seconds()

    def deadline_seconds(self) -> float | None:
        if self.deadline is None:
            return None
        written = self.deadline.lower().replace(" ", "")
        parts = re.findall(r"(\d{1,6}(?:\.\d+)?)([hms]?)", written)
        seconds = sum(float(number) * _UNITS[unit or "s"] for number, unit in parts)
        # 1h30 could mean minutes or seconds.
        unclear = len(parts) > 1 and not all(unit for _, unit in parts)
        if "".join(map("".join, parts)) != written or unclear or not 0 < seconds < 1e7:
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
