"""What a test has to undo, and the threads that work on its behalf."""

import contextvars
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from bootgate.core import converge, events

T = TypeVar("T")
R = TypeVar("R")
_current: contextvars.ContextVar["Scope"] = contextvars.ContextVar("scope")


class Scope:
    """Clean-up steps, run in reverse. Pods and faults add theirs to the current scope."""

    def __init__(self, owner: str = "", within: "Scope | None" = None) -> None:
        # `within` outlasts this one, and holds what it shares with others.
        self.owner, self.within = owner, within
        self._made: dict[Hashable, Future[Any]] = {}
        self._steps: list[Callable[[], object]] = []

    @contextmanager
    def active(self) -> Iterator["Scope"]:
        token, owned = _current.set(self), events.owner.set(self.owner)
        try:
            yield self
        finally:
            _current.reset(token)
            events.owner.reset(owned)

    def defer(self, step: Callable[[], object]) -> None:
        self._steps.append(step)

    def once(self, key: Hashable, make: Callable[[], R]) -> R:
        """The first to ask makes it, in this scope; all get its result or its failure."""
        __tracebackhide__ = True
        mine: Future[R] = Future()
        if (made := self._made.setdefault(key, mine)) is mine:
            try:
                with self.active():
                    mine.set_result(make())
            except BaseException as error:
                mine.set_exception(error)
        result: R = made.result()
        return result

    def close(self) -> list[Exception]:
        """Run every step, even after an interrupt or a step that fails; return the failures."""
        failures: list[Exception] = []
        interrupt = None
        with self.active(), converge.patience(stop=threading.Event(), abort_if=None):
            while self._steps:
                try:
                    self._steps.pop()()
                except Exception as error:
                    failures.append(error)
                except BaseException as error:
                    interrupt = interrupt or error
        if interrupt:
            raise interrupt
        return failures


def current() -> Scope:
    try:
        return _current.get()
    except LookupError:
        raise RuntimeError("pods and faults can only be made inside a test") from None


def defer(step: Callable[[], object]) -> None:
    """Run `step` when the current test is over."""
    current().defer(step)


def shared(key: Hashable, make: Callable[[], R]) -> R:
    """Made once for all the tests of a wave, and undone with it. `make` should not wait."""
    __tracebackhide__ = True
    return (current().within or current()).once(key, make)


def background(work: Callable[[], R]) -> "Future[R]":
    """Start `work` in a thread that shares the caller's scope and deadlines."""
    future: Future[R] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return future


def each(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`work` on every item at once. The first failure cancels the others' waits and is raised."""
    __tracebackhide__ = True

    def start(item: T) -> "Future[R]":
        return background(lambda: work(item))

    with converge.cancellable() as cancel:
        futures = [start(item) for item in items]
    try:
        for future in wait(futures, return_when=FIRST_EXCEPTION).done:
            future.result()
    except KeyboardInterrupt:
        cancel()
        raise
    except BaseException:
        cancel()
        # Or they might still add to a scope that is already closed.
        wait(futures)
        raise
    return [future.result() for future in futures]
