"""One writer to a results folder. Apart from `files`, which is too slow to import for a refusal."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bootgate.core.errors import HostError, UsageError


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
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
