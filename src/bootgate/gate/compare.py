"""From reports to a decision. Nothing here runs anything."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from bootgate.core.events import ADDED_PLUGIN
from bootgate.gate import behaviour, changes, stored, timing, waivers
from bootgate.gate.model import WHOLE_RUN, Gate, Regression, Timing
from bootgate.inspection.behaviour import compare as behaviours
from bootgate.report import coverage, text
from bootgate.report.model import BOOTSTRAP, NODE_CHECK, Report, TestResult


@dataclass
class Side:
    """One image's report, and those of the partial runs that followed it."""

    report: Report
    # The tests that failed, run once more.
    retry: Report | None = None
    # Runs that measured suspect timings again.
    repeats: list[Report] = field(default_factory=list)
    # The rollout from the baseline to this image.
    rollout: Report | None = None

    def times(self, name: str) -> list[float]:
        return [run.timings[name] for run in (self.report, *self.repeats) if name in run.timings]


def decide(
    candidate: Side, baseline: Side | None, allowed: Sequence[waivers.Waiver], day: date
) -> Gate:
    new, old = candidate.report, baseline.report if baseline else None
    gate = Gate(
        verdict="error", reason="", candidate=new.image, baseline=old.image if old else None
    )
    gate.reason = unusable(old, new)
    if gate.reason:
        return gate
    found = _test_regressions(candidate, old)
    if baseline:
        found += _lost_plugins(baseline.report, new)
        gate.fixed = _fixed(baseline.report, new)
        gate.changes = changes.between(baseline.report, new)
        gate.timings = timings(baseline, candidate)
        gate.notes = _notes(baseline.report, new, gate.timings)
        gate.behaviour = behaviours.differences(baseline.report.behaviour, new.behaviour)
        found += behaviour.regressions(gate.behaviour)
        gate.notes += behaviour.notes(baseline.report, new) if new.booted else []
    found += _rollout_regressions(candidate.rollout)
    found += [
        Regression(kind="timing", name=each.name, detail=timing.describe(each))
        for each in gate.timings
        if each.status == "slower"
    ]
    gate.regressions, gate.waived, unused = waivers.apply(allowed, found, new.setting, day)
    if new.stopped_early and not gate.regressions:
        gate.regressions = [_whole_run(f"it was stopped early, after this: {new.reason}")]
    gate.notes += [] if new.stopped_early else unused
    gate.waiver, gate.not_covered = behaviour.waiver(gate, day), new.not_covered
    gate.coverage = coverage.lines(new, compared=bool(old and old.behaviour and new.behaviour))
    later = filter(None, (*candidate.repeats, candidate.rollout))
    gate.findings = new.findings or [each for run in later for each in run.findings]
    gate.verdict = "fail" if gate.regressions else "pass"
    gate.reason = (
        f"{len(gate.regressions)} blocking, {len(gate.waived)} waived, {len(gate.fixed)} fixed. "
        f"The candidate: {text.tally(new)}, in {_extent(new)}."
    )
    return gate


def unusable(baseline: Report | None, candidate: Report | None) -> str:
    """Why there can be no verdict; empty when there can be one."""
    if baseline and baseline.verdict == "error":
        return f"The baseline's run could not be done: {baseline.reason}"
    if baseline and not (baseline.booted and _passed(baseline)):
        return f"The baseline does not boot, so there is nothing to compare with: {baseline.reason}"
    if candidate and candidate.verdict == "error":
        return f"The candidate's run could not be done: {candidate.reason}"
    return ""


def timings(baseline: Side, candidate: Side) -> list[Timing]:
    if candidate.report.stopped_early:
        return []
    if not candidate.report.booted or timing.obstacles(baseline.report, candidate.report):
        return []
    return [
        timing.judge(name, baseline.times(name), candidate.times(name))
        for name in candidate.report.timings
        if name in baseline.report.timings
    ]


def _test_regressions(candidate: Side, baseline: Report | None) -> list[Regression]:
    report = candidate.report
    if not report.booted:
        return [_whole_run(f"the cluster did not boot: {report.reason}")]
    failed = text.failed_tests(report)
    found = [_failure(test, candidate.retry, baseline) for test in failed]
    if report.stopped_early:
        # What did not run is no news. `decide` sees to it that this is never a pass.
        return found
    if not _passed(report):
        found.insert(0, _whole_run(f"no test passed: {report.reason}"))
    elif report.verdict != "pass" and not failed:
        found.append(_whole_run(f"failed outside any test: {report.reason}"))
    # Or a waiver for the one test at which a run stopped would ship all that came after it.
    elif missed := [test.id for test in report.tests if test.outcome == "skipped"]:
        found.append(_whole_run(f"{len(missed)} required test(s) did not run: {report.reason}"))
    found += _flaky(candidate)
    if baseline:
        # A test may have gained parameters since the release that ran the baseline.
        still_run = {name for test in report.tests for name in (test.id, test.id.partition("[")[0])}
        reasons = {gap.what: gap.why for gap in report.not_covered}
        found += [
            Regression(
                kind="coverage",
                name=name,
                detail=f"no longer ran: {reasons.get(name, 'not selected, or gone')}",
            )
            for name in sorted(_ran(baseline) - still_run)
            if not name.startswith((NODE_CHECK, BOOTSTRAP))
        ]
    return found


