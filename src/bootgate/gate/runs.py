"""The runs that a decision needs: each side once, then only what is in doubt."""

import dataclasses
import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from bootgate.changes.bisect.symptom import BOOT_TEST, keyword
from bootgate.core.errors import HostError
from bootgate.gate import compare, seen, timing, waivers
from bootgate.gate.compare import Side
from bootgate.gate.model import Gate
from bootgate.report import files, folder, terminal, text
from bootgate.report.costs import UNITS
from bootgate.report.model import BOOTSTRAP, NODE_CHECK, Report
from bootgate.runner import child
from bootgate.runner.settings import RunSettings

BOOT_TIMINGS = ("bootstrap", "networked")
# More failures than this are no flake, and would take long to run again.
_MOST_RETRIED = 5
_NO_TESTS = (NODE_CHECK, BOOTSTRAP)
_LATER_RUNS = ("retry", "repeat-[0-9]")


@dataclass(frozen=True)
class Source:
    """One side as the user gave it: a stored report, or the arguments that boot an image."""

    role: str
    folder: Path
    stored: Report | None = None
    arguments: Sequence[str] = ()
    # What `arguments` say. The suite may be a stored candidate's, and not the gate's own.
    settings: RunSettings = field(default_factory=RunSettings)
    # The file that `stored` was read from.
    file: Path | None = None
    # When the whole gate must be done, by the monotonic clock.
    due: float | None = None
    # As the user named it; empty for a stored report.
    image: str = ""
    # For its first run alone, such as --fail-fast.
    first_flags: Sequence[str] = ()

    @property
    def in_place(self) -> bool:
        """Whether its stored report already lies where its copy would go."""
        return bool(self.file and folder.holds(self.folder / "report.json", [self.file]))

    def clear_of(self, inputs: Sequence[Path]) -> "Source":
        """With a folder that holds none of the inputs: its usual one, if it can be."""
        if self.in_place:
            return self
        others = (self.folder.with_name(f"{self.role}-{n}") for n in itertools.count(2))
        free = next(
            p for p in itertools.chain([self.folder], others) if not folder.holds(p, inputs)
        )
        return dataclasses.replace(self, folder=free)

    def prepare(self) -> None:
        """Remove this side's earlier results, and put a stored report in their place."""
        if self.in_place or not (self.stored or self.folder.exists()):
            return
        later = [f"{run}/{name}" for run in _LATER_RUNS for name in folder.RUN_FILES]
        with folder.claimed(self.folder, [*folder.RUN_FILES, *later]):
            for emptied in (each for run in _LATER_RUNS for each in self.folder.glob(run)):
                with suppress(OSError):
                    emptied.rmdir()
            if self.stored:
                files.write(self.stored, self.folder)

    def first(self) -> Side:
        if self.stored:
            return Side(self.stored)
        terminal.say(f"\n== {self.role}", style="bold")
        return Side(self._run(self.folder, *self.first_flags))

    def again(self, first: Report, name: str, why: str, tests: Iterable[str]) -> Report:
        """Run the named tests on a fresh cluster; with none named, the whole suite."""
        terminal.say(f"\n== {self.role}, {name}: {why}", style="bold")
        names = sorted(set(map(keyword, tests)))
        selection = ["--", "-k", " or ".join(names)] if names else []
        report = self._run(self.folder / name, "--brief", "--measure", *selection)
        if report.image.digest not in ("", first.image.digest):
            raise HostError(
                f"{report.image.ref} changed between the {self.role}'s runs, "
                f"from {first.image.digest} to {report.image.digest}"
            )
        return report

    @contextmanager
    def meanwhile(self) -> Iterator[Callable[[], Side]]:
        """Its first run, beside whatever is done inside. Gives a function that waits for it."""
        terminal.say(f"\n== {self.role}, at the same time and quietly", style="bold")
        with child.beside([*self.arguments, *self.limit(), *self.first_flags], self.folder) as wait:
            yield lambda: Side(wait())

    def limit(self) -> list[str]:
        left = None if self.due is None else max(1, int(self.due - time.monotonic()))
        return ["--deadline", f"{left}s"] if left else []

    def _run(self, out: Path, *more: str) -> Report:
        if self.due is not None and self.due - time.monotonic() < 1:
            return files.not_run("the gate's deadline came first")
        return child.run([*self.arguments, *self.limit(), *more], out)


@dataclass(frozen=True)
class Course:
    """How the gate goes about it."""

    fail_fast: bool = False
    # The host has room for both sides, and neither would slow the other's boot.
    both_at_once: bool = False
    # Does the rollout from the baseline to the candidate.
    rollout: Callable[[], Report] | None = None


