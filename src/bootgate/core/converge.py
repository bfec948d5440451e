"""Every wait on a cluster."""

import contextvars
import dataclasses
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import tenacity

from bootgate.core import events, starvation
from bootgate.core.errors import ClusterError
from bootgate.core.failure import UNSAID, Failure

T = TypeVar("T")
DEFAULT_TIMEOUT = 60
POLL_SECONDS = 0.25
# A deadline counts as missed only once this share of it was not lost to other work on the host.
_FAIR_SHARE = 2 / 3
# How many times its deadline, and a burst of other work, a wait may last to get that share.
_LONGEST_CONFIRMATION = 3
# A look that failed only after this long ran into its own timeout, and so saw nothing.
_UNANSWERED_SECONDS = 2
# For how long a hold goes on asking while other work leaves it unanswered.
_LONGEST_SILENCE = 300
# The end of a hold is seen in one piece, of up to this length. It has to fit between two bursts.
_UNBROKEN_SECONDS = 20


class Seen(NamedTuple):
    ok: bool
    text: str
    # What this look adds to the condition's `about`.
    failure: Failure = UNSAID


@dataclass(frozen=True)
class Condition:
    """Something to wait for. A ClusterError from `look` counts as "not yet"."""

    wants: str
    look: Callable[[], Seen]
    # `wants` as facts, for diagnosis.
    about: Failure = UNSAID

    def __bool__(self) -> bool:
        # Otherwise `assert pod.answers()` would pass whatever the pod does.
        raise TypeError(f"pass this to converge() or expect(): {self.wants}")

    def observe(self) -> Seen:
        try:
            seen = Seen(*self.look())
            return Seen(bool(seen.ok), seen.text, self.about | seen.failure)
        except Impossible as error:
            error.failure = self.about | error.failure
            raise
        except Starved:
            raise
        except ClusterError as error:
            return Seen(False, str(error), self.about | error.failure)


class NotConverged(ClusterError):
    """A wait ended without the state that it wanted."""

    def __init__(self, message: str, last_seen: str = "", failure: Failure = UNSAID) -> None:
        super().__init__(message, failure=failure)
        self.last_seen = last_seen


class Overdue(NotConverged):
    """It failed although the cluster had the host for long enough."""


class Starved(NotConverged):
    """It failed while other work had the host, so it says nothing about the image."""

    exit_code = 3


class Impossible(ClusterError):
    """Raised by a condition or by `abort_if` when more waiting cannot help."""


class Cancelled(KeyboardInterrupt):
    """The run is ending. Nothing mistakes this for an observation, and pytest stops at it."""


@dataclass(frozen=True)
class _Patience:
    scale: float = 1
    # Raises Impossible to stop a wait. It is called on every round, so it must be cheap.
    abort_if: Callable[[], None] | None = None
    # False for a wait whose end blames nobody, and so needs no confirming.
    confirms: bool = True
    # Inside a wait, which asks again by itself and has a deadline to keep.
    is_looking: bool = False
    stop: threading.Event = field(default_factory=threading.Event)
    outer_stops: tuple[threading.Event, ...] = ()


_patience = contextvars.ContextVar("patience", default=_Patience())  # noqa: B039
_slowdowns = [1.0]


@contextmanager
def patience(**changes: Any) -> Iterator[None]:
    """Set `scale`, `abort_if` or a new `stop` for the waits inside, and for their threads."""
    if "stop" in changes:
        changes.setdefault("outer_stops", ())
    token = _patience.set(dataclasses.replace(_patience.get(), **changes))
    try:
        yield
    finally:
        _patience.reset(token)


@contextmanager
def cancellable() -> Iterator[Callable[[], None]]:
    """Gives a function that cancels the waits of the threads started inside."""
    outer, stop = _patience.get(), threading.Event()
    with patience(stop=stop, outer_stops=(*outer.outer_stops, outer.stop)):
        yield stop.set


@contextmanager
def slowed(factor: float) -> Iterator[None]:
    """For machines that are that much slower. Unlike `patience`, it holds in every thread."""
    _slowdowns.append(factor)
    try:
        yield
    finally:
        _slowdowns.remove(factor)


def slowdown() -> float:
    return max(_slowdowns)


