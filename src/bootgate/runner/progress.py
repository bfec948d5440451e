"""Show what is going on: each step, and what the longest wait wants and last saw."""

import contextlib
import os
import select
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from bootgate.core import events, interrupts, redact
from bootgate.core.events import Event
from bootgate.report import text

_QUIET_SECONDS = 10


class Progress:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self._began = self._last_line = time.time()
        self._open: dict[Event, None] = {}
        self._muted = False

    def say(self, words: str) -> None:
        self._last_line = time.time()
        minutes, seconds = divmod(int(self._last_line - self._began), 60)
        words = redact.text(words)
        line = text.shorten(" ".join(text.printable(words).split()), 400).replace("##[", "##\\[")
        # A closed pipe must not cost the clean-up.
        with contextlib.suppress(OSError, ValueError):
            self.stream.write(f"{minutes:2}:{seconds:02}  {line}\n")
            self.stream.flush()

    def pause(self, why: str, cluster: str) -> None:
        """In any thread; an interrupt ends it too."""
        self.say(why)
        self.say(f"paused, with nothing undone; look around: bootgate exec --name {cluster} worker")
        self.say("press Enter to go on")
        self._muted = True
        try:
            if not _read_line() and not interrupts.received():
                events.record("warning", "there is no input to wait for, so the run was not paused")
        finally:
            self._muted = False

    @contextmanager
    def shown(self) -> Iterator["Progress"]:
        done = threading.Event()
        threading.Thread(target=self._break_silences, args=[done], daemon=True).start()
        try:
            with events.listening(self._hear):
                yield self
        finally:
            done.set()

    def _hear(self, event: Event) -> None:
        if event.kind in ("note", "warning"):
            self.say(event.name if event.kind == "note" else f"warning: {event.name}")
        elif event.end is not None:
            self._open.pop(event, None)
        elif event.kind in ("step", "wait"):
            self._open[event] = None
            if event.kind == "step":
                self.say(event.name)

    def _break_silences(self, done: threading.Event) -> None:
        while not done.wait(1):
            now = time.time()
            lasting = [event for event in list(self._open) if now - event.start > 3]
            if lasting and not self._muted and now - self._last_line > _QUIET_SECONDS:
                event = min(lasting, key=lambda e: (not e.name.startswith("waiting"), not e.detail))
                saw = f"; last saw: {event.detail}" if event.detail else ""
                self.say(f"... {event.name} ({now - event.start:.0f} s){saw}")


def _read_line() -> bool:
    # Not through sys.stdin: Python aborts at exit if a thread is still reading from it.
    with contextlib.suppress(OSError):
        while not interrupts.received():
            if select.select([0], [], [], 0.2)[0] and (read := os.read(0, 1)) in (b"\n", b""):
                return bool(read)
    return False
