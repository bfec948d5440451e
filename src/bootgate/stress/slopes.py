"""Tell a leak from a warm-up, from late clean-up and from noise."""

import itertools
from collections import Counter
from collections.abc import Sequence

from bootgate.core.errors import HostError
from bootgate.report.costs import Series
from bootgate.stress import census
from bootgate.stress.census import Census

# For each pod. A Go program's heap and its pool of threads also grow by themselves, for a while.
_LEAST_MEBIBYTES, _LEAST_THREADS = 2, 0.5
# The share of the rounds in which a leak has to show.
_MOST_ROUNDS = 0.75
_ALWAYS_SHOWN = (census.THREADS, "memory of kubelet.service", "memory of containerd.service")
_EXAMPLES = 2


def of_things(rounds: Sequence[Census], last: Census) -> list[Series]:
    """`rounds` has a census from before the first round, and one from after each.

    A thing counts for the round in which it came, if it is still there in `last`. So
    nothing counts that is cleaned up late, and what goes from earlier tests hides nothing.
    """
    found = []
    for kind in rounds[0].things:
        held = [each.things[kind] for each in (*rounds, last)]
        if held[0] and not all(held):
            # The pods that stand beside the rounds have some of each kind.
            raise HostError(f"the node's {kind} could not be listed each time")
        left = [set.intersection(*held[n:]) - held[n - 1] for n in range(1, len(rounds))]
        leaks = sum(map(bool, left)) >= _MOST_ROUNDS * len(left)
        alike = Counter(census.example(kind, name) for each in left for name, _ in sorted(each))
        series = Series(
            what=kind,
            seen=[len(each) for each in held[: len(rounds)]],
            kept=list(itertools.accumulate(map(len, left), initial=len(held[0]))),
            leaks=leaks,
            examples=[name for name, _ in alike.most_common(_EXAMPLES * leaks)],
        )
        found.append(series)
    return found


def of_amounts(rounds: Sequence[Census], last: Census, pods: int, judged: int) -> list[Series]:
    """One leaks if it rose in most of the last `judged` rounds, and has not fallen since."""
    found = []
    for what in sorted(rounds[0].amounts):
        is_memory = what != census.THREADS
        least = pods * (_LEAST_MEBIBYTES if is_memory else _LEAST_THREADS)
        seen = [round(each.amounts.get(what, 0), 1) for each in rounds]
        recent = seen[-judged - 1 :]
        rises = sum(new - old >= least for old, new in itertools.pairwise(recent))
        stayed = last.amounts.get(what, 0) - recent[0] >= least * judged
        leaks = stayed and rises >= _MOST_ROUNDS * judged
        if leaks or what in _ALWAYS_SHOWN:
            unit = "MiB" if is_memory else ""
            found.append(Series(what=what, unit=unit, seen=seen, kept=seen, leaks=leaks))
    return found
