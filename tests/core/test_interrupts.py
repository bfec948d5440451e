import signal
import time

import pytest

from bootgate.core import converge, interrupts, process, scope
from bootgate.core.converge import Condition, Seen
from bootgate.core.errors import HostError

NEVER = Condition("never", lambda: Seen(False, "no"))


@pytest.fixture(autouse=True)
def _own_state(monkeypatch):
    monkeypatch.setattr(interrupts, "_state", interrupts._State())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_first_signal_stops_waits_and_programs_in_every_thread(number, tmp_path):
    before, flag = signal.getsignal(number), tmp_path / "started"
    sleeper = ["sh", "-c", 'touch "$0"; sleep 600', flag]
    with interrupts.handled():
        wait = scope.background(lambda: converge.converge(NEVER, timeout=600))
        program = scope.background(lambda: process.run(sleeper, timeout=600, check=False))
        converge.converge(Condition("it runs", lambda: Seen(flag.exists(), "")))
        with pytest.raises(interrupts.Interrupted):
            signal.raise_signal(number)
        signal.raise_signal(signal.SIGINT)
        assert isinstance(wait.exception(30), converge.Cancelled)
        assert program.result(30).code == -signal.SIGKILL
    assert (interrupts.received(), signal.getsignal(number)) == (number, before)


def test_a_signal_during_a_clean_up_stops_the_work_after_it():
    with interrupts.handled():
        with interrupts.shielded():
            signal.raise_signal(signal.SIGTERM)
            converge.checkpoint()
        with pytest.raises(interrupts.Interrupted):
            converge.checkpoint()


def test_a_deadline_during_a_clean_up_stops_the_work_after_it():
    with interrupts.handled():
        with interrupts.shielded():
            signal.raise_signal(interrupts.DEADLINE)
            assert interrupts.received() is None
        with pytest.raises(interrupts.Interrupted):
            time.sleep(30)
    assert interrupts.received() == interrupts.DEADLINE


def test_work_that_is_due_ends_at_its_deadline_in_plain_words():
    with interrupts.handled():
        with interrupts.until(time.monotonic() + 60, "too late"):
            pass
        assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)
        with pytest.raises(HostError, match="too late"), interrupts.until(0, "too late"):
            time.sleep(60)
        assert not interrupts.signalled()


def test_a_signal_is_not_taken_for_the_deadline():
    with interrupts.handled(), pytest.raises(interrupts.Interrupted), interrupts.until(None, ""):
        signal.raise_signal(signal.SIGTERM)
    assert interrupts.signalled()
