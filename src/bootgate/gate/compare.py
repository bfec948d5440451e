"""From reports to a decision. Nothing here runs anything."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from bootgate.config.canary import CANARY
from bootgate.core.events import ADDED_PLUGIN
from bootgate.gate import causes, idle, own_tests, stored, timing, waivers
from bootgate.gate.model import Gate, Regression, Timing, Warned
from bootgate.inspection import compare as behaviours
from bootgate.inspection.diagnosis import baseline as clues
from bootgate.report import coverage, text
from bootgate.report.behaviour import LACKING, UNKNOWN, Gap
from bootgate.report.model import BOOTSTRAP, NODE_CHECK, WHOLE_RUN, Report, TestResult

# The steps of a rollout that come before the candidate has a part in it.
_BASELINE_ALONE = ("rollout::start", "rollout::rehearse")
# By a failed test's outcome on the baseline.
_HISTORY = {
    "passed": "newly fails",
    "failed": "fails on both",
    None: "fails, and the baseline did not run it",
}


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
    # What it lacks, and the baseline may not try. Each is a gap, unless a waiver accepts it.
    unmatched: list[Regression] = field(default_factory=list)

    def timed(self, name: str) -> list[Report]:
        return [run for run in (self.report, *self.repeats) if name in run.timings]


def decide(
    candidate: Side, baseline: Side | None, allowed: Sequence[waivers.Waiver], day: date
) -> Gate:
    new, old = candidate.report, baseline.report if baseline else None
    gate = undecided(unusable(old, new), old, day)
    gate.candidate, gate.setting = new.image, new.setting
    if gate.reason:
        return gate
    found = _failures(candidate, old)
    if baseline:
        found += _differences(gate, baseline, candidate)
    blocking, gate.waived, unused, outdated = waivers.apply(
        allowed, [*found, *candidate.unmatched], new.setting, day
    )
    gate.regressions = [each for each in blocking if each in found]
    gate.gaps += _unmatched_gaps([each for each in blocking if each not in found])
    doubt = _why_incomplete(candidate) or why_not_compared(gate.gaps)
    gate.notes += [] if doubt else unused
    gate.replacements = [
        waivers.as_yaml([waivers.entry(change, waiver.reason, waiver.expires)], flow=True).strip()
        for change, waiver in outdated
    ]
    gate.warnings, gate.not_covered = _warnings(candidate, old), new.not_covered
    gate.coverage = coverage.lines(new, compared=bool(old and not gate.gaps))
    later = filter(None, (*candidate.repeats, candidate.rollout))
    gate.findings = new.findings or [each for run in later for each in run.findings]
    failed = {each.name for each in gate.regressions if each.is_failure and each.old != "failed"}
    failures = [test.failure for test in new.tests if test.id in failed and test.failure]
    gate.findings = clues.explain(gate.findings, failures, gate.behaviour)
    if doubt and not gate.regressions:
        gate.reason = doubt
        return gate
    gate.notes[:0] = [f"More may be wrong. {doubt}"] if doubt else []
    gate.verdict = "fail" if gate.regressions else "pass"
    gate.reason = (
        f"{len(gate.regressions)} blocking, {len(gate.waived)} waived, {len(gate.fixed)} fixed. "
        f"The candidate: {text.tally(new)}, in {_extent(new)}."
    )
    return gate


def undecided(reason: str, baseline: Report | None, day: date) -> Gate:
    gate = Gate(verdict="error", reason=reason)
    if baseline:
        gate.baseline, gate.baseline_started = baseline.image, baseline.started
        with suppress(ValueError):
            gate.baseline_age_days = max(0, (day - date.fromisoformat(baseline.started[:10])).days)
    return gate


def unusable(baseline: Report | None, candidate: Report | None) -> str:
    """Why there can be no verdict; empty when there can be one."""
    if baseline and baseline.verdict == "error":
        return f"The baseline's run could not be done: {baseline.reason}"
    if baseline and not (baseline.booted and _passed(baseline)):
        return f"The baseline does not boot, so there is nothing to compare with: {baseline.reason}"
    if candidate and candidate.verdict == "error":
        return f"The candidate's run could not be done: {candidate.reason}"
    if candidate and candidate.verdict == "pass" and not candidate.tests:
        return "The candidate's run had no test."
    return ""


def timings(baseline: Side, candidate: Side) -> list[Timing]:
    if candidate.report.stopped_early or not candidate.report.booted:
        return []
    costs = idle.judge(*([side.report, *side.repeats] for side in (baseline, candidate)))
    if timing.obstacles(baseline.report, candidate.report):
        return costs
    return [
        timing.judge(
            name,
            [run.timings[name] for run in baseline.timed(name)],
            [timing.least(run, name, baseline.report) for run in candidate.timed(name)],
        )
        for name in candidate.report.timings
        if name in baseline.report.timings
    ] + costs


def _differences(gate: Gate, baseline: Side, candidate: Side) -> list[Regression]:
    """Fills in all that the gate shows of the two sides, and gives what of it would block."""
    old, new = baseline.report, candidate.report
    compared = behaviours.between(old, new)
    gate.changes, gate.fixed = causes.listed(compared.causes, new.findings), _fixed(old, new)
    if not new.booted:
        return []
    gate.gaps = compared.gaps + (idle.gaps(old, new) if compared.causes else [])
    if any(gap.side == "baseline" for gap in gate.gaps):
        # What differs from such a baseline may be bootgate's own doing, and not the image's.
        gate.changes = [e for e in gate.changes if e.what in old.inventory or "/" not in e.what]
        return []
    gate.behaviour, gate.timings = compared.differences, timings(baseline, candidate)
    gate.notes = _notes(old, new, gate.timings)
    return [
        *(Regression.of(each) for each in gate.behaviour if each.needs_acceptance),
        *_lost_tests(old, new),
        *_lost_plugins(old, new),
        *(
            Regression(kind="timing", name=each.name, detail=timing.describe(each))
            for each in gate.timings
            if each.status == "slower"
        ),
    ]


def _unmatched_gaps(lacked: Sequence[Regression]) -> list[Gap]:
    names = ", ".join(each.name for each in lacked)
    why = (
        "the baseline may not try what the candidate lacks, which needs a waiver with "
        f"`from: {UNKNOWN}` and `to: {LACKING}` if it is no loss: {names}"
    )
    return [Gap(side="suite", why=why)] * bool(lacked)


def why_not_compared(gaps: Sequence[Gap]) -> str:
    whys = "; ".join(dict.fromkeys(gap.why for gap in gaps))
    return whys and f"The behaviour cannot be compared in full: {text.shorten(whys, 600)}."


def _why_incomplete(candidate: Side) -> str:
    """Tests that never ran say nothing, whether or not the failure before them is waived."""
    rollout = candidate.rollout
    if rollout and not _has_begun(rollout):
        return f"The rollout could not be done: {rollout.reason}"
    for what, report in (("candidate's run", candidate.report), ("rollout", rollout)):
        if report and report.booted:
            missed = sum(test.outcome == "skipped" for test in report.tests)
            if missed or report.stopped_early:
                return f"The {what} ended with {missed} required test(s) not run."
    return ""


def _has_begun(rollout: Report) -> bool:
    """Whether it came as far as the candidate, on a host that could do it."""
    early = any(test.id.startswith(_BASELINE_ALONE) for test in text.failed_tests(rollout))
    return rollout.verdict != "error" and bool(_passed(rollout)) and not early


def _failures(candidate: Side, baseline: Report | None) -> list[Regression]:
    report = candidate.report
    if not report.booted:
        is_canary = report.setting.provider == CANARY
        what = "the node cannot be tested" if is_canary else "the cluster did not boot"
        return [_whole_run(f"{what}: {report.reason}")]
    failed = text.failed_tests(report)
    earlier = _earlier(report, baseline) if baseline else None
    found = [each for test in failed for each in _failure(test, candidate.retry, earlier)]
    ended_early = report.stopped_early or any(test.outcome == "skipped" for test in report.tests)
    if not (_passed(report) or ended_early):
        found.insert(0, _whole_run(f"no test passed: {report.reason}"))
    elif report.verdict != "pass" and not (failed or report.stopped_early):
        found.append(_whole_run(f"failed outside any test: {report.reason}"))
    return [*found, *_flaky(candidate), *_rollout_failures(candidate.rollout)]


def _lost_tests(baseline: Report, candidate: Report) -> list[Regression]:
    if candidate.stopped_early:
        return []
    # A test may have gained parameters since the release that ran the baseline.
    still_run = {name for test in candidate.tests for name in (test.id, test.id.partition("[")[0])}
    reasons = {gap.what: gap.why for gap in candidate.not_covered}
    return [
        Regression(
            kind="coverage",
            name=name,
            detail=f"no longer ran: {reasons.get(name, 'not selected, or gone')}",
        )
        for name in sorted(_ran(baseline) - own_tests.paired(_ran(baseline), still_run).keys())
        if not name.startswith((NODE_CHECK, BOOTSTRAP))
    ]


def _rollout_failures(report: Report | None) -> list[Regression]:
    if not report or report.verdict == "pass" or not _has_begun(report):
        return []
    return [
        Regression(kind="rollout", name=test.id, detail=text.first_line(test.message))
        for test in text.failed_tests(report)
    ] or [Regression(kind="rollout", name=WHOLE_RUN, detail=text.first_line(report.reason))]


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


def _earlier(candidate: Report, baseline: Report) -> dict[str, TestResult]:
    """The baseline's results, by the candidate's ids."""
    ran = {each.id: each for each in baseline.tests if each.outcome != "skipped"}
    return {new: ran[old] for new, old in own_tests.paired(_ran(candidate), {*ran}).items()}


def _failure(
    test: TestResult, retry: Report | None, earlier: dict[str, TestResult] | None
) -> list[Regression]:
    """One for each failed unit, if that is all that is wrong."""
    before = earlier.get(test.id) if earlier else None
    is_compared = earlier is not None and not test.id.startswith(NODE_CHECK)
    found = []
    for unit in test.failed_units or [""]:
        each = Regression(kind="test", name=test.id, detail="", unit=unit, new="failed")
        if before:
            fine = before.outcome == "passed" or (
                unit and unit not in (before.failed_units or [unit])
            )
            each.old = "passed" if fine else "failed"
        history = _HISTORY[each.old] if is_compared else "fails"
        if each.old == "failed" and test.id.startswith(coverage.ADDON_TESTS):
            history = "the add-on also fails on the baseline"
        if retry and test.id in _passed(retry):
            each.kind, history = "flaky", "passed only on a retry"
        said = next((line for line in test.message.strip().splitlines() if unit in line), unit)
        each.detail = f"{history}: {text.first_line(said)}"
        found.append(each)
    return found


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
        f"{each.name} looks {each.worse}, but too few runs confirm it: {timing.describe(each)}."
        for each in judged
        if each.status == "unconfirmed"
    ]
    notes += [
        f"{each.name} varies too much here to show a small regression: {timing.describe(each)}."
        for each in judged
        if each.status == "ok" and timing.is_noisy(each)
    ]
    if differing := timing.obstacles(baseline, candidate):
        notes.append(f"Timings cannot be compared: the runs differ in {', '.join(differing)}.")
    elif candidate.stopped_early:
        return notes
    elif lost := baseline.timings.keys() - candidate.timings.keys():
        notes.append(f"The candidate has no timing of {', '.join(sorted(lost))}.")
    if _extent(baseline) != _extent(candidate):
        notes.append(
            f"The baseline ran {_extent(baseline)}, and the candidate {_extent(candidate)}."
        )
    return notes


def _warnings(candidate: Side, baseline: Report | None) -> list[Warned]:
    """The new ones first. Nodes' names and numbers differ from run to run."""

    def wordings(*reports: Report | None) -> dict[str, str]:
        said = [text.without_cluster(each, r) for r in reports if r for each in r.warnings]
        return {each: re.sub(r"\b\d[\d.]*\b", "", each) for each in said}

    new, old = wordings(candidate.report, candidate.rollout), wordings(baseline)
    return [
        *(Warned(text=each, on="candidate") for each in new if new[each] not in old.values()),
        *(Warned(text=each, on="both") for each in new if new[each] in old.values()),
        *(Warned(text=each, on="baseline") for each in old if old[each] not in new.values()),
    ]


def _extent(report: Report) -> str:
    ran, partial = report.setting, report.stopped_early or stored.why_partial(report)
    if ran.selection and (partial or not report.booted):
        return f"the selection {ran.selection}"
    return f"{'part of the' if partial else 'the'} {ran.suite or 'unrecorded'} suite"


def _fixed(baseline: Report, candidate: Report) -> list[str]:
    now = own_tests.paired(_ran(baseline), _ran(candidate))
    return sorted({now[name] for name in now.keys() - _passed(baseline)} & _passed(candidate))


def _whole_run(detail: str) -> Regression:
    return Regression(kind="test", name=WHOLE_RUN, detail=text.first_line(detail))


def _ran(report: Report) -> set[str]:
    return {test.id for test in report.tests if test.outcome != "skipped"}


def _passed(report: Report) -> set[str]:
    return _ran(report) - {test.id for test in text.failed_tests(report)}
