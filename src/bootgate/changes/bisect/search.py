"""The smallest set of changes that fails. It knows nothing of images or clusters.

The changes are put in order, the likeliest first. A binary search finds the shortest start of that
list that fails; its last change is needed. If that change does not fail alone, the search goes on
among those before it. Each needed change is then split, and searched in the same way.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic

from bootgate.changes.bisect.judge import Atom, Contradiction, Judge, Outcome

_ATTEMPTS, _MOST_CAUSES, _MOST_LINE_TRIALS = 4, 4, 10
# The share of the odds that is spread evenly, so that an unlikely culprit costs few more trials.
_DOUBT = 0.3


@dataclass(frozen=True, eq=False)
class Part(Generic[Atom]):
    name: str
    atoms: frozenset[Atom]
    weight: float = 1
    members: Sequence["Part[Atom]"] = ()
    # Its members name each other, so that most of them are likely to be needed.
    linked: bool = False
    lines: Callable[[], Sequence["Part[Atom]"]] = tuple


@dataclass
class Answer(Generic[Atom]):
    # Each of these sets fails by itself.
    causes: list[list[Part[Atom]]] = field(default_factory=list)
    # Why the answer is not a clean one; empty if it is confirmed both ways.
    doubt: str = ""


class _TooManyTrials(Exception):
    pass


def atoms(*lists: Iterable[Part[Atom]]) -> frozenset[Atom]:
    return frozenset(atom for part in itertools.chain(*lists) for atom in part.atoms)


class Search(Generic[Atom]):
    """Given the same results, it asks for the same trials; that is how it is resumed."""

    def __init__(self, parts: Sequence[Part[Atom]], run: Callable[[frozenset[Atom]], Outcome]):
        self._parts, self._run = list(parts), run
        self.judge = Judge(atoms(parts), self._limited)
        self._limit = math.inf
        # For showing progress: what may still be at fault, and a guess at the trials to come.
        self.suspects: Sequence[Part[Atom]] = parts
        self.left = 0

    def answer(self) -> Answer[Atom]:
        for _ in range(_ATTEMPTS):
            try:
                return self._attempt()
            except Contradiction:
                if why := self.judge.distrust():
                    return Answer(doubt=f"The test does not tell the images apart: {why}.")
        return Answer(doubt="The test is too flaky: its results keep contradicting each other.")

    def _limited(self, changes: frozenset[Atom]) -> Outcome:
        if self.judge.trials >= self._limit:
            raise _TooManyTrials
        return self._run(changes)

    def _attempt(self) -> Answer[Atom]:
        answer: Answer[Atom] = Answer()
        pool = self._parts
        while len(answer.causes) < _MOST_CAUSES:
            files, pool = self._down_to_files(pool)
            lines, other_lines = self._down_to_lines(files)
            self.suspects, self.left = lines, 1
            if other_lines and self._is_confirmed(lines, [*pool, *other_lines]):
                return Answer([*answer.causes, lines])
            answer.causes.append(files)
            if self._is_confirmed(files, pool):
                return answer
            if self.judge.confirmed(atoms(pool)) == "other":
                answer.doubt = "Without these changes the bad image breaks in another way."
                return answer
            # There is a second cause, unless one of the two results was a flake.
            self.judge.require_failure(atoms(files))
            self.judge.require_failure(atoms(pool))
        answer.doubt = "Each of these fails by itself, and the bad image still fails without them."
        return answer

    def _is_confirmed(self, needed: list[Part[Atom]], rest: list[Part[Atom]]) -> bool:
        if self.judge.confirmed(atoms(needed)) != "fail":
            raise Contradiction
        return self.judge.confirmed(atoms(rest)) == "pass"

    def _down_to_files(self, pool: list[Part[Atom]]) -> tuple[list[Part[Atom]], list[Part[Atom]]]:
        """Those that are needed, and the rest."""
        needed = self._smallest([], pool)
        rest = [part for part in pool if part not in needed]
        while whole := next((part for part in needed if part.members), None):
            needed.remove(whole)
            narrow = self._leave_out if whole.linked else self._smallest
            kept = narrow(needed, list(whole.members))
            needed += kept
            rest += [part for part in whole.members if part not in kept]
        return needed, rest

    def _down_to_lines(self, files: list[Part[Atom]]) -> tuple[list[Part[Atom]], list[Part[Atom]]]:
        """A file stays whole if its lines do not come apart in a few trials."""
        needed, rest = list(files), []
        for file in files:
            if len(lines := list(file.lines())) < 2:
                continue
            others = [part for part in needed if part is not file]
            self._limit = self.judge.trials + _MOST_LINE_TRIALS * (1 + 3 * self.judge.flaky)
            try:
                kept = self._smallest(others, lines)
            except (_TooManyTrials, Contradiction):
                continue
            finally:
                self._limit = math.inf
            if len(kept) < len(lines):
                needed = others + kept
                rest += [line for line in lines if line not in kept]
        return needed, rest

    def _smallest(self, given: list[Part[Atom]], parts: list[Part[Atom]]) -> list[Part[Atom]]:
        """`given` fails with all of `parts`, and not alone."""
        needed: list[Part[Atom]] = []
        order = sorted(parts, key=lambda part: -part.weight)
        while order:
            *order, last = self._shortest_start([*given, *needed], order)
            needed.append(last)
            self.suspects, self.left = [*given, *needed, *order], 2
            if self.judge.outcome(atoms(given, needed)) == "fail":
                break
            self.judge.require_failure(atoms(given, needed, order))
        # A trial that passed by luck has left a change here that is not needed.
        for part in reversed(needed) if len(needed) > 1 else ():
            others = [each for each in needed if each is not part]
            if others and self.judge.outcome(atoms(given, others), runs=3) == "fail":
                needed = others
        return needed

    def _leave_out(self, given: list[Part[Atom]], parts: list[Part[Atom]]) -> list[Part[Atom]]:
        needed = list(parts)
        for done, part in enumerate(parts):
            self.suspects, self.left = [*given, *needed], len(parts) - done + 1
            others = [each for each in needed if each is not part]
            if others and self.judge.confirmed(atoms(given, others)) == "fail":
                needed = others
        return needed

    def _shortest_start(self, given: list[Part[Atom]], order: list[Part[Atom]]) -> list[Part[Atom]]:
        """A change that breaks a hybrid in another way needs a later one, so it is put last."""
        total = sum(part.weight for part in order)
        odds = {p: (1 - _DOUBT) * p.weight / total + _DOUBT / len(order) for p in order}
        low, unmoved = 0, len(order) if self.judge.outcome(atoms(given)) == "pass" else 0
        while True:
            high, broken = len(order), False
            while high - low > 1:
                self.suspects = [*given, *order[low:]]
                shares = [odds[part] for part in order[low:high]]
                self.left, middle = _halvings(shares) + 2, low + _half(shares)
                outcome = self.judge.outcome(atoms(given, order[:middle]))
                if outcome == "fail":
                    order, high, broken = order[:middle], middle, False
                elif outcome == "other" and middle <= unmoved:
                    high, broken = middle, True
                else:
                    low = middle
            if not broken:
                return order
            unmoved = min(unmoved, len(order)) - 1
            order = [*order[:low], *order[high:], order[low]]


def _half(shares: list[float]) -> int:
    sums = list(itertools.accumulate(shares))
    return min(range(1, len(shares)), key=lambda count: abs(2 * sums[count - 1] - sums[-1]))


def _halvings(shares: list[float]) -> int:
    total = sum(shares)
    return math.ceil(sum(share / total * math.log2(total / share) for share in shares))
