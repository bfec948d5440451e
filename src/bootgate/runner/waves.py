"""Run the bodies of several tests at once, so that their waiting overlaps.

pytest still sets up, calls and reports one test at a time. The first call of a wave starts every
member in a thread, and each call then waits for its own member's result.
"""

import functools
import inspect
import threading
import time
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any, TypeVar

import pytest

from bootgate.cluster.model import Cluster
from bootgate.core import converge, events, scope
from bootgate.kube import manifests
from bootgate.kube.stages import Stage
from bootgate.runner import each_family
from bootgate.runner.actions import WAIT, Action, agreed
from bootgate.runner.marks import Marks, identify
from bootgate.runner.throttle import Throttle

R = TypeVar("R")
_LONG_START_SECONDS = 10
# Ours, and the stand-ins that pytest makes for plain parameters.
_FIXTURE_MODULES = ("bootgate.plugin.hooks", "_pytest.python")


class Postponed(Exception):
    """A member did not begin, since its wave is to be tried again."""


class Together:
    """The `together` fixture: one action for all the tests of a wave, when all are ready for it.

    The tests of one wave must make the same calls in the same order; `wait` goes with any call.
    One of them supplies the action, and its fault lasts until it is undone or the wave is over.
    """

    def __init__(
        self,
        advance: Callable[[Stage], object],
        meet: Callable[[Action], Any] = lambda action: action.do(),
    ) -> None:
        self._advance, self._meet = advance, meet

    def __call__(self, action: Callable[[], R], name: str | None = None) -> R:
        """Actions of one name are one. Unnamed ones must be written alike, over equal values."""
        __tracebackhide__ = True
        result: R = self._meet(Action(action, name))
        return result

    def wait(self) -> None:
        """Only wait for the others to get this far."""
        __tracebackhide__ = True
        self._meet(WAIT)

    def advance(self, stage: Stage) -> None:
        """Take the cluster on, as the test's `stage(..., until=stage)` marker announced."""
        __tracebackhide__ = True
        self(lambda: self._advance(stage), name=f"advance to {stage}")


def can_overlap(item: pytest.Item) -> bool:
    """Only if it needs no fixture but ours, which are all that a wave can supply."""
    if not isinstance(item, pytest.Function) or Marks.of(item).wave is None:
        return False
    if any(item.get_closest_marker(name) for name in ("skip", "skipif", "xfail")):
        return False
    return not foreign_fixtures(item)


def foreign_fixtures(item: pytest.Item) -> list[str]:
    if not isinstance(item, pytest.Function):
        return []
    defined = item._fixtureinfo.name2fixturedefs
    asks = {*inspect.signature(item.obj).parameters} & {"request"}
    return sorted(
        name
        for name in {*item.fixturenames} - {"request"} | asks
        if name not in defined or defined[name][-1].func.__module__ not in _FIXTURE_MODULES
    )


class _Meeting:
    def __init__(self) -> None:
        self.actions: list[Action] = []
        self.outcome: futures.Future[Any] = futures.Future()


