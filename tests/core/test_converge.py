import io
import itertools
import threading
import time

import pytest

from bootgate.core import converge as waiting
from bootgate.core import events
from bootgate.core.converge import (
    Cancelled,
    Condition,
    Impossible,
    NotConverged,
    Seen,
    converge,
    expect,
    patience,
)
from bootgate.core.errors import ClusterError, HostError
from bootgate.runner import progress


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(waiting, "POLL_SECONDS", 0.002)


def sees(*answers, wants="it works"):
    """Gives these answers in turn, and then the last one for ever."""
    left = itertools.chain(answers, itertools.repeat(answers[-1]))

    def look():
        if isinstance(answer := next(left), BaseException):
            raise answer
        return Seen(answer, f"saw {answer}")

    return Condition(wants, look)


def test_a_timeout_says_what_it_waited_for_and_last_saw():
    late = sees(False, ClusterError("refused"), wants="the pod answers")
    with pytest.raises(NotConverged, match=r"waiting until the pod answers; last saw: refused$"):
        converge(sees(True), late, timeout=1)


def test_conditions_must_be_true_in_one_round():
    with pytest.raises(NotConverged):
        converge(sees(True, False), sees(False, True), timeout=0.1)


@pytest.mark.parametrize("falsy", [False, None, [], "", 0])
@pytest.mark.parametrize("wait", [expect, lambda each: converge(each, timeout=0.01)])
def test_nothing_falsy_passes(wait, falsy):
    with pytest.raises(NotConverged):
        wait(sees(falsy))


def test_anything_truthy_passes():
    converge(sees([], ["a container"]), hold=0.01)


def test_a_state_that_does_not_hold_fails_though_it_comes_back():
    with pytest.raises(NotConverged, match="of 60 s, expected that it works; last saw: saw False"):
        converge(sees(True, True, False, True), hold=60)


def test_a_hold_looks_once_more_after_its_end():
    slow = Condition("slow", lambda: Seen(not time.sleep(0.1), ""))
    with pytest.raises(NotConverged):
        expect(sees(True, False), slow, hold=0.05)


@pytest.mark.parametrize("error", [HostError("no engine"), KeyError("a bug"), KeyboardInterrupt()])
def test_only_the_clusters_errors_count_as_not_yet(error):
    with pytest.raises(type(error)):
        converge(sees(ClusterError("not yet"), error, True))


def test_a_wait_stops_when_success_is_impossible():
    with pytest.raises(NotConverged, match=r"two copies\nstopped waiting until it works"):
        converge(sees(False, Impossible("two copies"), True))

    def abort():
        raise Impossible("etcd exits")

    with patience(abort_if=abort), pytest.raises(NotConverged, match="etcd exits"):
        converge(sees(True))


def test_the_scale_stretches_the_deadline():
    with patience(scale=0.001), pytest.raises(NotConverged, match="timed out after 1 s"):
        converge(sees(False), timeout=600)


def test_an_outer_stop_cancels_an_inner_wait():
    stop = threading.Event()
    with patience(stop=stop), waiting.cancellable():
        stop.set()
        with pytest.raises(Cancelled):
            converge(sees(True))


def test_misuse_is_never_a_pass():
    with pytest.raises(TypeError, match="pass this to converge"):
        bool(sees(False))
    with pytest.raises(TypeError, match="is no Condition"):
        converge([sees(False)])
    with pytest.raises(ValueError, match="nothing to wait for"):
        converge()


def test_only_a_recovery_that_happened_is_timed():
    heard = []
    with events.listening(heard.append):
        converge(sees(False, True), recovery="fixed")
        with pytest.raises(NotConverged):
            converge(sees(False), timeout=0.01, recovery="never")
    assert [event.name for event in heard if event.kind == "recovery"] == ["fixed"]


def test_a_long_wait_shows_what_it_last_saw(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    shown = io.StringIO()
    with progress.Progress(shown).shown():
        converge(Condition("it is shown", lambda: Seen(shown.getvalue(), "a\n\x1b[2Jb")))
    assert "... waiting until it is shown (" in shown.getvalue()
    assert r"last saw: a \x1b[2Jb" in shown.getvalue()
