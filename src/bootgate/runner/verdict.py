"""From what happened in a run to whose fault it is."""

from collections.abc import Sequence
from typing import Literal

import pytest

from bootgate.core.errors import ClusterError, UsageError
from bootgate.report.model import TestResult, Verdict

Blame = Literal["cluster", "usage", "host"]


def blame(error: BaseException) -> Blame:
    """Only an observation of the cluster counts against it. A bug in a test or in here does not."""
    if isinstance(error, (ClusterError, AssertionError, pytest.fail.Exception)):
        return "cluster"
    return "usage" if isinstance(error, UsageError) else "host"


def decide(
    tests: Sequence[TestResult], problems: Sequence[tuple[Blame, str]], stopped: str = ""
) -> tuple[Verdict, str]:
    """`tests` holds every required test. A pass needs each of them to have run and passed."""
    if doubts := [why for blamed, why in problems if blamed != "cluster"]:
        return "error", doubts[0]
    if problems:
        more = f" ({len(problems) - 1} more failed)" if len(problems) > 1 else ""
        return "fail", problems[0][1] + more
    if stopped:
        return "error", stopped
    if not tests:
        return "error", "no test ran"
    if missed := [test for test in tests if test.outcome != "passed"]:
        return "error", f"{missed[0].id} is required, but was skipped: {missed[0].message}"
    return "pass", ""
