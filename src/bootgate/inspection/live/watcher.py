"""Diagnose in the background while a run waits, and end the waits that cannot succeed."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from dataclasses import dataclass

from bootgate.cluster.model import Cluster
from bootgate.core import converge, events, scope
from bootgate.core.errors import BootgateError
from bootgate.core.events import Event
from bootgate.inspection import diagnose
from bootgate.inspection.bundle import Bundle, collect
from bootgate.inspection.live.examine import examine
from bootgate.kube.stages import Stage
from bootgate.report.finding import Finding

# A look costs about a second of CPU, so the first comes only when a wait is longer than most.
_BOOT_SECONDS, _CNI_SECONDS, _BOOT_INTERVAL = 13, 8, 6
_TEST_SECONDS, _TEST_INTERVAL = 20, 20
_LONGEST_INTERVAL, _PROBE_INTERVAL = 60, 180
_TICK_SECONDS, _CONFIRM_SECONDS = 0.5, 3
_STOP_SECONDS = 5
_AFTER_FAULT_SECONDS = _CONCLUSION_SECONDS = 20


@dataclass
class Conclusion:
    cluster: Cluster
    cause: Finding
    bundle: Bundle
    stage: Stage | None
    # Unless it has ended a wait by then, the cluster has got on in spite of it.
    expires: float


class Watcher:
    """`subject` gives the cluster that is in use, if there is one."""

    def __init__(self, subject: Callable[[], Cluster | None]) -> None:
        self._subject = subject
        # Set while tests disturb the cluster on purpose.
        self.hushed = False
        self._conclusion: Conclusion | None = None
        self._waits: dict[Event, None] = {}
        self._stalled: set[str] = set()
        self._closed = threading.Event()
        self._thread: futures.Future[None] | None = None
        self._cancel: Callable[[], None] = lambda: None
        self._phase: object = None
        self._due = self._interval = self._probed = 0.0
        self._hurried = self._paused = False

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with events.listening(self._hear):
            with converge.cancellable() as self._cancel:
                self._thread = scope.background(self._watch)
            try:
                with converge.patience(abort_if=self._abort_if):
                    yield
            finally:
                self.stop()

    def stop(self) -> None:
        """A look that is under way gets a moment to remove its pods."""
        if self._thread and not self._closed.is_set():
            self._closed.set()
            self._cancel()
            futures.wait([self._thread], timeout=_STOP_SECONDS)

    @property
    def conclusion(self) -> Conclusion | None:
        found = self._conclusion
        if not found or found.cluster is not self._subject() or found.stage != found.cluster.stage:
            return None
        return found if time.monotonic() < found.expires else None

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """While someone else examines the cluster."""
        self._paused = True
        try:
            yield
        finally:
            self._paused = False

    def forget(self) -> None:
        """What it concluded on a saturated host must be seen anew."""
        self._conclusion = None

    def hurry(self) -> None:
        """There is reason to expect trouble."""
        self._hurried = True

    def _abort_if(self) -> None:
        # A test that is getting on is left to give its own result.
        if (found := self.conclusion) and (
            _is_booting(found.cluster) or events.owner.get() in self._stalled
        ):
            found.expires = math.inf
            raise converge.Impossible(f"waiting cannot help: {found.cause}")

    def _hear(self, event: Event) -> None:
        if event.end is not None:
            self._waits.pop(event, None)
        elif event.kind == "wait" and event.name.startswith("waiting"):
            self._waits.update({} if event.owner == collect.OWNER else {event: None})

    def _watch(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            cluster = self._subject()
            self._stalled = self._waiting_for(_TEST_SECONDS / 2)
            if not cluster or not cluster.record.started or self.conclusion:
                continue
            try:
                if self._is_due(cluster):
                    self._look(cluster)
            except BootgateError:
                continue
            except Exception as error:
                events.record(
                    "warning", f"diagnosis broke down, so waits run their course: {error!r}"
                )
                return

    def _waiting_for(self, seconds: float) -> set[str]:
        began = time.time() - converge.scaled(seconds)
        return {wait.owner for wait in list(self._waits) if wait.start < began}

    def _is_due(self, cluster: Cluster) -> bool:
        booting, now = _is_booting(cluster), time.monotonic()
        phase = cluster, cluster.record.goal, booting
        if phase != self._phase:
            self._phase, self._interval = phase, _BOOT_INTERVAL if booting else _TEST_INTERVAL
            first = _CNI_SECONDS if cluster.record.goal == "networked" else _BOOT_SECONDS
            self._due = now + converge.scaled(first) * booting
        if self._hurried and booting:
            self._hurried, self._due = False, min(self._due, now + _CONFIRM_SECONDS)
        stalled = booting or bool(self._waiting_for(_TEST_SECONDS))
        return stalled and now >= self._due and self._is_calm() and not self._paused

    def _is_calm(self) -> bool:
        lately = time.time() - converge.scaled(_AFTER_FAULT_SECONDS)
        provoked = any((fault.end or lately) >= lately for fault in collect.lasting_faults())
        return not (self.hushed or provoked or self._closed.is_set())

    def _look(self, cluster: Cluster) -> None:
        began, phase = time.monotonic(), (cluster.stage, cluster.record.goal)
        probe = cluster.stage == "networked" and began > self._probed
        if probe:
            self._probed = began + _PROBE_INTERVAL
        first = _causes(examine(cluster, settling=True, probe=probe, quick=not probe))
        # A busy machine, on which a look takes long, gets fewer of them.
        now = time.monotonic()
        self._due = now + max(converge.scaled(self._interval), now - began)
        self._interval = min(self._interval * 1.3, _LONGEST_INTERVAL)
        if not first or self._closed.wait(converge.scaled(_CONFIRM_SECONDS)):
            return
        # Only a cause that two looks agree on, with nothing done in between, ends anything.
        bundle = examine(cluster, settling=True, probe=probe)
        agreed = [cause for place, cause in _causes(bundle).items() if place in first]
        if agreed and self._is_calm() and phase == (cluster.stage, cluster.record.goal):
            self._conclusion = Conclusion(
                cluster, agreed[0], bundle, cluster.stage, time.monotonic() + _CONCLUSION_SECONDS
            )


def _is_booting(cluster: Cluster) -> bool:
    return cluster.record.goal not in (None, cluster.stage)


def _causes(bundle: Bundle) -> dict[tuple[str, str | None], Finding]:
    return {(each.id, each.node): each for each in diagnose(bundle) if each.ends_the_wait}
