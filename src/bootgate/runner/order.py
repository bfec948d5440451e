"""In which order tests run, and which of them run together."""

import itertools
import random
from collections.abc import Sequence

import pytest

from bootgate.runner import marks, risks, waves
from bootgate.runner.marks import Marks

Step = list[pytest.Item]


def steps(items: Sequence[pytest.Item], *, broad_first: bool, shuffle: int | None) -> list[Step]:
    """Each is a wave, or a test that runs alone.

    With `broad_first` the tests on the network that are at risk lead, then the smoke tests there,
    and the others follow. The earlier stages then need a second cluster, which is the price of an
    early failure.
    """
    early = [item for item in items if Marks.of(item).stage != "networked"]
    has_lead = broad_first and any(map(leads, items))
    network_first = has_lead and not all(marks.in_suite(item, "smoke") for item in early)

    def place(item: pytest.Item) -> tuple[object, ...]:
        marked = Marks.of(item)
        if marked.stage != "networked":
            turn = 6 if network_first else 0
        elif broad_first and leads(item):
            is_quick = is_broad(item) or not marked.disruptive
            turn = 3 if not _is_urgent(item) else 1 if is_quick else 2
        else:
            turn = 4 if broad_first and _is_urgent(item) else 5
        return turn, marked.order, not waves.can_overlap(item)

    ordered = list(items)
    if shuffle is not None:
        random.Random(shuffle).shuffle(ordered)
    ordered.sort(key=lambda item: (place(item), Marks.of(item).long))
    found: list[Step] = []
    for _, group in itertools.groupby(ordered, place):
        members = list(group)
        found += [members] if waves.can_overlap(members[0]) else [[each] for each in members]
    return found


def leads(item: pytest.Item) -> bool:
    """Under --fail-fast, the other jobs wait for it."""
    return is_broad(item) or (_is_urgent(item) and marks.in_suite(item, "default"))


def _is_urgent(item: pytest.Item) -> bool:
    """It is at risk, and its place in the run is no part of what it shows."""
    marked = Marks.of(item)
    is_free = marked.phase == 0 or (marked.phase == 1 and marked.disruptive)
    return risks.is_at_risk(item) and marked.stage == "networked" and is_free and not marked.long


def is_broad(item: pytest.Item) -> bool:
    """A cheap check of the networked cluster, which need not wait for any other test."""
    marked = Marks.of(item)
    judges_at_the_end = marked.phase == 1 and not marked.disruptive
    return marks.in_suite(item, "smoke") and marked.stage == "networked" and not judges_at_the_end
