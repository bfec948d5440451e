"""The user's own tests in stored files, whose ids may start at another folder than today's."""

import functools
from collections.abc import Collection

from bootgate.core import paths, process
from bootgate.core.errors import UsageError
from bootgate.report.model import Report
from bootgate.runner import child
from bootgate.runner.settings import RunSettings


def renamed(stored: str, current: str) -> str:
    """A stored id or pattern with the path of `current`, if the two name the same file."""
    (old, _, test), new = stored.partition(".py::"), current.partition(".py::")[0]
    shorter, longer = sorted((old, new), key=len)
    if test and longer.endswith(f"/{shorter}") and shorter not in _scenario_files():
        return f"{new}.py::{test}"
    return stored


def find(name: str, among: Collection[str]) -> str:
    """The id that `among` has for that test; empty if it has none."""
    return name if name in among else next((e for e in among if renamed(name, e) == e), "")


def why_not_run(report: Report, settings: RunSettings) -> str:
    """Empty if the report is of a run that had all of --tests."""
    if not settings.tests or report.verdict == "error" or not report.booted:
        return ""
    ran = [*(test.id for test in report.tests), *(gap.what for gap in report.not_covered)]
    own = {
        _within_folder(each) for each in ran if each.partition(".py::")[0] not in _scenario_files()
    }
    for place in settings.tests:
        profile = settings.cluster.profile
        run = ["run", "--suite", report.setting.suite or "full", f"--profile={profile}"]
        listed = process.run(
            [
                *child.PROGRAM,
                *run,
                f"--tests={place}",
                "--",
                "--collect-only",
                str(place.absolute()),
            ],
            timeout=300,
            check=False,
        )
        if not (wanted := [line for line in listed.stdout.splitlines() if "::" in line]):
            raise UsageError(
                f"--tests: {place} holds no test; pytest looks in files named test_*.py"
            )
        if lacking := [each for each in wanted if _within_folder(each) not in own]:
            return f"did not run {lacking[0]}"
    return ""


def _within_folder(test_id: str) -> str:
    file, _, test = test_id.partition("::")
    return f"{file.rpartition('/')[2]}::{test}"


@functools.cache
def _scenario_files() -> frozenset[str]:
    return frozenset(each.stem for each in paths.SCENARIOS.glob("test_*.py"))
