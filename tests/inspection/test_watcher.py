"""When the watcher ends a wait, given recorded evidence in place of its looks."""

import itertools
from types import SimpleNamespace

import pytest
import recordings

from bootgate.core import events
from bootgate.core.converge import Condition, NotConverged, Seen, converge, patience
from bootgate.inspection.live import watcher as watching

NEVER = Condition("it happens", lambda: Seen(False, "not yet"))
SCALE = 0.002


@pytest.fixture
def wait(monkeypatch):
    """Gives the message with which a hopeless wait ends, and the number of looks."""
    monkeypatch.setattr(events, "_events", [])
    monkeypatch.setattr(watching, "_TICK_SECONDS", 0.02)

    def run(*names, stage="no-cni", hushed=False, seconds=0.6):
        shown, looks = itertools.cycle(map(recordings.load, names)), []
        monkeypatch.setattr(watching, "examine", lambda *_, **__: looks.append(1) or next(shown))
        cluster = SimpleNamespace(
            stage=stage, record=SimpleNamespace(goal="networked", started=True)
        )
        watcher = watching.Watcher(lambda: cluster)
        watcher.hushed = hushed
        with patience(scale=SCALE), watcher.watching(), pytest.raises(NotConverged) as ended:
            converge(NEVER, timeout=seconds / SCALE)
        return str(ended.value), len(looks)

    return run


@pytest.mark.parametrize("stage", ["no-cni", "networked"])
def test_cause_that_is_seen_twice_ends_the_wait(wait, stage):
    message, looks = wait("runc-removed", stage=stage, seconds=60)

    assert message.startswith("waiting cannot help: program-missing on bootgate-lab-worker")
    assert looks == 2


@pytest.mark.parametrize("names", [["runc-removed", "conflist-cut"], ["scheduler-wrong-port"]])
def test_cause_that_comes_and_goes_or_can_heal_does_not(wait, names):
    message, looks = wait(*names)

    assert message.startswith("timed out")
    assert looks


def test_nothing_is_looked_at_during_a_disruptive_test(wait):
    assert wait("runc-removed", hushed=True)[1] == 0


def test_nothing_is_looked_at_while_a_fault_is_held(wait):
    with events.span("fault", "stop kubelet", node="any"):
        assert wait("runc-removed")[1] == 0
