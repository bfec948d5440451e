"""Across nights: which cell broke when, which tests are flaky, and which timings drift."""

import itertools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bootgate.gate import timing
from bootgate.matrix.nights import CellRun, Night

_FEWEST_TIMES = 4
# By the number of the night.
Runs = dict[int, CellRun]


@dataclass(frozen=True)
class Break:
    cell: str
    night: int
    # The night on which it last passed, and the one on which it passed again.
    before: int | None
    mended: int | None
    cause: str
    new_image: bool


@dataclass(frozen=True)
class Flaky:
    cell: str
    test: str
    # Whether it passed at once, on each night on which it ran.
    results: dict[int, bool]


@dataclass(frozen=True)
class Series:
    cell: str
    name: str
    seconds: dict[int, float]
    # The medians of the earlier and of the later half.
    earlier: float
    later: float
    drifts: bool


class Trend:
    def __init__(self, nights: Sequence[Night]) -> None:
        self.nights = nights
        self.cells: dict[str, Runs] = {}
        for number, night in enumerate(nights):
            for name, run in night.cells.items():
                runs = self.cells.setdefault(name, {})
                # A report that stayed in the folder is merged again with later ones.
                if runs and run.is_same_run(runs[max(runs)]):
                    runs[max(runs)] = run
                else:
                    runs[number] = run
        cells = sorted(self.cells.items())
        self.breaks = [each for cell in cells for each in _breaks(*cell)]
        self.flaky = [each for cell in cells for each in _flaky(*cell)]
        self.timings = [each for cell in cells for each in _timings(*cell)]
        self.drifts = [each for each in self.timings if each.drifts]

    def describe(self, each: Break) -> str:
        def on(night: int) -> str:
            revision = self.nights[night].revision[:12]
            return self.nights[night].began + (revision and f" ({revision})")

        began = "was failing already on" if each.before is None else "broke on"
        image = ", with a new image" * each.new_image
        end = "still fails" if each.mended is None else f"passed again on {on(each.mended)}"
        return f"{each.cell} {began} {on(each.night)}{image}, and {end}"


def _breaks(cell: str, runs: Runs) -> Iterator[Break]:
    """A night with no verdict neither begins nor ends one."""
    judged = [night for night, run in runs.items() if run.status not in ("error", "missing")]
    for failing, spell in itertools.groupby(judged, lambda night: runs[night].status == "fail"):
        if failing:
            first, *rest = spell
            before = max((night for night in judged if night < first), default=None)
            mended = min((night for night in judged if night > max(first, *rest, 0)), default=None)
            new_image = before is not None and runs[before].image != runs[first].image
            yield Break(cell, first, before, mended, runs[first].cause, new_image)


def _flaky(cell: str, runs: Runs) -> Iterator[Flaky]:
    """It passed only on a retry, or failed and later passed with the same image and profile."""
    runs = {night: run for night, run in runs.items() if run.tested and run.status != "error"}
    for test in sorted({test for run in runs.values() for test in (*run.not_passed, *run.retried)}):
        results = {
            night: test not in (*run.not_passed, *run.retried)
            for night, run in runs.items()
            if run.not_passed.get(test) != "skipped"
        }
        if any(test in run.retried for run in runs.values()) or any(
            results[later] > results[night] and runs[night].subject == runs[later].subject
            for night, later in itertools.combinations(results, 2)
        ):
            yield Flaky(cell, test, results)


def _timings(cell: str, runs: Runs) -> Iterator[Series]:
    """Of passing runs on the kind of machine that ran most of them, since no others compare."""
    green = {night: run for night, run in runs.items() if run.status in ("pass", "waived")}
    machine = statistics.mode([run.machine for run in reversed(green.values())] or [""])
    green = {night: run for night, run in green.items() if run.machine == machine}
    for name in sorted({name for run in green.values() for name in run.timings}):
        seconds = {night: run.timings[name] for night, run in green.items() if name in run.timings}
        times = list(seconds.values())
        if half := len(times) // 2:
            # Load only adds time, so one slow night among the later ones is no drift.
            earlier, later = statistics.median(times[:half]), statistics.median_low(times[-half:])
            drifts = len(times) >= _FEWEST_TIMES and timing.is_slower(later, earlier)
            yield Series(cell, name, seconds, earlier, later, drifts)
