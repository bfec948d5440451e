"""The size that a recorded value stands for, or the items that it lists."""

import math
import re

from bootgate.core import durations

UNLIMITED = "unlimited"
NOTHING = "none"
_FACTORS = {
    "": 1, "%": 1, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12,
    "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40,
}  # fmt: skip


def amount(text: str | None) -> float | None:
    """Of a Kubernetes quantity, a percentage or one of Go's durations. None for other text."""
    text = text or ""
    if text in (UNLIMITED, "infinity"):
        return math.inf
    if re.fullmatch(r"([\d.]+(ms|h|m|s))*\d+(\.\d+)?m?s", text):
        return durations.seconds(text)
    match = re.fullmatch(r"(-?\d+(?:\.\d+)?)(\D*)", text)
    return float(match[1]) * _FACTORS[match[2]] if match and match[2] in _FACTORS else None


def items(text: str | None) -> set[str]:
    return set(text.split(", ")) - {NOTHING} if text else set()


def version(text: str) -> tuple[int, ...]:
    found = re.search(r"\d+(\.\d+)+", text)
    return tuple(map(int, found[0].split("."))) if found else ()
