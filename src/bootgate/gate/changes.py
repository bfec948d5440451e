"""What two reports alone tell of the difference between their images, the likely cause first."""

from bootgate.changes import lines, relevance
from bootgate.gate.model import Change
from bootgate.report.model import Report


def between(baseline: Report, candidate: Report) -> list[Change]:
    # Nodes that did not come up may not have told their versions: that is no removal.
    complete = baseline.booted and candidate.booted
    versions = [
        Change(what=name, summary=f"{old or 'absent'} → {new or 'absent'}")
        for name, old, new in _differing(baseline.components, candidate.components)
        if complete or (old and new)
    ]
    files = []
    if baseline.inventory and candidate.inventory:
        files = [_file(*found) for found in _differing(baseline.inventory, candidate.inventory)]
    ranked = [
        (relevance.blame(change.what, change.lines, candidate.findings), change)
        for change in (*files, *versions)
    ]
    ranked.sort(key=lambda pair: (-pair[0], _prior(pair[1])))
    # Only the best lead is marked; to mark every loose match would point nowhere.
    best = ranked[0][0] if ranked else 0
    return [change.model_copy(update={"suspect": 0 < blame == best}) for blame, change in ranked]


def _differing(
    before: dict[str, str], after: dict[str, str]
) -> list[tuple[str, str | None, str | None]]:
    names = sorted(before.keys() | after.keys())
    return [(n, before.get(n), after.get(n)) for n in names if before.get(n) != after.get(n)]


def _file(path: str, old: str | None, new: str | None) -> Change:
    summary = "added" if old is None else "removed" if new is None else "changed"
    if any(content and content.startswith("sha256:") for content in (old, new)):
        return Change(what=path, summary=f"binary {summary}")
    return Change(what=path, summary=summary, lines=lines.shown(old or "", new or ""))


def _prior(change: Change) -> tuple[int, int]:
    """With no finding to go by: settings and missing files, then versions, then checksums."""
    form = 2 if change.summary == "binary changed" else 0 if "/" in change.what else 1
    return form, -relevance.level(change.what)
