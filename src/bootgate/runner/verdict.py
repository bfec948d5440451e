"""From what happened in a run to whose fault it is."""

import traceback
from collections.abc import Sequence
from typing import Literal

import pytest

from bootgate.core.converge import Starved
from bootgate.core.errors import ClusterError, UsageError
from bootgate.report.model import TestResult, Verdict

# "load": the cluster failed, but while other work starved it.
Blame = Literal["cluster", "load", "usage", "host"]
_OVERLOADED = "this host was overloaded, so the failure proves nothing: "
# These call pytest.fail for a test that is written wrongly, as with a fixture of too wide a scope.
_REFUSERS = {"_pytest.fixtures", "_pytest.python", "_pytest.skipping"}


def blame(error: BaseException) -> Blame:
    """Only an observation of the cluster counts against it. A bug in a test or in here does not."""
    if isinstance(error, Starved):
        return "load"
    if isinstance(error, pytest.fail.Exception):
        modules = [f.f_globals.get("__name__") for f, _ in traceback.walk_tb(error.__traceback__)]
        caller = next((each for each in reversed(modules) if each != "_pytest.outcomes"), None)
        return "host" if caller in _REFUSERS else "cluster"
    if isinstance(error, (ClusterError, AssertionError)):
        return "cluster"
    return "usage" if isinstance(error, UsageError) else "host"


def decide(
    tests: Sequence[TestResult], problems: Sequence[tuple[Blame, str]], stopped: str = ""
) -> tuple[Verdict, str]:
    """`tests` holds every required test. A pass needs each of them to have run and passed."""
    if doubts := [why for blamed, why in problems if blamed in ("usage", "host")]:
        return "error", doubts[0]
    if sure := [why for blamed, why in problems if blamed == "cluster"]:
        more = f" ({len(problems) - 1} more failed)" if len(problems) > 1 else ""
        return "fail", sure[0] + more
    if problems:
        return "error", _OVERLOADED + problems[0][1].removeprefix(_OVERLOADED)
    if stopped:
        return "error", stopped
    if not tests:
        return "error", "no test ran"
    if missed := [test for test in tests if test.outcome != "passed"]:
        return "error", f"{missed[0].id} is required, but was skipped: {missed[0].message}"
    return "pass", ""
