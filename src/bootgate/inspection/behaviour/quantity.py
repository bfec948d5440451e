"""The size that a recorded value stands for."""

import math
import re

UNLIMITED = "unlimited"
_FACTORS = {
    "": 1, "%": 1, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12,
    "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40,
}  # fmt: skip
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3}


def amount(text: str) -> float | None:
    """Of a Kubernetes quantity, a percentage or one of Go's durations. None for other text."""
    if text in (UNLIMITED, "infinity"):
        return math.inf
    if re.fullmatch(r"([\d.]+(ms|h|m|s))*\d+(\.\d+)?m?s", text):
        parts = re.findall(r"(\d+(?:\.\d+)?)(ms|h|m|s)", text)
        return sum(float(number) * _SECONDS[unit] for number, unit in parts)
    match = re.fullmatch(r"(-?\d+(?:\.\d+)?)(\D*)", text)
    return float(match[1]) * _FACTORS[match[2]] if match and match[2] in _FACTORS else None
