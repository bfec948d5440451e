"""What differs between the images, and which of it explains a change in behaviour."""

import posixpath
import re
from collections.abc import Sequence

from bootgate.changes import model as images
from bootgate.changes import relevance
from bootgate.gate.model import Change
from bootgate.inspection.behaviour.causes import spelt_parts
from bootgate.report.behaviour import Cause, Difference
from bootgate.report.finding import Finding

_MOST_SUSPECTS = 5


def listed(causes: Sequence[Cause], findings: Sequence[Finding]) -> list[Change]:
    """What the findings point at comes first, then what is likeliest to matter."""
    blames = {each.name: relevance.blame(each.name, each.lines, findings) for each in causes}
    # Only the best lead is marked; to mark every loose match would point nowhere.
    best = max(blames.values(), default=0)
    ranked = sorted(causes, key=lambda each: (-blames[each.name], -relevance.level(each.name)))
    return [as_change(each, suspect=0 < blames[each.name] == best) for each in ranked]


def as_change(cause: Cause, *, suspect: bool = True) -> Change:
    return Change(what=cause.name, summary=cause.summary, lines=cause.lines, suspect=suspect)


def trace(changes: Sequence[Difference], diff: images.Difference) -> None:
    """Improve on the causes that the reports gave: they hold few files, and no packages."""
    packages = {each.name: each for each in diff.packages}
    files = [(each, _bare("\n".join(each.lines))) for each in diff.files if each.relevance > 1]
    likely = [_as_cause(each) for each in diff.files if each.relevance > 2 and not each.group]
    for change in (each for each in changes if each.needs_acceptance):
        spelt = _spellings(change.name)
        scored = [(_fit(change, spelt, file, lines), file) for file, lines in files]
        fit, file = max(scored, key=lambda pair: pair[0], default=(0, None))
        if not (fit and file):
            if likely and not change.causes:
                change.suspects = likely[:_MOST_SUSPECTS]
            continue
        change.suspects = []
        package = packages.get(file.group or "")
        # An image's builder edits /etc, whatever else the package's upgrade brought.
        if package and not (file.path.startswith("/etc/") and file.change == "changed"):
            # A release says more than one of the packages that it came in.
            if not (change.causes and change.causes[0].kind == "release"):
                cause = Cause(kind="package", name=package.name, summary=package.summary)
                change.causes = [cause, *change.causes]
        elif package or not file.group:
            others = (each for each in change.causes if each.name != file.path)
            change.causes = [_as_cause(file), *others]


def _as_cause(file: images.FileChange) -> Cause:
    return Cause(kind="file", name=file.path, summary=file.summary, lines=file.lines)


def _fit(change: Difference, spelt: Sequence[str], file: images.FileChange, lines: str) -> int:
    """How sure it is that this file made that change."""
    known = change.causes[0] if change.causes else None
    name, key = posixpath.basename(file.path), change.name.partition(".")[2]
    if known and known.kind == "file":
        return 4 * (known.name == file.path)
    if key.partition(":")[0] == file.path:
        return 4
    if known and known.kind == "unit":
        # A unit says more than its file does, and less than the package that brought it.
        return 3 * (name == known.name and bool(file.group) and file.change != "changed")
    if name == key and not (known and file.relevance == relevance.HIGHEST):
        return 3
    return sum(each in lines for each in spelt) if file.relevance > 2 else 0


def _spellings(name: str) -> list[str]:
    """The end of a behaviour's name. A word as short as "mode" is in too many files."""
    parts = spelt_parts(name.partition(".")[2])
    return [word for count in (2, 1) if len(word := _bare("".join(parts[-count:]))) > 6]


def _bare(words: str) -> str:
    """A flag, a key and a unit's setting spell one name with other cases and dashes."""
    return re.sub(r"[^a-z0-9\n]", "", words.lower())
