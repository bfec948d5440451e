"""The user's tests beside ours, in one pytest session."""

import sys
from collections.abc import Sequence
from pathlib import Path

import pytest

from bootgate.core import paths
from bootgate.core.errors import UsageError


def is_under(item: pytest.Item, places: Sequence[Path]) -> bool:
    return any(item.path.resolve().is_relative_to(place.resolve()) for place in places)


def require_some(items: Sequence[pytest.Item], places: Sequence[Path]) -> None:
    for place in places:
        if not any(is_under(item, [place]) for item in items):
            raise UsageError(
                f"--tests: {place} holds no test; pytest looks in files named test_*.py"
            )


def keep_modules_apart(file: Path) -> None:
    """Before `file` is imported. Both sides may have a test_dns.py, or a helper named steps.py."""
    ours = file.resolve().is_relative_to(paths.SCENARIOS)
    for name in (each.stem for each in paths.SCENARIOS.glob("*.py")):
        loaded = getattr(sys.modules.get(name), "__file__", None)
        if loaded and Path(loaded).resolve().is_relative_to(paths.SCENARIOS) != ours:
            del sys.modules[name]
