"""Let a wave's tests begin one by one, as fast as the processor keeps up.

Pods that start on a busy machine only wait for it, and eat into each other's deadlines.
"""

import re
import sys
import time

from bootgate.cluster import host_load
from bootgate.cluster.model import Cluster
from bootgate.core import converge, starvation
from bootgate.core.errors import ClusterError, HostError
from bootgate.workloads.node import Node

# At once: whatever the load, on a busy machine, where the load cannot be read, and at the most.
LEAST, BUSY, BLIND, MOST = 2, 4, 12, 32
# Runnable tasks for each core.
_BUSY_FROM, _SWAMPED_FROM = 3, 6
_STEP_SECONDS = 0.05
# A test's pod costs little until the kubelet has noticed it, so the load lags behind.
_LAG_SECONDS = 0.3
_ASK_SECONDS = 0.25


class Throttle:
    def __init__(self, cluster: Cluster) -> None:
        # This host's queue says nothing of the tasks that wait inside another machine.
        self._elsewhere = [node for node in cluster.reachable if not node.machine.shares_kernel]
        self._theirs = self._ask_again = 0.0
        self._active: set[object] = set()
        self._queue = 0.0

    def enter(self, test: object) -> None:
        """Wait for room, from one thread at a time."""
        due = time.monotonic() + converge.scaled(_LAG_SECONDS)
        while starvation.in_burst() or (
            len(self._active) >= LEAST
            and (len(self._active) >= self._limit() or time.monotonic() < due)
        ):
            converge.checkpoint()
            time.sleep(_STEP_SECONDS)
        self._active.add(test)

    def leave(self, test: object) -> None:
        """Give its room back, if it has any."""
        self._active.discard(test)

    def _limit(self) -> int:
        try:
            self._queue += (self._longest_queue() - self._queue) / 10
        except (OSError, ClusterError, HostError):
            return BLIND
        if self._queue < _BUSY_FROM:
            return MOST
        return BUSY if self._queue < _SWAMPED_FROM else LEAST

    def _longest_queue(self) -> float:
        if time.monotonic() > self._ask_again:
            self._theirs = max(map(_queue_on, self._elsewhere), default=0)
            self._ask_again = time.monotonic() + _ASK_SECONDS
        return max(self._theirs, host_load.queue() if sys.platform == "linux" else 0)


def _queue_on(node: Node) -> float:
    counters = node.shell.read("/proc/stat") or b""
    runnable = re.search(rb"^procs_running (\d+)", counters, re.M)
    # Less the one that asks.
    return (int(runnable[1]) - 1) / len(re.findall(rb"^cpu\d", counters, re.M)) if runnable else 0
