"""How two runs differ in what their tests tried."""

import posixpath
from fnmatch import fnmatchcase
from typing import Literal

from bootgate.inspection.behaviour.causes import MOST_SUSPECTS, once
from bootgate.report import text
from bootgate.report.behaviour import (
    ABILITY,
    LACKING,
    UNKNOWN,
    WORKS,
    Area,
    Cause,
    Comparison,
    Difference,
    Gap,
    Tried,
)
from bootgate.report.model import Report

# Of what is recorded of a host, all but its size.
_SIZES = ("cores", "memory", "tasks")
_IN_FILE_NAMES = {"Kubernetes": "kubelet"}
# Whose record falls short, and how a clause about it starts.
_Why = tuple[Literal["suite", "candidate", "hosts"], str]


def compare(baseline: Report, candidate: Report, read: Comparison) -> Comparison:
    """`read` is how the two differ in what was read from their nodes."""
    found = Comparison()
    gaps: dict[_Why, list[str]] = {}
    for name in sorted(baseline.tried.keys() | candidate.tried.keys()):
        old, new = baseline.tried.get(name), candidate.tried.get(name)
        if old and new and old.value == new.value:
            continue
        # Nothing is worse than a lack, and nothing is better than that it works.
        may_be_worse = not (old and old.value == LACKING) and not (new and new.value == WORKS)
        if may_be_worse and (why := _why_open(old, new, baseline, candidate, read)):
            gaps.setdefault(why, []).append(ABILITY + name)
        elif old and new and (may_be_worse or UNKNOWN not in (old.value, new.value)):
            found.differences.append(_difference(name, old, new, read))
    found.gaps = [
        Gap(side=side, why=f"{said} {', '.join(names)}") for (side, said), names in gaps.items()
    ]
    return found


def _why_open(
    old: Tried | None, new: Tried | None, baseline: Report, candidate: Report, read: Comparison
) -> _Why | None:
    """Why a loss can be neither shown nor ruled out."""
    if old and new:
        untold = UNKNOWN in (old.value, new.value)
        if (new.by_host or untold) and _host(baseline, old) != _host(candidate, new):
            return "hosts", "the runs had different hosts, and a host has a say in"
        # What one host allowed the baseline, only a changed image can keep from the candidate.
        if not untold or (new.by_host and _deciders_differ(new, read)):
            return None
        if new.value == UNKNOWN:
            return "candidate", "the candidate could not try"
        return "hosts", "the baseline could not try"
    if old and old.value != UNKNOWN:
        # A test that failed or no longer runs blocks by itself.
        ran = any(test.id == old.test and test.outcome == "passed" for test in candidate.tests)
        return ("candidate", "the candidate did not try") if ran else None
    # The same programs with the same settings would have done the same.
    is_new = new and new.value != UNKNOWN and _could_have_tried(baseline, new.test)
    if new and is_new and _deciders_differ(new, read):
        return "suite", "the baseline did not try what the candidate may have lost:"
    return None


def _deciders_differ(tried: Tried, read: Comparison) -> bool:
    return bool(_of_settings(tried, read)) or not all(map(_is_setup, _of_programs(tried, read)))


def _difference(name: str, old: Tried, new: Tried, read: Comparison) -> Difference:
    each = Difference(
        name=ABILITY + name, roles=[new.role], old=old.value, new=new.value, status="changed"
    )
    each.test, each.why = new.test, f"it is {new.what}"
    each.causes = once([*_of_settings(new, read), *_of_programs(new, read)])
    if new.value == WORKS:
        each.status, each.why = "gain", f"the node can now {new.what}"
    elif (old.value, new.value) == (WORKS, LACKING):
        each.status, each.why = "worse", f"the node can no longer {new.what}"
    elif new.value == LACKING:
        each.why = f"the node cannot {new.what}"
    elif new.value == UNKNOWN:
        each.why = "it could no longer be tried"
    each.why = ": ".join(filter(None, (each.why, new.detail)))
    if not each.causes:
        each.suspects = [cause for cause in read.causes if cause.kind != "release"][:MOST_SUSPECTS]
    return each


def _of_settings(tried: Tried, read: Comparison) -> list[Cause]:
    return [
        cause
        for each in read.differences
        if each.needs_acceptance and any(fnmatchcase(each.name, name) for name in tried.settings)
        for cause in each.causes[:1]
    ]


def _of_programs(tried: Tried, read: Comparison) -> list[Cause]:
    """Their releases and the programs themselves, and then the files that set them up."""
    own = [
        cause
        for program in tried.programs
        for cause in sorted(read.causes, key=lambda cause: cause.kind != "release")
        if cause.name == program or _IN_FILE_NAMES.get(program, program) in cause.name
    ]
    return sorted(own, key=_is_setup)


def _is_setup(cause: Cause) -> bool:
    return cause.kind == "file" and not posixpath.dirname(cause.name).endswith("bin")


def _host(report: Report, tried: Tried) -> dict[str, str]:
    facts = report.behaviour.get(tried.role, {}).get("host", Area()).values
    return {fact: value for fact, value in facts.items() if fact not in _SIZES}


def _could_have_tried(report: Report, test_id: str) -> bool:
    """Not if its release rules the test out, or fails it: then it had nothing to lose."""
    ruled_out = any(gap.what == test_id and not gap.avoidable for gap in report.not_covered)
    return not ruled_out and all(test.id != test_id for test in text.failed_tests(report))
