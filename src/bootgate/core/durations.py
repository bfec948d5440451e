"""Lengths of time as Go, systemd and sleep(1) write them."""

import math
import re

_SECONDS = {
    "ns": 1e-9, "us": 1e-6, "ms": 1e-3, "": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400,
}  # fmt: skip


def seconds(text: str) -> float:
    """Of "1m30s", "1min 30s" or "90". 0 with no number, and infinite for weeks and longer units."""
    parts = re.findall(r"(\d+\.?\d*)([a-z]*)", text)
    return sum(float(number) * _SECONDS.get(unit, math.inf) for number, unit in parts)
