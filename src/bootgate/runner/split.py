"""Share tests out among clusters, so that the slowest is done soonest.

It goes by the tests and their recorded durations alone, so every machine comes to the same split.
"""

import functools
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pytest

from bootgate.core import paths
from bootgate.report.model import Report
from bootgate.runner import marks, order
from bootgate.runner.marks import Marks

DURATIONS = paths.SCENARIOS / "durations.json"
# In seconds, on two cores: a cluster from start to clean-up; what each member adds to a wave,
# whose pods start as fast as the processor keeps up; and the settling after a fault.
_CLUSTER, _MEMBER, _SETTLING = 45, 1.6, 4
# For a test with no recorded duration.
_USUAL, _USUAL_DISRUPTIVE, _USUAL_LONG = 15, 40, 90
# The tests of a file often share pods, so one of up to this many stays together.
_SMALL_FILE = 12
# Another cluster must be worth its boot.
_LEAST_GAIN = 0.8


@dataclass(frozen=True)
class _Piece:
    """Tests of one step that stay on one cluster."""

    step: int
    items: Sequence[pytest.Item]
    longest: float
    disruptive: bool
    # It needs a stage before the network.
    early: bool
    # It belongs in the first part.
    leads: bool


def into(
    count: int, items: Sequence[pytest.Item], *, head_start: float = 0, broad_first: bool = False
) -> list[list[pytest.Item]]:
    """At most `count` parts, none of them empty. The first begins `head_start` seconds sooner.

    It gets the standing pods and none of the earlier stages, so that they stand for long. With
    `broad_first` it gets the smoke tests on the network too.
    """
    parts = _parts(count, _pieces(items, broad_first), head_start)
    return [[item for piece in part for item in piece.items] for part in parts]


def worthwhile(most: int, items: Sequence[pytest.Item], head_start: float) -> int:
    """How many clusters, up to `most`, are worth their boots."""
    pieces = _pieces(items, broad_first=False)
    best, soonest = 1, _seconds(pieces)
    for count in range(2, most + 1):
        first, *others = _parts(count, pieces, head_start)
        seconds = max([_seconds(first), *(head_start + _seconds(part) for part in others)])
        if seconds < soonest * _LEAST_GAIN and soonest - seconds > _CLUSTER:
            best, soonest = count, seconds
    return best


def durations_after(reports: Iterable[Report]) -> str:
    """The text of DURATIONS, brought up to date with the tests that passed in these runs."""
    passed = (test for each in reports for test in each.tests if test.outcome == "passed")
    measured = {test.id: round(test.seconds) for test in passed}
    renewed = set(map(_function, measured))
    kept = {name: seconds for name, seconds in _recorded().items() if name not in renewed}
    return json.dumps(kept | measured, indent=0, sort_keys=True) + "\n"


def _parts(count: int, pieces: Sequence[_Piece], head_start: float) -> list[list[_Piece]]:
    parts: list[list[_Piece]] = [[] for _ in range(count)]
    for left, piece in reversed(list(enumerate(sorted(pieces, key=_weight)))):
        open_to = [0] if piece.leads else list(range(int(piece.early and count > 1), count))
        # Rather an uneven split than a part with nothing to do.
        if not piece.leads and left < len(empty := [n for n in range(count) if not parts[n]]):
            open_to = empty
        ends = {n: _seconds([*parts[n], piece]) + (head_start if n else 0) for n in open_to}
        parts[min(ends, key=ends.__getitem__)].append(piece)
    return [part for part in parts if part]


def _weight(piece: _Piece) -> tuple[bool, bool, float]:
    """Those with the least choice are placed first, then the long ones."""
    return piece.leads, piece.early, _seconds([piece])


def _pieces(items: Sequence[pytest.Item], broad_first: bool) -> list[_Piece]:
    pieces = []
    in_order = sorted(items, key=marks.identify)
    for number, step in enumerate(order.steps(in_order, broad_first=broad_first, shuffle=None)):
        marked, sizes = Marks.of(step[0]), Counter(item.path for item in step)
        leads = marked.phase == 1 or (broad_first and order.is_broad(step[0]))
        # What a wave does together, each part of it would have to do again.
        whole = marked.disruptive or marked.until or leads
        groups: dict[object, list[pytest.Item]] = {}
        for item in step:
            small = sizes[item.path] <= _SMALL_FILE
            key = None if whole else item.path if small else _function(marks.identify(item))
            groups.setdefault(key, []).append(item)
        early = marked.stage != "networked"
        pieces += [
            _Piece(number, group, max(map(_duration, group)), marked.disruptive, early, leads)
            for group in groups.values()
        ]
    return pieces


def _seconds(part: Sequence[_Piece]) -> float:
    steps: dict[int, list[_Piece]] = {}
    for piece in part:
        steps.setdefault(piece.step, []).append(piece)
    total: float = _CLUSTER
    for pieces in steps.values():
        longest, members = max(p.longest for p in pieces), sum(len(p.items) for p in pieces)
        # Members that wait leave the processor to the others, but not all of it.
        starting = _MEMBER * members
        total += max(longest, starting) + min(longest, starting) / 4
        total += _SETTLING * pieces[0].disruptive
    return total


def _duration(item: pytest.Item) -> float:
    marked = Marks.of(item)
    usual = _USUAL_LONG if marked.long else _USUAL_DISRUPTIVE if marked.disruptive else _USUAL
    name = marks.identify(item)
    return _recorded().get(name, _recorded().get(_function(name), usual))


def _function(test_id: str) -> str:
    return test_id.partition("[")[0]


@functools.cache
def _recorded() -> Mapping[str, int]:
    recorded: dict[str, int] = json.loads(DURATIONS.read_bytes())
    return recorded
