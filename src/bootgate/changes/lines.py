"""A text file's change, line by line: to show it, and to apply part of it."""

import bisect
import difflib
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from bootgate.core import redact
from bootgate.core.redact import environment

_SHOWN, _WIDEST = 40, 300
_STRETCH = 32
# They hold a file together and do nothing themselves.
_FRAME = re.compile(r"[#;].*|\[[^=]*\]|[{}\[\],]*|(apiVersion|kind): .*|set -\w+( \w+)?")


class Step(NamedTuple):
    """One line of the old file, of the new one, or of both. A side that lacks it has ""."""

    old: str
    new: str

    @property
    def acts(self) -> bool:
        return self.old != self.new and not all(_FRAME.fullmatch(each.strip()) for each in self)


def steps(old: str, new: str) -> list[Step]:
    before, after = _split(old), _split(new)
    return [
        Step(*pair)
        for here, there in _aligned(before, after)
        for pair in itertools.zip_longest(before[here], after[there], fillvalue="")
    ]


def apply(every: list[Step], chosen: Collection[int]) -> str:
    """The old text with the chosen steps made, and all of those that do not act."""
    made = [each.old if each.acts and n not in chosen else each.new for n, each in enumerate(every)]
    *most, last = list(filter(None, made)) or [""]
    return "".join(line.removesuffix("\n") + "\n" for line in most) + last


def shown(old: str, new: str, path: str = "", *, env: bool = False) -> list[str]:
    """Such as "-12: old line" and "+12: new line", masked as `redact.file` masks them."""
    before, after = ([line.rstrip("\r\n") for line in _split(text)] for text in (old, new))
    changed = [
        (side, number)
        for here, there in _aligned(before, after)
        if before[here] != after[there]
        for side, part in enumerate((here, there))
        for number in range(part.start, part.stop)
    ]
    if not changed:
        return []
    env = env or any(environment.is_file(path, text) for text in (old, new) if text)
    masked = [_split(redact.file(printable(text), path=path, env=env)) for text in (old, new)]
    lines = [
        f"{'-+'[side]}{number + 1}: {masked[side][number][:_WIDEST].rstrip()}"
        for side, number in changed[:_SHOWN]
    ]
    return lines + [f"... and {len(changed) - _SHOWN} more lines"] * (len(changed) > _SHOWN)


def printable(text: str) -> str:
    """A file's name or content need not be UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _split(text: str) -> list[str]:
    return re.findall(r"[^\n]+\n?|\n", text)


def _aligned(old: list[str], new: list[str]) -> Iterator[tuple[slice, slice]]:
    """Both sides in pieces, of which each pair is equal or is a change.

    This is a patience diff, since difflib's time grows with the square of a file's length. It is
    left the short stretches between the lines that each side has once.
    """
    a = b = 0
    for to_a, to_b in [*_anchors(old, new), (len(old), len(new))]:
        head = _shared(old[a:to_a], new[b:to_b])
        tail = _shared(old[a + head : to_a][::-1], new[b + head : to_b][::-1])
        yield slice(a, a + head), slice(b, b + head)
        a, b, end_a, end_b = a + head, b + head, to_a - tail, to_b - tail
        while a < end_a and b < end_b:
            some = old[a : min(end_a, a + _STRETCH)], new[b : min(end_b, b + _STRETCH)]
            for _, i, j, k, m in difflib.SequenceMatcher(None, *some).get_opcodes():
                yield slice(a + i, a + j), slice(b + k, b + m)
            a, b = a + len(some[0]), b + len(some[1])
        yield slice(a, end_a), slice(b, end_b)
        a, b = to_a + 1, to_b + 1
        yield slice(end_a, a), slice(end_b, b)


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Of the lines that each side has once, the most that come in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: b for b, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    # For each length: the lowest place at which a run of it ends, and that run as a linked list.
    ends: list[int] = []
    runs: list[Any] = [None]
    for a, line in enumerate(old):
        if (b := places.get(line)) is not None:
            length = bisect.bisect(ends, b)
            ends[length : length + 1] = [b]
            runs[length + 1 : length + 2] = [((a, b), runs[length])]
    found, run = [], runs[-1]
    while run:
        pair, run = run
        found.append(pair)
    return found[::-1]


def _shared(old: list[str], new: list[str]) -> int:
    differing = (n for n, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(old), len(new)))
