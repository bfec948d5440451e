import threading

import pytest

from bootgate.core import converge, events, scope
from bootgate.core.converge import Condition, Seen
from bootgate.core.errors import ClusterError

NEVER = Condition("never", lambda: Seen(False, "no"))


def raises(error):
    def step():
        raise error

    return step


def test_steps_run_in_reverse_and_past_a_failure():
    own, done, failure = scope.Scope(), [], ClusterError("gone")
    with own.active():
        scope.defer(lambda: done.append("first"))
        scope.defer(raises(failure))
        scope.defer(lambda: done.append("last"))
    assert (own.close(), done) == ([failure], ["last", "first"])
    assert own.close() == []


def test_an_interrupt_in_one_step_is_raised_after_the_others():
    own, done = scope.Scope(), []
    own.defer(lambda: done.append("undone"))
    own.defer(raises(KeyboardInterrupt()))
    with pytest.raises(KeyboardInterrupt):
        own.close()
    assert done == ["undone"]


def test_a_step_can_wait_although_the_run_was_cancelled():
    own = scope.Scope()
    own.defer(converge.checkpoint)
    with converge.cancellable() as cancel, converge.patience(abort_if=raises(ClusterError())):
        cancel()
        assert own.close() == []


def test_nothing_can_be_made_that_nobody_would_undo():
    with pytest.raises(RuntimeError, match="inside a test"):
        scope.defer(print)


def test_each_works_at_once_in_the_callers_scope_and_keeps_the_order():
    own, all_here = scope.Scope("a test"), threading.Barrier(3, timeout=30)

    def work(number):
        all_here.wait()
        return number, scope.current(), events.owner.get(), converge.scaled(1)

    with own.active(), converge.patience(scale=2):
        assert scope.each(work, range(3)) == [(n, own, "a test", 2) for n in range(3)]


@pytest.mark.parametrize("error", [ClusterError("first"), pytest.fail.Exception("first")])
def test_the_first_failure_cancels_the_others_and_outlasts_them(error):
    ended = []

    def waits():
        try:
            converge.converge(NEVER, timeout=600)
        finally:
            ended.append(True)

    with pytest.raises(type(error), match="first"):
        scope.each(lambda work: work(), [waits, raises(error), waits])
    assert ended == [True, True]
    converge.checkpoint()
