"""How two records of behaviour differ, and whose doing that is. Nothing here runs anything."""

import difflib

from bootgate.inspection.behaviour import compare
from bootgate.report.behaviour import Behaviour, Cause, Comparison, Difference, Gap
from bootgate.report.model import Report


def between(baseline: Report, candidate: Report) -> Comparison:
    causes = _causes(baseline, candidate)
    found = differences(baseline.behaviour, candidate.behaviour)
    for each in found:
        each.causes = causes
    gaps = [
        Gap(side="baseline" if "baseline" in why else "candidate", why=why)
        for why in compare.not_compared(baseline.behaviour, candidate.behaviour)
    ]
    return Comparison(differences=found, gaps=gaps, causes=causes)


def differences(baseline: Behaviour, candidate: Behaviour) -> list[Difference]:
    """For a run that has no report yet."""
    return compare.differences(baseline, candidate)


def _causes(baseline: Report, candidate: Report) -> list[Cause]:
    old, new = baseline.inventory, candidate.inventory
    files = [
        Cause(
            kind="file",
            name=path,
            summary="added" if path not in old else "removed" if path not in new else "changed",
            lines=[
                line
                for line in difflib.ndiff(*(s.get(path, "").splitlines() for s in (old, new)))
                if line[0] in "+-"
            ],
        )
        for path in sorted(old.keys() | new.keys())
        if old and new and old.get(path) != new.get(path)
    ]
    return files + [
        Cause(kind="release", name=name, summary=f"{was} → {candidate.components[name]}")
        for name, was in baseline.components.items()
        if candidate.components.get(name, was) != was
    ]