def scaled(seconds: float) -> float:
    return seconds * _patience.get().scale * slowdown()


def stretched(factor: float) -> AbstractContextManager[None]:
    """Multiply the deadlines that hold now."""
    return patience(scale=_patience.get().scale * factor)


def checkpoint() -> None:
    """Raise if the run is ending or success has become impossible."""
    if _is_cancelled():
        raise Cancelled
    if abort_if := _patience.get().abort_if:
        abort_if()


def _is_cancelled() -> bool:
    current = _patience.get()
    return any(stop.is_set() for stop in (current.stop, *current.outer_stops))


def converge(
    *conditions: Condition, timeout: float = DEFAULT_TIMEOUT, hold: float = 0, recovery: str = ""
) -> float:
    """Wait until all conditions are true in one round; return how long that took.

    They must then stay true for `hold` seconds. `recovery` names the wait in the timings.
    """
    __tracebackhide__ = True
    started = time.time()
    with _Wait(conditions).shown() as wait:
        if not wait.poll(until=True, seconds=scaled(timeout)):
            raise wait.confirm(started, scaled(timeout))
    seconds = time.time() - started
    if recovery:
        events.record("recovery", recovery, start=started)
    if hold:
        expect(*conditions, hold=hold)
    return seconds


def expect(*conditions: Condition, hold: float = 0) -> None:
    """The conditions are true now, and at every look for `hold` seconds.

    After a look that got no answer from a saturated host, the hold starts again once the conditions
    are seen to be true. One that may be longer than any quiet gap keeps a part of what it has seen.
    """
    __tracebackhide__ = True
    held, due = 0.0, time.monotonic() + hold + _LONGEST_SILENCE
    with _Wait(conditions).shown(holding=True) as wait:
        while True:
            resumed = time.monotonic()
            if not wait.poll(until=False, seconds=hold - held):
                return
            held += wait.looked_at - resumed
            unanswered = not wait.heard_no and _went_unanswered(wait.asked_at)
            broke = f"after {held:.0f} of {hold:g} s, " if hold else ""
            error = wait.look_again(wait.describe(f"{broke}expected that"), due * unanswered)
            only_silence = unanswered and not wait.heard_no
            if not (only_silence and isinstance(error, Starved) and time.monotonic() < due):
                raise error
            held = min(held, max(0, hold - _UNBROKEN_SECONDS))


def insist(ask: Callable[[], T]) -> T:
    """For a request that may safely be repeated, if a saturated host leaves it unanswered."""
    __tracebackhide__ = True
    due = time.monotonic() + starvation.BURST_SECONDS
    while True:
        asked = time.time()
        try:
            return ask()
        except ClusterError:
            is_over = _is_cancelled() or time.monotonic() > due
            if is_over or _patience.get().is_looking or not _went_unanswered(asked):
                raise


def _went_unanswered(asked: float) -> bool:
    """Of a look that has just failed. Beside the run's own jobs, silence is never passed over."""
    timed_out = _patience.get().confirms and time.time() - asked >= _UNANSWERED_SECONDS
    return timed_out and bool(starvation.saturated_seconds(asked, foreign=True))


def always(condition: Condition) -> Condition:
    """For a wait during which something else must stay true: put it first."""

    def look() -> Seen:
        seen = condition.observe()
        if not seen.ok:
            said = f"it stopped being so that {condition.wants}: {seen.text}"
            raise Impossible(said, failure=seen.failure)
        return seen

    return Condition(condition.wants, look)


def sparingly(condition: Condition, seconds: float = 2) -> Condition:
    """For a look that is dear to the node: after one that fails, the next has to wait."""
    due, last = 0.0, Seen(False, "")

    def look() -> Seen:
        nonlocal due, last
        if last.ok or time.monotonic() >= due:
            last = condition.observe()
            due = time.monotonic() + seconds
        return last

    return Condition(condition.wants, look)


