"""A results folder has one writer, which replaces only what bootgate wrote, and never an input.

Apart from `files`, which is too slow to import for a refusal.
"""

import fcntl
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from bootgate.core import atomic
from bootgate.core.errors import BootgateError, HostError, UsageError
from bootgate.report import authorship

# What a run writes, as patterns.
REPORTS = ("report.json", "junit.xml", "summary.md", "report.html")
_OWN_FILES = (*REPORTS, "evidence-[0-9]*.tar.gz", "console.log")
# With those of its other jobs.
RUN_FILES = (*_OWN_FILES, *(f"job-[0-9]*/{name}" for name in _OWN_FILES))
GATE_FILES = ("gate.json", "junit.xml", "summary.md", "report.html", "diff.json")
MATRIX_FILES = ("matrix.json", "summary.md")


@contextmanager
def claimed(
    folder: Path, writes: Sequence[str] = (), inputs: Sequence[Path] = ()
) -> Iterator[None]:
    """Lock the folder and make room for `writes`, which are names or glob patterns."""
    with _locked(folder):
        clear(folder, writes, inputs)
        yield


def clear(folder: Path, writes: Sequence[str], inputs: Sequence[Path] = ()) -> None:
    """Remove the earlier results. UsageError if an input or a user's file is in the way."""
    for file in _remove_ours(folder, writes, inputs):
        what = "is an input" if holds(file, inputs) else "was not written by bootgate"
        raise UsageError(f"{file} {what}, and would be replaced; move it, or give another --out")


def withdraw(folder: Path, writes: Sequence[str], inputs: Sequence[Path] = ()) -> None:
    """Remove an earlier verdict if that can be done, so that it cannot pass for the next."""
    with suppress(BootgateError, OSError):
        if folder.is_dir():
            with _locked(folder):
                _remove_ours(folder, writes, inputs)


def holds(place: Path, inputs: Iterable[Path]) -> bool:
    """Whether one of the inputs is that file, or lies in that folder, under whatever name."""
    for given in inputs:
        with suppress(OSError, ValueError):
            names = (Path(os.path.realpath(given)), given.absolute().parent.resolve() / given.name)
            ways = (way for name in names for way in (name, *name.parents))
            if given.exists() and any(map(place.samefile, ways)):
                return True
    return False


def _remove_ours(folder: Path, writes: Sequence[str], inputs: Sequence[Path]) -> list[Path]:
    """Gives what had to stay."""
    kept = []
    for file in sorted({file for pattern in writes for file in folder.glob(pattern)}):
        if authorship.is_ours(file) and not holds(file, inputs):
            atomic.remove(file.parent, file.name)
        else:
            kept.append(file)
    return kept


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The lock is on the folder itself, so it leaves no file and spares the subfolders."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise HostError(f"cannot write to {folder}: {error.strerror}") from error
    try:
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another bootgate is using {folder}; give another --out") from None
        except OSError:
            pass  # A file system with no locks still takes reports.
        yield
    finally:
        os.close(held)
