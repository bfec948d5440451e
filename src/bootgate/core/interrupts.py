"""Ctrl-C, SIGTERM and the deadline: the first one stops the work, and none stops the clean-up."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bootgate.core import converge, process
from bootgate.core.errors import HostError

DEADLINE = signal.SIGALRM
_HEEDED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, DEADLINE)
# A signal that came during a clean-up is raised by the next wait, as this same exception.
Interrupted = converge.Cancelled


@dataclass
class _State:
    received: int | None = None
    shields: int = 0
    handling: bool = False


_state = _State()


def received() -> int | None:
    return _state.received


def signalled() -> bool:
    """Whether somebody has asked for the end. The deadline does not count."""
    return _state.received not in (None, DEADLINE)


@contextmanager
def handled() -> Iterator[None]:
    """Inside, a signal raises Interrupted here, and cancels the waits of every thread."""
    if _state.handling or threading.current_thread() is not threading.main_thread():
        yield
        return
    stop = threading.Event()

    def interrupt(number: int, _frame: object) -> None:
        if _state.received:
            return
        if _state.shields and number == DEADLINE:
            # If this is the last clean-up, the run was in time. If not, it has yet to be stopped.
            set_deadline(1)
            return
        _state.received = number
        stop.set()
        if not _state.shields:
            process.kill_running()
            raise Interrupted(signal.Signals(number).name)

    # nohup ignores SIGHUP on purpose. A shell's `&` ignores SIGINT, but whoever sends one means it.
    heeded = [n for n in _HEEDED if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, interrupt) for number in heeded}
    _state.handling, _state.received = True, None
    try:
        with converge.patience(stop=stop):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        _state.handling = False
        for number, handler in before.items():
            signal.signal(number, handler)


def set_deadline(seconds: float) -> None:
    signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.01))


def clear_deadline() -> None:
    signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def until(due: float | None, late: str) -> Iterator[None]:
    """Inside `handled`: at `due`, by the monotonic clock, the work ends with HostError(late)."""
    try:
        if due is not None:
            set_deadline(due - time.monotonic())
        yield
    except (Exception, Interrupted):
        # A program that was killed at the deadline fails in words of its own.
        if _state.received == DEADLINE:
            raise HostError(late) from None
        raise
    finally:
        clear_deadline()


@contextmanager
def shielded() -> Iterator[None]:
    """For clean-up: a signal is only remembered, and waits go on after an earlier one."""
    _state.shields += 1
    try:
        with converge.patience(stop=threading.Event(), abort_if=None):
            yield
    finally:
        _state.shields -= 1