def decide(
    candidate: Source,
    baseline: Source | None,
    allowed: Sequence[waivers.Waiver],
    course: Course = Course(),
) -> tuple[Gate, Report | None]:
    """The decision, and the candidate's report if it got as far as one."""

    def judged(new: Side, old: Side | None) -> Gate:
        return compare.decide(new, old, allowed, waivers.today())

    for source in filter(None, (baseline, candidate)):
        source.prepare()
    new, old = _first_runs(candidate, baseline, course)
    if old and (reason := compare.unusable(old.report, None)):
        return compare.undecided(reason, old.report, waivers.today()), None
    assert new
    settled = course.fail_fast and judged(new, old).regressions
    if not (candidate.stored or settled) and new.report.booted and new.report.verdict != "error":
        blocked = {each.name for each in judged(new, None).regressions} - _failed(old)
        retried = {name for name in blocked & _failed(new) if not name.startswith(_NO_TESTS)}
        if 0 < len(retried) <= _MOST_RETRIED and not _is_explained(new, blocked, allowed):
            why = "to tell a flaky test from a broken one"
            new.retry = candidate.again(new.report, "retry", why, retried)
            blocked = {each.name for each in judged(new, None).regressions} - _failed(old)
        if baseline and old and (reason := _repeat(candidate, new, baseline, old, bool(blocked))):
            undecided = {"verdict": "error", "reason": reason}
            return judged(new, None).model_copy(update=undecided), new.report
    gate = judged(new, old)
    if course.rollout and gate.verdict == "pass":
        new.rollout = course.rollout()
        gate = judged(new, old)
    elif course.rollout and gate.verdict == "fail":
        gate.notes.append("No rollout was tried, since the candidate is blocked without one.")
    if baseline and not old and gate.verdict == "fail":
        gate.notes.append("The baseline was not run, since the candidate is blocked without it.")
    return gate, new.report


def _first_runs(
    candidate: Source, baseline: Source | None, course: Course
) -> tuple[Side | None, Side | None]:
    """A side is None if the other's run has made its own pointless."""
    new = old = None
    if not baseline or baseline.stored or candidate.stored:
        old = baseline.first() if baseline else None
    elif course.fail_fast:
        new = candidate.first()
        if not (new.report.stopped_early or new.report.verdict == "error"):
            old = baseline.first()
    elif course.both_at_once:
        with baseline.meanwhile() as wait:
            new, old = candidate.first(), wait()
    else:
        old = baseline.first()
    if not (new or (old and compare.unusable(old.report, None))):
        new = candidate.first()
    for source, side in ((baseline, old), (candidate, new)):
        if source and side and not source.stored:
            # The candidate's too: once it has shipped, it is the next baseline.
            key = seen.key(source.settings, side.report.image.digest, side.report.host)
            seen.remember(key, side.report)
    return new, old


def _failed(side: Side | None) -> set[str]:
    return {test.id for test in text.failed_tests(side.report)} if side else set()


def _is_explained(new: Side, blocked: set[str], allowed: Sequence[waivers.Waiver]) -> bool:
    """Diagnosis has found what is broken, so a retry could only say that again."""
    could_matter = _failed(new) - blocked or any(each.kind == "flaky" for each in allowed)
    return not could_matter and any(each.is_cause for each in new.report.findings)


def _repeat(candidate: Source, new: Side, baseline: Source, old: Side, is_blocked: bool) -> str:
    """Take turns, so that a busy spell hits both sides. Returns why it could not, if so.

    Once a test has newly failed, no time decides the verdict. A far worse one then gets a single
    boot of the candidate, in case it was chance, and keeps the wide margin of few runs.
    """
    doubts = ("slower",) if is_blocked else ("slower", "unconfirmed")
    turns = [(candidate, new)] if is_blocked else [(candidate, new), (baseline, old)]
    for round_ in range(1, 2 if is_blocked else timing.RUNS):
        judged = compare.decide(new, old, (), waivers.today()).timings
        suspects = [each.name for each in judged if each.status in doubts]
        timed_by = new.report.timed_by | dict.fromkeys(BOOT_TIMINGS, BOOT_TEST)
        timed_by |= dict.fromkeys(UNITS, idle.test) if (idle := new.report.costs.idle) else {}
        tests = [timed_by[name] for name in suspects] if timed_by.keys() >= set(suspects) else []
        for source, side in turns:
            if not (source.arguments and suspects):
                continue
            why = f"{', '.join(suspects)} looked worse"
            report = source.again(side.report, f"repeat-{round_}", why, tests)
            if report.verdict == "error":
                return f"A repeat of the {source.role} could not be done: {report.reason}"
            # A timing that is already cleared stays so.
            times = {name: report.timings[name] for name in suspects if name in report.timings}
            side.repeats.append(report.model_copy(update={"timings": times}))
    return ""
