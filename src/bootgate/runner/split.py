"""Share tests out among clusters, so that the slowest is done soonest.

It goes by the tests and their recorded durations alone, so every machine comes to the same split.
"""

import functools
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pytest

from bootgate.core import paths
from bootgate.kube.stages import Stage, rank
from bootgate.runner import marks, order
from bootgate.runner.marks import Marks

DURATIONS = paths.SCENARIOS / "durations.json"
# In seconds, on two cores: a cluster from start to clean-up; giving pod CIDRs to one that had none;
# and the settling after a fault.
_CLUSTER, _POD_CIDRS, _SETTLING = 45, 25, 4
# How long a test keeps the processor busy: this share of its time, within these seconds. A quick
# test only asks pods that run already, and a slow one mostly waits.
_BUSY_SHARE, _LEAST_BUSY, _MOST_BUSY = 1 / 4, 0.3, 2.2
# For a test with no recorded duration.
_USUAL, _USUAL_DISRUPTIVE, _USUAL_LONG = 15, 40, 90
# How much longer tests keep it busy beside a policy enforcer, which acts on every pod's coming.
_ENFORCER = 1.3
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
    busy: float
    marked: Marks
    # It belongs in the first part.
    leads: bool
    brings_enforcer: bool

    @property
    def is_choosy(self) -> bool:
        return self.marked.stage != "networked" or self.brings_enforcer

    def fits(self, count: int) -> Sequence[int]:
        """Which of so many parts it may be in."""
        return [0] if self.leads else range(int(self.is_choosy and count > 1), count)


def into(
    count: int, items: Sequence[pytest.Item], *, head_start: float = 0, broad_first: bool = False
) -> list[list[pytest.Item]]:
    """At most `count` parts, none of them empty. The first begins `head_start` seconds sooner.

    It gets the standing pods and none of the earlier stages, so that they stand for long; and no
    test of ours that brings the policy enforcer. With `broad_first` it gets the smoke
    tests on the network too.
    """
    return _items(_parts(count, _pieces(items, broad_first), head_start, _seconds))


def shards(count: int, items: Sequence[pytest.Item]) -> list[list[pytest.Item]]:
    """As `into`, for machines. Their jobs overlap each other's waiting, but not their work."""

    def seconds(part: Sequence[_Piece]) -> float:
        return _seconds(part) + sum(piece.busy for piece in part)

    return _items(_parts(count, _pieces(items, broad_first=False), 0, seconds))


def worthwhile(most: int, items: Sequence[pytest.Item], head_start: float) -> int:
    """How many clusters, up to `most`, are worth their boots."""
    pieces = _pieces(items, broad_first=False)
    best, soonest = 1, _seconds(pieces)
    for count in range(2, most + 1):
        first, *others = _parts(count, pieces, head_start, _seconds)
        seconds = max([_seconds(first), *(head_start + _seconds(part) for part in others)])
        if seconds < soonest * _LEAST_GAIN and soonest - seconds > _CLUSTER:
            best, soonest = count, seconds
    return best


def brings_enforcer(item: pytest.Item) -> bool:
    """From the start, that is. A disruptive test comes after most of its cluster's pods."""
    return marks.uses_policy(item) and not Marks.of(item).disruptive


def _items(parts: Sequence[Sequence[_Piece]]) -> list[list[pytest.Item]]:
    return [[item for piece in part for item in piece.items] for part in parts]


def _parts(
    count: int,
    pieces: Sequence[_Piece],
    head_start: float,
    seconds: Callable[[Sequence[_Piece]], float],
) -> list[list[_Piece]]:
    def end(number: int, part: Sequence[_Piece]) -> float:
        return seconds(part) + (head_start if number else 0)

    parts: list[list[_Piece]] = [[] for _ in range(count)]
    for left, piece in reversed(list(enumerate(sorted(pieces, key=_weight)))):
        open_to = piece.fits(count)
        # Rather an uneven split than a part with nothing to do.
        if not piece.leads and left < len(empty := [n for n in range(count) if not parts[n]]):
            open_to = empty
        ends = {n: end(n, [*parts[n], piece]) for n in open_to}
        parts[min(ends, key=ends.__getitem__)].append(piece)
    while _move_one(parts, end):
        pass
    return [part for part in parts if part]


def _move_one(parts: list[list[_Piece]], end: Callable[[int, Sequence[_Piece]], float]) -> bool:
    """Mend an early choice. By the squares, an even split is better, and so is less work in all."""
    squares = [end(number, part) ** 2 for number, part in enumerate(parts)]
    for here, part in enumerate(parts):
        for piece in part if len(part) > 1 else ():
            rest = [each for each in part if each is not piece]
            gain = squares[here] - end(here, rest) ** 2
            for there in (number for number in piece.fits(len(parts)) if number != here):
                if end(there, [*parts[there], piece]) ** 2 - squares[there] < gain - 1:
                    parts[here], parts[there] = rest, [*parts[there], piece]
                    return True
    return False


def _weight(piece: _Piece) -> tuple[bool, bool, float]:
    """Those with the least choice are placed first, then the long ones."""
    return piece.leads, piece.is_choosy, _seconds([piece])


def _pieces(items: Sequence[pytest.Item], broad_first: bool) -> list[_Piece]:
    pieces = []
    in_order = sorted(items, key=marks.identify)
    for number, step in enumerate(order.steps(in_order, broad_first=broad_first, shuffle=None)):
        marked, sizes = Marks.of(step[0]), Counter(item.path for item in step)
        leads = marked.phase == 1 or (broad_first and order.leads(step[0]))
        # What a wave does together, each part of it would have to do again.
        whole = marked.disruptive or marked.until or leads
        groups: dict[object, list[pytest.Item]] = {}
        for item in step:
            small = sizes[item.path] <= _SMALL_FILE
            key = None if whole else item.path if small else _function(marks.identify(item))
            groups.setdefault(key, []).append(item)
        for group in groups.values():
            longest, busy = max(map(_duration, group)), sum(map(_busy, group))
            policy = any(brings_enforcer(item) and not marks.is_own(item) for item in group)
            pieces.append(_Piece(number, group, longest, busy, marked, leads, policy))
    return pieces


def _seconds(part: Sequence[_Piece]) -> float:
    steps: dict[int, list[_Piece]] = {}
    for piece in part:
        steps.setdefault(piece.step, []).append(piece)
    total: float = _CLUSTER
    reached: Stage | None = None
    dearer = _ENFORCER if any(piece.brings_enforcer for piece in part) else 1
    for _, pieces in sorted(steps.items()):
        marked = pieces[0].marked
        for stage in filter(None, (marked.stage, marked.until)):
            total += _getting_to(stage, reached)
            reached = stage
        longest, busy = max(p.longest for p in pieces), dearer * sum(p.busy for p in pieces)
        # Members that wait leave the processor to the others, but not all of it.
        total += max(longest, busy) + min(longest, busy) / 4
        total += _SETTLING * marked.disruptive
    return total


def _getting_to(stage: Stage, since: Stage | None) -> float:
    if rank(stage) < rank(since):
        return _CLUSTER
    return _POD_CIDRS if since == "no-pod-cidr" != stage else 0


def _busy(item: pytest.Item) -> float:
    return min(_MOST_BUSY, max(_LEAST_BUSY, _duration(item) * _BUSY_SHARE))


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
