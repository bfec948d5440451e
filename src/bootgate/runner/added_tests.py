"""The user's tests beside ours, in one pytest session."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import pytest

from bootgate.core import paths
from bootgate.core.errors import UsageError

# What --tests named.
PLACES = pytest.StashKey[Sequence[Path]]()


def is_under(item: pytest.Item, places: Iterable[Path]) -> bool:
    return any(item.path.resolve().is_relative_to(place.resolve()) for place in places)


def file_name(item: pytest.Item) -> Path | None:
    """From the folder that was added on, so that it is the same from any working directory."""
    given = [p for p in item.config.stash.get(PLACES, ()) if is_under(item, [p])]
    above = [_above(place) for place in given]
    return item.path.resolve().relative_to(min(above)) if above else None


def find(name: str, places: Iterable[Path]) -> Path | None:
    """The added file that has this name in a test's id."""
    files = ((_above(place) / name, place.resolve()) for place in places)
    return next((f for f, place in files if f.is_relative_to(place) and f.exists()), None)


def require_some(items: Sequence[pytest.Item], places: Iterable[Path], lack: str) -> None:
    for place in places:
        if not any(is_under(item, [place]) for item in items):
            raise UsageError(f"{place} holds no test{lack}")


def keep_modules_apart(file: Path) -> None:
    """Before `file` is imported. Both sides may have a test_dns.py, or a helper named steps.py."""
    ours = file.resolve().is_relative_to(paths.SCENARIOS)
    for name in (each.stem for each in paths.SCENARIOS.glob("*.py")):
        loaded = getattr(sys.modules.get(name), "__file__", None)
        if loaded and Path(loaded).resolve().is_relative_to(paths.SCENARIOS) != ours:
            del sys.modules[name]


def _above(place: Path) -> Path:
    return (place.resolve() if place.is_dir() else place.resolve().parent).parent
