import signal
import subprocess
import sys

import pytest

CHILD = """
import signal, sys
stops = {signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, stops)
print("ready", flush=True)
print("cleaned up after", int(signal.sigwait(stops)))
"""
PARENT = f"""
import signal, sys
from bootgate.runner import child
signal.signal(signal.SIGINT, signal.default_int_handler)
child.PROGRAM = (sys.executable, "-c", {CHILD!r})
child.call([])
print("went on")
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_child_cleans_up_before_the_gate_stops(stop):
    with subprocess.Popen(
        [sys.executable, "-c", PARENT], stdout=subprocess.PIPE, text=True
    ) as gate:
        assert gate.stdout.readline() == "ready\n"
        gate.send_signal(stop)
        assert gate.communicate(timeout=60)[0] == f"cleaned up after {int(stop)}\n"
    assert gate.returncode == -stop


def test_child_cleans_up_when_the_gate_is_killed():
    held = CHILD.replace('print("ready"', 'lifeline.hold()\nprint("ready"')
    held = f"from bootgate.core import lifeline\n{held}"
    parent = PARENT.replace(repr(CHILD), repr(held))
    with subprocess.Popen(
        [sys.executable, "-c", parent], stdout=subprocess.PIPE, text=True
    ) as gate:
        assert gate.stdout.readline() == "ready\n"
        gate.kill()
        assert gate.communicate(timeout=60)[0] == f"cleaned up after {int(signal.SIGTERM)}\n"
