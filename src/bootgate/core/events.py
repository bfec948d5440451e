"""The one event log. Parts append to it; the progress display and the reports read it."""

import contextvars
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal[
    "step", "milestone", "fault", "recovery", "wait", "note", "warning", "added", "not-covered"
]
# How an "added" event for a CNI plugin starts. The gate looks for it in stored reports.
ADDED_PLUGIN = "the reference CNI plugin "
# The test on whose behalf the current thread works.
owner: contextvars.ContextVar[str] = contextvars.ContextVar("owner", default="")


@dataclass(eq=False)
class Event:
    kind: Kind
    name: str
    node: str | None = None
    detail: str = ""
    start: float = field(default_factory=time.time)
    end: float | None = None
    ok: bool = True
    owner: str = field(default_factory=owner.get)
    # For a fault: it is over at once, or must do no harm, so it excuses no symptom.
    harmless: bool = False


_events: list[Event] = []
_listeners: list[Callable[[Event], None]] = []
_lock = threading.Lock()


def record(
    kind: Kind,
    name: str,
    *,
    node: str | None = None,
    detail: str = "",
    start: float | None = None,
    end: float | None = None,
) -> None:
    """Log something that is over. Times are seconds since the epoch, and default to now."""
    end = time.time() if end is None else end
    _append(Event(kind, name, node, detail, end if start is None else start, end))


@contextmanager
def span(
    kind: Kind, name: str, *, node: str | None = None, harmless: bool = False
) -> Iterator[Event]:
    """Log something that takes time. Set the event's `detail` to show how far it has come."""
    event = Event(kind, name, node, harmless=harmless)
    _append(event)
    try:
        yield event
    except BaseException:
        event.ok = False
        raise
    finally:
        event.end = time.time()
        _tell(event)


def logged() -> list[Event]:
    with _lock:
        return list(_events)


@contextmanager
def listening(listener: Callable[[Event], None]) -> Iterator[None]:
    """Call `listener` when an event starts and again when it ends."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def _append(event: Event) -> None:
    with _lock:
        _events.append(event)
    _tell(event)


def _tell(event: Event) -> None:
    for listener in list(_listeners):
        listener(event)
