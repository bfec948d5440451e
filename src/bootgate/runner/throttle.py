"""Let a wave's tests begin one by one, as fast as the processor keeps up.

Pods that start on a busy machine only wait for it, and eat into each other's deadlines.
"""

import contextlib
import threading
import time
from collections.abc import Callable

from bootgate.cluster import host_load
from bootgate.config.profile import Profile
from bootgate.core import converge, starvation
from bootgate.machines.qemu import programs as qemu

# At once: whatever the load, on a busy machine, where the load cannot be read, and at the most.
LEAST, BUSY, BLIND, MOST = 2, 4, 12, 32
# Runnable tasks for each core.
_BUSY_FROM, _SWAMPED_FROM = 3, 6
_STEP_SECONDS = 0.05
# A test's pod costs little until the kubelet has noticed it, so the load lags behind.
_LAG_SECONDS = 0.3


class Throttle:
    def __init__(self, profile: Profile) -> None:
        # This host counts a virtual machine's processors, however many tasks queue inside it.
        self._most = MOST if not profile.vm else BUSY if qemu.why_emulated() else BLIND
        self._lock = threading.Lock()
        self._active = 0
        self._queue = 0.0

    def enter(self) -> Callable[[], None]:
        """Wait for room, from one thread. Gives a function that gives the room back, once."""
        due = time.monotonic() + _LAG_SECONDS
        while starvation.in_burst() or (
            self._active >= LEAST and (self._active >= self._limit() or time.monotonic() < due)
        ):
            converge.checkpoint()
            time.sleep(_STEP_SECONDS)
        with self._lock:
            self._active += 1
        held = [True]

        def leave() -> None:
            with self._lock:
                self._active -= len(held)
                held.clear()

        return leave

    def _limit(self) -> int:
        with contextlib.suppress(OSError):
            self._queue += (host_load.queue() - self._queue) / 10
            if self._queue < _BUSY_FROM:
                return self._most
            return BUSY if self._queue < _SWAMPED_FROM else LEAST
        return BLIND
