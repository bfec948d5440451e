"""Each required test's result, from pytest's reports of its phases."""

import dataclasses
import traceback
from collections.abc import Callable

import pytest

from bootgate.core import paths, redact
from bootgate.core.errors import BootgateError, ClusterError
from bootgate.kube.stages import Stage
from bootgate.report import text
from bootgate.report.model import BOOTSTRAP, Outcome, TestResult
from bootgate.runner import marks, verdict

NOT_RUN = "not run: the run ended first"
_UNDECIDED = "undecided, since this host was saturated: "


class Results:
    """`command` gives the command line that repeats a selection of tests."""

    def __init__(self, say: Callable[[str], None], command: Callable[[str], str]) -> None:
        self._say, self._command = say, command
        self._results: dict[pytest.Item, TestResult] = {}
        self._pending: set[pytest.Item] = set()
        self._bootstrap: list[TestResult] = []

    def all(self) -> list[TestResult]:
        return [*self._bootstrap, *self._results.values()]

    def expect(self, item: pytest.Item) -> None:
        """Until it has passed, it counts against a pass."""
        self._pending.add(item)
        self._results[item] = TestResult(
            id=marks.identify(item),
            outcome="skipped",
            seconds=0,
            message=NOT_RUN,
        )

    def is_open(self, item: pytest.Item) -> bool:
        """A test's first failure is the one that stands."""
        return item in self._results and self._results[item].outcome not in ("failed", "error")

    def is_pending(self, item: pytest.Item) -> bool:
        return item in self._pending

    def doubt(self, item: pytest.Item, why: str) -> None:
        """It is to run again. If the run ends first, this is what is known."""
        if item in self._results:
            self.expect(item)
            self._results[item].message = _UNDECIDED + why

    def bootstrap_failed(
        self, stage: Stage, error: BaseException, item: pytest.Item, blame: verdict.Blame
    ) -> None:
        """It is no result of `item`, which only came first."""
        self._bootstrap = [
            TestResult(
                id=BOOTSTRAP + stage,
                outcome="skipped" if blame == "load" else "error",
                seconds=0,
                message=message(error, None),
                repeat=self._command(_selection(item)),
            )
        ]

    def took(self, item: pytest.Item, seconds: float) -> None:
        self._results[item].seconds = round(seconds, 2)

    def failed(
        self, item: pytest.Item, error: BaseException, blame: verdict.Blame, when: str = "call"
    ) -> None:
        observed = when == "call" and blame == "cluster"
        phase = {"setup": "in set-up: ", "teardown": "afterwards: "}.get(when, "")
        if blame == "load":
            self.set(item, "skipped", _UNDECIDED + phase + message(error, item))
        else:
            self.set(item, "failed" if observed else "error", phase + message(error, item))
        self._results[item].repeat = self._command(_selection(item))
        if isinstance(error, ClusterError):
            self._results[item].failure = dataclasses.replace(error.failure, seen="")
            self._results[item].failed_units = failed_units(error)

    def set(self, item: pytest.Item, outcome: Outcome, why: str = "") -> None:
        self._pending.discard(item)
        result = self._results[item]
        result.outcome, result.message = outcome, why
        # Why it failed is said once, at the end.
        said = f": {text.first_line(redact.text(why))}" if outcome == "skipped" else ""
        self._say(f"{outcome:7} {result.id} ({result.seconds:.0f} s){said}")


def failed_units(error: BaseException) -> list[str]:
    if not (isinstance(error, ClusterError) and error.failure.wanted in ("unit-runs", "job-runs")):
        return []
    # A wait for the kubelet or containerd gives a bare name, and is never waived by it.
    return list(error.failure.units) if all("." in u for u in error.failure.units) else []


def message(error: BaseException, item: pytest.Item | None) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    shown = item and marks.ID not in item.stash and str(item.path)
    own = [frame for frame in frames if frame.filename == shown]
    place = f"\n  at {item.path.name}:{own[-1].lineno}: {own[-1].line}" if item and own else ""
    if isinstance(error, (BootgateError, AssertionError, pytest.fail.Exception)):
        return f"{error}{place}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}{place}"
    return f"{error!r}\n{''.join(traceback.format_list(frames[-4:]))}"


def _selection(item: pytest.Item) -> str:
    if item.path.resolve().is_relative_to(paths.SCENARIOS):
        return marks.identify(item)
    return f"{item.path}::{item.nodeid.partition('::')[2]}"
