"""pytest only warns of an exception in a thread, and a run shows no warnings of pytest's."""

from unittest.mock import Mock

import pytest

from bootgate.plugin import hooks

SOURCE = """
import threading
from bootgate.testing import Condition, Seen, expect

def check():
    assert False

def test_it():
    thread = threading.Thread({})
    thread.start()
    thread.join()
"""


@pytest.mark.parametrize(
    ("thread", "place"),
    [
        ("target=check", "test_own.py:5"),
        ("target=expect, args=[Condition('it is', lambda: Seen(False, 'not'))]", "converge.py"),
        ("target=int, args=['a library']", None),
    ],
)
def test_check_that_fails_in_a_thread_is_no_pass(pytester, monkeypatch, thread, place):
    pytester.makepyfile(test_own=SOURCE.format(thread))
    run = Mock()
    monkeypatch.setattr(hooks, "Run", lambda _: run)

    class Plugin:
        pytest_addoption = staticmethod(hooks.pytest_addoption)
        pytest_configure = staticmethod(hooks.pytest_configure)

    pytester.inline_run("-p", "no:pytest11.testinfra", "-Wdefault", plugins=[Plugin()])

    said = [str(call.args[0]) for call in run.problems.broke.mock_calls]
    assert [place in each for each in said] == [True] * bool(place)
