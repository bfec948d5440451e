"""The one thing that is wrong with the bad image, and whether another run shows it."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from pydantic import BaseModel

from bootgate.changes.bisect.judge import Outcome
from bootgate.report import text
from bootgate.report.behaviour import Difference
from bootgate.report.finding import UNKNOWN, Finding
from bootgate.report.model import BOOTSTRAP, NODE_CHECK, Report

# The cheapest test that boots a cluster and installs its CNI.
BOOT_TEST = "test_bootstrap_reaches_every_node"
_ALIKE = 0.6


class Symptom(BaseModel):
    # "boot": the cluster did not get as far as the test.
    kind: Literal["test", "boot", "node-check", "behaviour"]
    # A test's id, or a behaviour's name.
    name: str
    # A behaviour's value on the good image and on the bad one, and where it was read.
    good: str | None = None
    bad: str | None = None
    role: str = ""
    # For an ability, the test that tries it.
    tried_by: str = ""
    # For a behaviour, the files that the reports give as its causes, or that it is about.
    files: list[str] = []
    findings: list[Finding] = []

    def __str__(self) -> str:
        if self.kind == "behaviour":
            return f"{self.name} is {self.bad or 'absent'}, and was {self.good or 'absent'}"
        if self.kind == "boot":
            return "the cluster does not come up" + "".join(f" ({f.id})" for f in self.findings[:1])
        return f"{self.name} fails"

    @property
    def test(self) -> str:
        """The cheapest one that shows it, as `-k` takes it."""
        name = self.tried_by if self.kind in ("node-check", "behaviour") else self.name
        return keyword(name) or BOOT_TEST

    def outcome(self, report: Report) -> Outcome:
        results = {test.id: test.outcome for test in report.tests}
        if self.kind == "node-check":
            return "fail" if self.name in results else "pass" if report.booted else "other"
        if self.kind == "behaviour":
            return self._behaviour_in(report)
        stopped = not report.booted or any(name.startswith(BOOTSTRAP) for name in results)
        any_passed = not (self.name or stopped) and "passed" in results.values()
        if results.get(self.name) == "passed" or any_passed:
            return "pass"
        if self.kind == "test":
            return "fail" if report.booted and results.get(self.name) == "failed" else "other"
        stopped |= results.get(self.name) == "error"
        return "fail" if stopped and _alike(self.findings, report.findings) else "other"

    def _behaviour_in(self, report: Report) -> Outcome:
        area_name, _, key = self.name.partition(".")
        if self.tried_by:
            tried = report.tried[key].value if key in report.tried else ""
            return "pass" if tried == self.good else "fail" if tried == self.bad else "other"
        if not (area := report.behaviour.get(self.role, {}).get(area_name)):
            return "other"
        if not key:
            return "fail" if area.unread else "pass"
        # The kubelet and containerd leave out what is false.
        left_out = "false" if "false" in (self.good, self.bad) else None
        value = area.values.get(key, area.defaults.get(key, left_out))
        if area.unread or value not in (self.good, self.bad):
            return "other"
        return "pass" if value == self.good else "fail"


def keyword(test_id: str) -> str:
    """As `-k` takes it: with no file or class, and with no parameters that it could not read."""
    name = re.sub(r"^.*?\.py::(\w+::)*", "", test_id)
    return re.sub(r"\[.*[^\w.:+/-].*\]$", "", name)


def behaviours(found: Iterable[Difference]) -> Iterator[Symptom]:
    """The worse ones first, as they come."""
    for each in found:
        if each.status != "host":
            causes = [cause.name for cause in each.causes if cause.kind == "file"]
            yield Symptom(
                kind="behaviour",
                name=each.name,
                good=each.old,
                bad=each.new,
                role=each.roles[0],
                tried_by=each.test,
                files=[*causes, *re.findall(r"^\w+\.(/[^:]*)", each.name)],
            )


def failures(bad: Report, spared: Collection[str] = ()) -> Iterator[Symptom]:
    """The cheapest to show first."""
    failed = [test for test in text.failed_tests(bad) if test.id not in spared]
    checks = [test for test in failed if test.id.startswith(NODE_CHECK)]
    tests = [test for test in failed if test not in checks]
    stuck = [test for test in tests if test.id.startswith(BOOTSTRAP)]
    if not bad.booted or (stuck and stuck == tests):
        # The first test that did not run is the one that asked for the stage.
        waiting = (test.id for test in bad.tests if test.outcome != "passed" and test not in failed)
        first = next(waiting, "") if stuck else tests[0].id if tests else ""
        yield Symptom(kind="boot", name=first, findings=bad.findings)
        return
    tests = [test for test in tests if test not in stuck]
    for check in checks:
        yield Symptom(kind="node-check", name=check.id, findings=bad.findings)
    # A test that could not be set up may only follow from one that failed before it.
    for test in sorted(tests, key=lambda test: (test.outcome != "failed", test.seconds)):
        kind: Literal["test", "boot"] = "test" if test.outcome == "failed" else "boot"
        yield Symptom(kind=kind, name=test.id, findings=bad.findings)


def _alike(these: list[Finding], those: list[Finding]) -> bool:
    """A cluster can fail to come up in many ways, so one's first cause must be in the other."""

    def same(one: Finding, other: Finding) -> bool:
        a, b = (re.sub(r"bootgate-\S+|\d+", "", each.summary).split() for each in (one, other))
        return one.id == other.id and difflib.SequenceMatcher(None, a, b).ratio() > _ALIKE

    if not all(any(each.id != UNKNOWN for each in side) for side in (these, those)):
        return all(each.id == UNKNOWN for each in (*these, *those))
    return any(same(these[0], each) for each in those) or any(same(those[0], x) for x in these)
