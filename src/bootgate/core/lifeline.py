"""A bootgate that another one started stops when that one dies, even by SIGKILL."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_VARIABLE = "BOOTGATE_LIFELINE"


@contextmanager
def offered() -> Iterator[tuple[int, dict[str, str]]]:
    """The descriptor and the environment for a child. The kernel closes our end if we die."""
    theirs, ours = os.pipe()
    try:
        yield theirs, os.environ | {_VARIABLE: str(theirs)}
    finally:
        os.close(theirs)
        os.close(ours)


def hold() -> None:
    if (number := os.environ.pop(_VARIABLE, "")).isdigit():
        threading.Thread(target=_stop_when_cut, args=[int(number)], daemon=True).start()


def _stop_when_cut(descriptor: int) -> None:
    with suppress(OSError):
        os.set_inheritable(descriptor, False)
        if not os.read(descriptor, 1):
            os.kill(os.getpid(), signal.SIGTERM)
