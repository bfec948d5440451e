"""Whether a set of changes fails. One trial decides, until the test shows itself to be flaky."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Generic, Literal, TypeVar

Atom = TypeVar("Atom", bound=Hashable)
# "other": the hybrid broke in another way, which says nothing of this failure.
Outcome = Literal["fail", "pass", "other"]
_SAMPLES, _MOST_REPEATS = 5, 16
# In log odds: about 16 to 1.
_SURE = 2.8


class Contradiction(Exception):
    """A result did not hold when it was checked."""


class Judge(Generic[Atom]):
    """The good image is taken to have passed once, and the bad one to have failed once."""

    def __init__(self, every: frozenset[Atom], run: Callable[[frozenset[Atom]], Outcome]) -> None:
        self.every, self._run = every, run
        self._results: dict[frozenset[Atom], list[Outcome]] = defaultdict(list)
        self._results[frozenset()], self._results[every] = ["pass"], ["fail"]
        # What one result adds to the log odds that a set has the failure.
        self._weights: dict[Outcome, float] = {}
        self._needed = 0.0
        self.trials = 0

    @property
    def flaky(self) -> bool:
        return any(len(set(results)) > 1 for results in self._results.values())

    def outcome(self, changes: frozenset[Atom], *, runs: int = 1) -> Outcome:
        results = self._results[changes]
        while len(results) < runs or not self._is_clear(results, runs > 1):
            self._try(changes)
        if results.count("other") * 2 > len(results):
            return "other"
        if self._weights:
            return "fail" if self._odds(results) > 0 else "pass"
        if len(set(results)) > 1:
            raise Contradiction
        return results[0]

    def confirmed(self, changes: frozenset[Atom]) -> Outcome:
        """For what an answer rests on. A steady test is not run again."""
        return self.outcome(changes, runs=1 + bool(self._weights))

    def require_failure(self, changes: frozenset[Atom]) -> None:
        if self.outcome(changes, runs=2) != "fail":
            raise Contradiction

    def distrust(self) -> str:
        """Measure how often each image fails, and repeat trials to suit. Or say why not."""
        bad = self._failures(self.every)
        good = self._failures(frozenset()) if bad > 1 else 0
        runs = len(self._results[self.every])
        if bad - good < 2:
            seen = f"the bad image failed {bad} of {runs} runs"
            return seen + f", and the good one {good}" * bool(good)
        # A flake has been seen, however steady these few runs were.
        often, seldom = min(bad / runs, 0.8), max(good / runs, 0.1 if bad == runs else 0.04)
        if often <= seldom:
            return f"the good image failed {good} of {runs} runs"
        self._weights = {
            "fail": math.log(often / seldom),
            "pass": math.log((1 - often) / (1 - seldom)),
        }
        self._needed += _SURE / 2 if self._needed else _SURE
        return ""

    def _failures(self, changes: frozenset[Atom]) -> int:
        while len(self._results[changes]) < _SAMPLES:
            self._try(changes)
        return self._results[changes].count("fail")

    def _try(self, changes: frozenset[Atom]) -> None:
        self._results[changes].append(self._run(changes))
        self.trials += 1

    def _odds(self, results: list[Outcome]) -> float:
        return sum(self._weights.get(each, 0) for each in results)

    def _is_clear(self, results: list[Outcome], strictly: bool) -> bool:
        broken = results.count("other") * 2 > len(results)
        sure = abs(self._odds(results)) >= self._needed * (1 + strictly)
        return broken or sure or len(results) >= _MOST_REPEATS