def _rollout_regressions(report: Report | None) -> list[Regression]:
    if not report or report.verdict == "pass":
        return []
    failed = text.failed_tests(report)
    found = [
        Regression(kind="rollout", name=test.id, detail=text.first_line(test.message))
        for test in failed
    ]
    # A waiver for the step at which it stopped must not ship the steps that never ran.
    if not failed or any(test.outcome == "skipped" for test in report.tests):
        found.append(Regression(kind="rollout", name=WHOLE_RUN, detail="it did not get to its end"))
    return found


def _lost_plugins(baseline: Report, candidate: Report) -> list[Regression]:
    """The harness adds a plugin that an image lacks, so no test shows that it went missing."""
    # Only a baseline that installed the same CNI would have been given the same plugins.
    alike = baseline.setting.cni == candidate.setting.cni and "networked" in baseline.timings
    paths = [
        each.removeprefix(ADDED_PLUGIN)
        for each in candidate.added
        if each.startswith(ADDED_PLUGIN) and each not in baseline.added
    ]
    detail = "the baseline has this plugin; the candidate ran with one that bootgate added"
    return [
        Regression(kind="coverage", name=path, detail=detail)
        for path in paths
        if (alike or path in baseline.inventory) and path not in candidate.inventory
    ]


def _failure(test: TestResult, retry: Report | None, baseline: Report | None) -> Regression:
    said = text.first_line(test.message)
    if retry and test.id in _passed(retry):
        return Regression(kind="flaky", name=test.id, detail=f"passed only on a retry: {said}")
    if not baseline:
        history = "fails"
    elif test.id in _passed(baseline):
        history = "newly fails"
    else:
        history = (
            "fails on both"
            if test.id in _ran(baseline)
            else "fails, and the baseline did not run it"
        )
    return Regression(kind="test", name=test.id, detail=f"{history}: {said}")


def _flaky(candidate: Side) -> list[Regression]:
    """Tests that passed in the first run, but not every time."""
    details = {
        test.id: f"passed only on attempt {test.attempts}"
        for test in candidate.report.tests
        if test.outcome == "passed" and test.attempts > 1
    }
    for repeat in candidate.repeats:
        if not repeat.booted:
            details[WHOLE_RUN] = f"booted once, but not when repeated: {repeat.reason}"
            continue
        for test in text.failed_tests(repeat):
            if test.id in _passed(candidate.report):
                details[test.id] = f"failed when repeated: {text.first_line(test.message)}"
    # A node check that passes is not listed.
    for later in filter(None, (candidate.retry, *candidate.repeats)):
        for test in text.failed_tests(later):
            if test.id.startswith(NODE_CHECK) and test.id not in _ran(candidate.report):
                details[test.id] = f"failed on a later boot: {text.first_line(test.message)}"
    return [Regression(kind="flaky", name=name, detail=detail) for name, detail in details.items()]


def _notes(baseline: Report, candidate: Report, judged: Sequence[Timing]) -> list[str]:
    notes = [
        f"{each.name} looks slower, but too few runs confirm it: {timing.describe(each)}."
        for each in judged
        if each.status == "unconfirmed"
    ]
    notes += [
        f"{each.name} varies too much here to show a small regression: {timing.describe(each)}."
        for each in judged
        if each.status == "ok" and timing.is_noisy(each)
    ]
    if candidate.booted and (differing := timing.obstacles(baseline, candidate)):
        notes.append(f"Timings cannot be compared: the runs differ in {', '.join(differing)}.")
    elif candidate.stopped_early:
        notes.append("The candidate was stopped at its first failure, so more may be wrong.")
        return notes
    elif candidate.booted and (lost := baseline.timings.keys() - candidate.timings.keys()):
        notes.append(f"The candidate has no timing of {', '.join(sorted(lost))}.")
    if _extent(baseline) != _extent(candidate):
        notes.append(
            f"The baseline ran {_extent(baseline)}, and the candidate {_extent(candidate)}."
        )
    if not (baseline.inventory and candidate.inventory):
        notes.append("Files cannot be compared: one report has no list of its image's files.")
    return notes


def _extent(report: Report) -> str:
    ran, partial = report.setting, report.stopped_early or stored.why_partial(report)
    if ran.selection and (partial or not report.booted):
        return f"the selection {ran.selection}"
    return f"{'part of the' if partial else 'the'} {ran.suite or 'unrecorded'} suite"


def _fixed(baseline: Report, candidate: Report) -> list[str]:
    return sorted((_ran(baseline) - _passed(baseline)) & _passed(candidate))


def _whole_run(detail: str) -> Regression:
    return Regression(kind="test", name=WHOLE_RUN, detail=text.first_line(detail))


def _ran(report: Report) -> set[str]:
    return {test.id for test in report.tests if test.outcome != "skipped"}


def _passed(report: Report) -> set[str]:
    return _ran(report) - {test.id for test in text.failed_tests(report)}
