"""Repeat a suite, keep every run, and say how often and how steadily each test passes."""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path

from bootgate.core import atomic
from bootgate.core.errors import BootgateError, UsageError
from bootgate.report import files, markdown, terminal, text
from bootgate.report.model import Report
from bootgate.runner import child
from selftest import bursts

LOADS = {"steady": bursts.steady, "bursts": bursts.recurring}


@dataclass(frozen=True)
class Plan:
    """Runs take the profiles in turn. Every Nth is shuffled or loaded; 0 means none."""

    profiles: list[str]
    arguments: list[str]
    shuffle_every: int
    load_every: int
    load: str = "steady"

    def conditions(self, number: int) -> tuple[str, bool, bool]:
        # By rounds, or with two profiles every second run would always be the same one's.
        round_, index = divmod(number - 1, len(self.profiles))
        shuffled, loaded = (
            bool(every) and (round_ + 1) % every == 0
            for every in (self.shuffle_every, self.load_every)
        )
        return self.profiles[index], shuffled, loaded


def repeat(plan: Plan, runs: int, out: Path) -> list[Report]:
    """Do those of the runs that `out` does not hold yet. Gives all that it then holds."""
    _claim(plan, out)
    for number in range(1, runs + 1):
        if not (folder := out / f"{number:03}").exists():
            terminal.say(f"\n== run {number} of {runs}", style="bold")
            _run(plan, number, folder)
    return [_read(folder) for folder in sorted(out.glob("[0-9][0-9][0-9]"))]


def streak(reports: Sequence[Report]) -> int:
    """How many of the last runs passed in a row."""
    verdicts = [report.verdict for report in reversed(reports)]
    return next(
        (count for count, verdict in enumerate(verdicts) if verdict != "pass"), len(verdicts)
    )


def summary(plan: Plan, reports: Sequence[Report]) -> str:
    passed = sum(report.verdict == "pass" for report in reports)
    runs = [_run_row(plan, number, report) for number, report in enumerate(reports, 1)]
    parts = [
        f"{passed} of {len(reports)} runs passed; the last {streak(reports)} in a row.",
        markdown.table(
            ("Run", "Profile", "Shuffled", "Loaded", "Verdict", "Seconds", "Reason"), runs
        ),
        markdown.table(("Test", "Failed", "Least", "Median", "Most"), _test_rows(reports)),
    ]
    return "\n\n".join(parts) + "\n"


def _run_row(plan: Plan, number: int, report: Report) -> list[str]:
    profile, *flags = plan.conditions(number)
    outcome = report.verdict, f"{report.seconds:.0f}", text.first_line(report.reason)
    return [str(number), profile, *("yes" if flag else "" for flag in flags), *outcome]


def _test_rows(reports: Sequence[Report]) -> Iterator[list[str]]:
    """Those that failed most often come first."""
    seconds, failures = defaultdict(list), defaultdict[str, int](int)
    for test in (test for report in reports for test in report.tests):
        if test.outcome != "skipped":
            seconds[test.id].append(test.seconds)
            failures[test.id] += test.outcome != "passed"
    for test_id in sorted(seconds, key=lambda each: (-failures[each] / len(seconds[each]), each)):
        times = seconds[test_id]
        spread = (f"{each:.1f}" for each in (min(times), statistics.median(times), max(times)))
        yield [test_id, f"{failures[test_id]} of {len(times)}", *spread]


def _claim(plan: Plan, out: Path) -> None:
    file, planned = out / "plan.json", json.dumps(asdict(plan))
    if file.exists() and file.read_text() != planned:
        raise UsageError(f"{out} holds a soak with other options; give another --out, or remove it")
    atomic.write_text(file, planned)


def _run(plan: Plan, number: int, folder: Path) -> None:
    profile, shuffled, loaded = plan.conditions(number)
    order = ["--", f"--bootgate-shuffle={number}"] if shuffled else []
    # From here on the run counts, however it ends.
    folder.mkdir()
    try:
        with LOADS[plan.load]() if loaded else nullcontext():
            child.run(["--profile", profile, *plan.arguments, *order], folder)
    except UsageError:
        folder.rmdir()
        raise
    except BootgateError as error:
        files.write(files.not_run(str(error)), folder)


def _read(folder: Path) -> Report:
    try:
        return files.read(folder)
    except UsageError:
        return files.not_run("it was cut off, and left no report")
