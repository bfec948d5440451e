"""The user's own tests in stored files, whose ids may start at another folder than today's."""

import functools

from bootgate.core import paths
from bootgate.core.errors import UsageError
from bootgate.report import text
from bootgate.report.model import Report
from bootgate.runner import identity, suites
from bootgate.runner.settings import RunSettings


def renamed(stored: str, current: str) -> str:
    """A stored id or pattern with the path of `current`, if the two name the same file."""
    (old, _, test), new = stored.partition(".py::"), current.partition(".py::")[0]
    shorter, longer = sorted((old, new), key=len)
    if test and longer.endswith(f"/{shorter}") and shorter not in _scenario_files():
        return f"{new}.py::{test}"
    return stored


def paired(these: set[str], those: set[str]) -> dict[str, str]:
    """The id that `those` have for each of `these` tests, if any. None stands for two."""
    pairs = {name: name for name in these & those}
    alike = [(a, b) for a in these - those for b in those - these if renamed(a, b) == b]
    # The closest first, since a short path is also the end of the longer ones.
    for name, other in sorted(sorted(alike), key=lambda pair: abs(len(pair[0]) - len(pair[1]))):
        if other not in pairs.values():
            pairs.setdefault(name, other)
    return pairs


def why_not_run(report: Report, settings: RunSettings) -> str:
    """Empty if the report is of a run that had all of --tests."""
    if not settings.tests or report.verdict == "error" or not report.booted:
        return ""
    asked = ["--suite", report.setting.suite or "full", f"--profile={settings.cluster.profile}"]
    if not (listed := suites.listing(*asked, *settings.test_flags(), check=False)).ok:
        said = (listed.stderr or listed.stdout).strip().removeprefix("bootgate: ")
        raise UsageError(f"--tests cannot be listed: {text.shorten(said, 2000)}")
    ran = {*(test.id for test in report.tests), *(gap.what for gap in report.not_covered)}
    lines = listed.stdout.splitlines()
    known = paired({*lines}, ran)
    for line in lines:
        file, is_test, _ = line.partition(".py::")
        if is_test and file not in _scenario_files() and line not in known:
            return f"did not run {line}"
    edited = report.setting.tests_digest not in ("", identity.tests(settings.tests))
    return "ran other tests, or these before they were edited" if edited else ""


@functools.cache
def _scenario_files() -> frozenset[str]:
    return frozenset(each.stem for each in paths.SCENARIOS.glob("test_*.py"))