class _Wait:
    def __init__(self, conditions: Sequence[Condition]) -> None:
        if not conditions:
            raise ValueError("nothing to wait for")
        if wrong := [each for each in conditions if not isinstance(each, Condition)]:
            raise TypeError(f"{wrong[0]!r} is no Condition; unpack a list of them with *")
        self._conditions = conditions
        self._wants, self.saw = conditions[0].wants, "nothing yet"
        self.failure = conditions[0].about
        # Some look has failed with an answer, and not by running into its timeout.
        self.heard_no = False
        self._event = events.Event("wait", "")

    @contextmanager
    def shown(self, holding: bool = False) -> Iterator["_Wait"]:
        __tracebackhide__ = True
        self._verb = "holding that" if holding else "waiting until"
        with events.span("wait", f"{self._verb} {self._wants}") as self._event:
            try:
                yield self
            except Impossible as error:
                said = f"{error}\n{self.describe('stopped ' + self._verb)}"
                raise NotConverged(said, self.saw, self.failure | error.failure) from None

    def poll(self, *, until: bool, seconds: float) -> bool:
        """Look until a round gives `until`; False if none did in time."""
        __tracebackhide__ = True
        end = time.monotonic() + seconds
        # A hold has no moment to catch, so it need not cost as much.
        pause = POLL_SECONDS if until else 2 * POLL_SECONDS
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda met: met != until),
            # A hold is over only when a look that began after its end has passed.
            stop=lambda _: (time.monotonic() if until else self.looked_at) >= end,
            # On a slow machine a look is dear too, and takes from the work that is waited for.
            wait=tenacity.wait_incrementing(pause, pause, pause * slowdown()),
            retry_error_callback=lambda _: not until,
        )
        return retrying(self._round) == until

    def confirm(self, began: float, limit: float) -> NotConverged:
        """After a deadline, make up for the time that others took. It never becomes a pass."""
        __tracebackhide__ = True
        late = f"timed out after {limit:.0f} s waiting until"
        longest = limit * _LONGEST_CONFIRMATION + starvation.BURST_SECONDS
        while True:
            waited, lost = time.time() - began, starvation.saturated_seconds(began)
            owed = limit * _FAIR_SHARE - (waited - lost)
            if owed <= 0 or not _patience.get().confirms:
                return Overdue(self.describe(late), self.saw, self.failure)
            missed, saw, failure = self.describe(late), self.saw, self.failure
            hopeless = waited > longest or starvation.lasting() > starvation.BURST_SECONDS
            if hopeless or self.poll(until=True, seconds=2):
                then = "" if hopeless else f"; it was so after {time.time() - began:.0f} s"
                busy = f"this host was saturated for {min(lost, waited):.0f} of {waited:.0f} s"
                return Starved(f"{missed} ({busy}{then})", saw, failure)

    def look_again(self, broke: str, due: float) -> NotConverged:
        """What broke during a burst of other work counts if it is still broken afterwards.

        Until `due`, it also sits out a spell that is longer than a burst.
        """
        __tracebackhide__ = True
        saw, failure = self.saw, self.failure
        if _patience.get().confirms and starvation.saturated_seconds(self.asked_at - 1):
            while starvation.lasting() < starvation.BURST_SECONDS or time.monotonic() < due:
                is_over = not starvation.lasting(foreign=bool(due))
                if self.poll(until=True, seconds=1):
                    mended = f"{broke} (this host was saturated, and it mended)"
                    return Starved(mended, saw, failure)
                if is_over:
                    # Beside other jobs, it has still not had the host to itself.
                    return (NotConverged if starvation.lasting() else Overdue)(broke, saw, failure)
        return NotConverged(broke, saw, failure)

    def describe(self, observation: str) -> str:
        return f"{observation} {self._wants}; last saw: {self.saw}"

    def _round(self) -> bool:
        checkpoint()
        self.looked_at = time.monotonic()
        for condition in self._conditions:
            self.asked_at = time.time()
            try:
                with patience(is_looking=True):
                    ok, saw, self.failure = condition.observe()
            except Impossible as error:
                said = f"{error}\nstopped {self._verb} {condition.wants}"
                raise NotConverged(said, str(error), error.failure) from None
            self._wants, self.saw = condition.wants, saw
            if not ok:
                is_prompt = time.time() - self.asked_at < _UNANSWERED_SECONDS
                # Who got through a policy has had an answer, however slowly.
                self.heard_no |= is_prompt or self.failure.wanted == "denial"
                break
        self._event.name, self._event.detail = f"{self._verb} {self._wants}", self.saw
        return ok
