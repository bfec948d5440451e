"""What differs inside two images, with the likely cause first."""

import difflib
import re
from collections.abc import Sequence

from bootgate.gate.model import Change
from bootgate.report.finding import Finding
from bootgate.report.model import Report

_SHOWN_LINES = 40
# Where a change most often breaks bootstrap, first. The keys match a finding's id or layer.
_AREAS = {
    "runtime|cri|cgroup|sandbox|pause": r"containerd|cri-?o|runc|crun",
    "kubelet|cgroup": r"kubelet",
    "cni|plugin": r"cni",
    "sysctl|forward|netfilter": r"sysctl|modules-load",
    "swap|machine": r"fstab|machine-id",
}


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
    causes = [finding for finding in candidate.findings if not finding.consequence_of]
    ranked = [(_blame(change, causes), change) for change in (*files, *versions)]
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
    before, after = (old or "").splitlines(), (new or "").splitlines()
    lines = []
    for tag, start, end, new_start, new_end in difflib.SequenceMatcher(
        None, before, after
    ).get_opcodes():
        if tag != "equal":
            lines += [f"-{index + 1}: {before[index]}" for index in range(start, end)]
            lines += [f"+{index + 1}: {after[index]}" for index in range(new_start, new_end)]
    if len(lines) > _SHOWN_LINES:
        lines[_SHOWN_LINES:] = [f"... and {len(lines) - _SHOWN_LINES} more lines"]
    return Change(what=path, summary=summary, lines=lines)


def _blame(change: Change, causes: Sequence[Finding]) -> int:
    """How directly the findings point at this change."""
    said = " ".join(" ".join((each.summary, each.fix, *each.evidence)) for each in causes)
    topics = " ".join(f"{each.id} {each.layer}" for each in causes)
    # Words such as disabled_plugins or SystemdCgroup, not plain English.
    keys = re.findall(r"\w*(?:[a-z]_[a-z]|[a-z][A-Z])\w*", " ".join(change.lines))
    name = change.what.rpartition("/")[2]
    return (
        4 * any(key in said for key in keys)
        + 2 * ("/" in change.what and (change.what in said or f'"{name}"' in said))
        + any(
            re.search(topic, topics) and re.search(area, change.what)
            for topic, area in _AREAS.items()
        )
    )


def _prior(change: Change) -> tuple[int, int]:
    """With no finding to go by: settings and missing files, then versions, then checksums."""
    form = 2 if change.summary == "binary changed" else 0 if "/" in change.what else 1
    areas = (rank for rank, area in enumerate(_AREAS.values()) if re.search(area, change.what))
    return form, next(areas, len(_AREAS))
