import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bootgate.core.converge import NotConverged
from bootgate.core.errors import HostError, UsageError
from bootgate.core.process import CommandTimeout
from bootgate.report.model import TestResult
from bootgate.runner import verdict


@pytest.mark.parametrize(
    ("error", "blamed"),
    [
        (NotConverged("late"), "cluster"),
        (AssertionError(), "cluster"),
        (pytest.fail.Exception(), "cluster"),
        (UsageError(), "usage"),
        (HostError(), "host"),
        (CommandTimeout(), "host"),
        (OSError(28, "No space left on device"), "host"),
        (KeyError("a bug in a test"), "host"),
    ],
)
def test_only_an_observation_counts_against_the_image(error, blamed):
    assert verdict.blame(error) == blamed


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.lists(st.sampled_from(["passed", "failed", "error", "skipped"]), max_size=3),
    st.lists(st.sampled_from(["cluster", "usage", "host"]), max_size=2),
    st.sampled_from(["", "interrupted"]),
)
def test_a_pass_needs_everything_and_a_failure_needs_a_sound_host(outcomes, blamed, stopped):
    tests = [TestResult(id="t", outcome=outcome, seconds=1) for outcome in outcomes]
    decided, reason = verdict.decide(tests, [(each, "why") for each in blamed], stopped)
    assert (decided == "pass") == (set(outcomes) == {"passed"} and not blamed and not stopped)
    assert (decided == "fail") == (set(blamed) == {"cluster"})
    assert bool(reason) == (decided != "pass")


@pytest.mark.parametrize(
    ("source", "blamed"),
    [
        ("@pytest.fixture(scope='module')\ndef wide(node): ...\ndef test_it(wide): ...", "host"),
        ("def test_it(): node()", "host"),
        ("async def test_it(): ...", "host"),
        ("@pytest.mark.skipif('gone')\ndef test_it(): ...", "host"),
        ("def test_it(): pytest.fail('it is down', pytrace=False)", "cluster"),
        ("def test_it():\n    with pytest.raises(OSError): ...", "cluster"),
    ],
)
def test_a_test_that_pytest_cannot_run_says_nothing_of_the_image(pytester, source, blamed):
    pytester.makepyfile(f"import pytest\n@pytest.fixture\ndef node(): ...\n{source}")
    recorder = pytester.inline_run("--disable-plugin-autoload")
    calls = [each.call for each in recorder.getcalls("pytest_runtest_makereport")]
    assert [verdict.blame(call.excinfo.value) for call in calls if call.excinfo] == [blamed]