class Wave:
    def __init__(self, members: Sequence[pytest.Function]) -> None:
        self.members = list(members)
        self.cluster: Cluster | None = None
        self.scope = scope.Scope()
        self.seconds: dict[pytest.Item, float] = {}
        # Set to keep those that have not begun from beginning.
        self.postponing = False
        self.left_damage = False
        self.cancel: Callable[[], None] = lambda: None
        self._results: dict[pytest.Item, futures.Future[None]] = {}
        self._lock = threading.Lock()
        self._live = len(members)
        self._meeting = _Meeting()
        self._began: float | None = None

    def __str__(self) -> str:
        marks = Marks.of(self.members[0])
        stages = " to ".join(filter(None, (marks.stage, marks.until)))
        return f"{len(self.members)} test(s): {marks.wave or stages}"

    def start(
        self,
        cluster: Cluster,
        advance: Callable[[Stage], object],
        failed: Callable[[pytest.Item, BaseException], None],
    ) -> None:
        """`failed` is called in a member's thread, before its pods and faults are undone."""
        self.cluster, self._began = cluster, time.time()
        self._advance, self._failed, self._throttle = advance, failed, Throttle(cluster)
        turn = threading.Event()
        turn.set()
        with converge.cancellable() as self.cancel:
            for item in sorted(self.members, key=lambda item: not Marks.of(item).long):
                admitted = threading.Event()
                self._results[item] = scope.background(
                    functools.partial(self._run, item, turn, admitted)
                )
                turn = admitted

    def result(self, item: pytest.Item) -> None:
        __tracebackhide__ = True
        self._results[item].result()

    def passed(self) -> list[pytest.Item]:
        done = {item: result for item, result in self._results.items() if result.done()}
        return [item for item, result in done.items() if not result.exception()]

    def end(self) -> list[Exception]:
        """Stop what still runs, and undo what was done together."""
        self.cancel()
        futures.wait(self._results.values(), timeout=converge.scaled(30))
        failures = self.scope.close()
        if began := self._began:
            self._began = None
            events.record("step", str(self), detail=self._last_long_wait(), start=began)
        return failures

    def _run(self, item: pytest.Function, turn: threading.Event, admitted: threading.Event) -> None:
        """One member, in its own thread. `turn` is the `admitted` of the one before it."""
        __tracebackhide__ = True
        own = scope.Scope(identify(item), within=self.scope)
        manifests.beside_test.set(item.path.parent)
        try:
            try:
                turn.wait()
                converge.checkpoint()
                if not self.postponing:
                    self._throttle.enter(item)
            finally:
                admitted.set()
            if self.postponing:
                raise Postponed
            if Marks.of(item).long:
                # Once its pod has started it only waits, and should not keep others out.
                timer = threading.Timer(_LONG_START_SECONDS, self._throttle.leave, [item])
                timer.daemon = True
                timer.start()
            with own.active(), each_family.chosen_for(item):
                self._call(item)
        except Postponed:
            raise
        except (Exception, pytest.fail.Exception) as error:
            self._failed(item, error)
            raise
        finally:
            self._throttle.leave(item)
            # Clean-up can need what the others have broken together, so it must not hold them up.
            with self._lock:
                self._live -= 1
            failures = own.close()
            self.left_damage |= bool(failures)
        if failures:
            raise failures[0]

    def _call(self, item: pytest.Function) -> None:
        __tracebackhide__ = True
        assert self.cluster
        known = {
            "cluster": self.cluster,
            "worker": self.cluster.worker,
            "control_plane": self.cluster.control_plane,
            "together": Together(self._advance, functools.partial(self._meet, item)),
            **(item.callspec.params if hasattr(item, "callspec") else {}),
        }
        wanted = inspect.signature(item.obj).parameters
        began = time.monotonic()
        try:
            returned = item.obj(**{name: known[name] for name in wanted if name in known})
        finally:
            self.seconds[item] = time.monotonic() - began
        if returned is not None:
            raise TypeError(f"{item.name} returned something; a test must assert or converge")

    def _meet(self, item: pytest.Item, action: Action) -> Any:
        __tracebackhide__ = True
        # For good: all members have to be under way for a meeting to take place.
        self._throttle.leave(item)
        with self._lock:
            meeting = self._meeting
            meeting.actions.append(action)
        while not meeting.outcome.done():
            converge.checkpoint()
            if self._claim(meeting):
                try:
                    with self.scope.active():
                        meeting.outcome.set_result(agreed(meeting.actions).do())
                except BaseException as error:
                    meeting.outcome.set_exception(error)
            futures.wait([meeting.outcome], timeout=0.1)
        return meeting.outcome.result()

    def _last_long_wait(self) -> str:
        """The longest wait of the member that ended last, which is what the wave waited for."""
        members = {identify(item) for item in self.members}
        waits = [e for e in events.logged() if e.kind == "wait" and e.end and e.owner in members]
        if not waits:
            return ""
        last = max(waits, key=lambda wait: wait.end or 0).owner
        seconds, name = max(((e.end or 0) - e.start, e.name) for e in waits if e.owner == last)
        return f"{last} ended last, after {seconds:.0f} s of {name}"

    def _claim(self, meeting: _Meeting) -> bool:
        with self._lock:
            if meeting is not self._meeting or len(meeting.actions) < self._live:
                return False
            self._meeting = _Meeting()
            return True
