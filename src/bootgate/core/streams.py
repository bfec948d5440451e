"""Standard output and error that cannot fail a command half-way, or change its verdict."""

import io
import os
import select
import sys
from contextlib import suppress
from typing import Any


class _Forgiving(io.FileIO):
    failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            while (written := super().write(data)) is None:
                select.select([], [self], [])
        except OSError as error:
            self.failure = self.failure or error
            return len(data)
        return written


_files: dict[str, _Forgiving] = {}


def guard() -> None:
    for number in range(3):
        try:
            os.fstat(number)
        except OSError:
            # Or the next file to be opened would get this number, and the output with it.
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
    for number, name in ((1, "stdout"), (2, "stderr")):
        if (stream := getattr(sys, name)) is getattr(sys, f"__{name}__"):
            _files[name] = _Forgiving(number, "w", closefd=False)
            guarded = io.TextIOWrapper(
                io.BufferedWriter(_files[name]),
                encoding=stream and stream.encoding,
                errors="backslashreplace",
                line_buffering=True,
            )
            setattr(sys, name, guarded)


def lost_output() -> OSError | None:
    """Why output that was wanted did not arrive. A reader that has left wanted no more."""
    with suppress(OSError, ValueError):
        sys.stdout.flush()
    failure = _files["stdout"].failure if "stdout" in _files else None
    return None if isinstance(failure, BrokenPipeError) else failure
