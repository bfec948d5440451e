"""What a run was asked to do, from `bootgate run` or from pytest's own command line."""

import dataclasses
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from bootgate.config.canary import Visit
from bootgate.config.profile.options import ClusterOptions
from bootgate.core import durations
from bootgate.core.errors import UsageError

MOST_JOBS, MOST_SHARDS = 32, 256
_NUMBER = r"\d{1,6}(\.\d+)?"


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
    fail_fast: bool = False
    # The user's own tests, which run beside the suite's.
    tests: tuple[Path, ...] = ()
    # How many clusters at once. None for as many as this host can carry.
    jobs: int | None = None
    # Such as "2/4".
    shard: str | None = None
    # For a run that another started: one of its jobs, or a repeat that only measures a time.
    job: bool = False
    measure: bool = False
    # For a gate's run, which leaves the verdict to the gate and fails fast only at what blocks.
    brief: bool = False
    gate_waivers: Path | None = None
    gate_baseline: Path | None = None
    # The parts of the image that differ from the baseline's, as in risks.py.
    gate_changed: tuple[str, ...] = ()
    # A node of the user's own cluster, in place of a new one.
    canary: Visit | None = None

    def check(self, *, of_any_image: bool = False) -> None:
        if self.name is not None and self.cluster != ClusterOptions():
            raise UsageError(
                "a named cluster is as `up` made it; drop --name or the cluster options"
            )
        self.check_times()
        self.check_tests()
        self.shard_numbers()
        self.cluster.resolve(of_any_image=of_any_image)
        if self.jobs is not None and self.jobs > 1 and (why := self.why_one_cluster()):
            raise UsageError(f"--jobs {self.jobs} needs several clusters, but {why}")

    def check_tests(self) -> None:
        if self.jobs is not None and not 1 <= self.jobs <= MOST_JOBS:
            raise UsageError(f"--jobs must be from 1 to {MOST_JOBS}")
        for place in self.tests:
            if not (place.is_dir() or (place.suffix == ".py" and place.is_file())):
                raise UsageError(f"--tests: {place} is neither a folder nor a Python file")

    def why_one_cluster(self) -> str:
        if self.name:
            return "--name gives one"
        if self.keep or self.pause_on_failure:
            return "--keep and --pause-on-failure are for one"
        hosts = self.cluster.resolve(of_any_image=True).hosts
        return "the profile's hosts make only one" if hosts else ""

    def shard_numbers(self) -> tuple[int, int] | None:
        if self.shard is None:
            return None
        given = re.fullmatch(r"\s*(\d{1,4})\s*/\s*(\d{1,4})\s*", self.shard)
        if not (given and 1 <= int(given[1]) <= int(given[2]) <= MOST_SHARDS):
            raise UsageError(
                f"--shard: {self.shard!r} is not I/N, such as 2/4, with I from 1 to N "
                f"and N at most {MOST_SHARDS}"
            )
        return int(given[1]), int(given[2])

    def check_times(self) -> None:
        if not 0 < self.timeout_scale <= 1000:
            raise UsageError("--timeout-scale must be above 0, and at most 1000")
        self.deadline_seconds()

    def deadline_seconds(self) -> float | None:
        if self.deadline is None:
            return None
        written = self.deadline.lower().replace(" ", "")
        # Not 1h30, which could mean minutes or seconds.
        is_clear = re.fullmatch(rf"{_NUMBER}|({_NUMBER}[hms])+", written)
        if not (is_clear and 0 < (seconds := durations.seconds(written)) < 1e7):
            raise UsageError(
                f"--deadline: {self.deadline!r} is not a time such as 90s, 20m or 1h30m"
            )
        return seconds

    def flags(self, kubernetes: str | None) -> list[str]:
        """Those that say what is tested, with the version that the run turned out to mean."""
        options = self.cluster
        if kubernetes and not (options.image or options.assets):
            options = dataclasses.replace(options, kubernetes=kubernetes)
        words = ["--name", self.name] if self.name else options.argv()
        words = [*(self.canary.asked.argv() if self.canary else words), "--suite", self.suite]
        if self.timeout_scale != 1:
            words += ["--timeout-scale", f"{self.timeout_scale:g}"]
        return words + self.test_flags()

    def test_flags(self) -> list[str]:
        return [word for place in self.tests for word in ("--tests", str(place.absolute()))]

    def fail_fast_flags(self) -> list[str]:
        files = {"--gate-waivers": self.gate_waivers, "--gate-baseline": self.gate_baseline}
        given = [f"{flag}={file}" for flag, file in files.items() if file]
        given += [f"--gate-changed={part}" for part in self.gate_changed]
        return ["--fail-fast", *given] if self.fail_fast else []

    def command(self, kubernetes: str | None, *pytest_args: str) -> str:
        """The command that repeats the run."""
        after = ["--", *pytest_args] if pytest_args else []
        return shlex.join(
            ["bootgate", "canary" if self.canary else "run", *self.flags(kubernetes), *after]
        )
