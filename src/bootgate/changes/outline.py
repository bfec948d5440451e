"""A difference as people read it: a package's files as one item, and the noise as a count."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bootgate.changes import relevance
from bootgate.changes.model import Difference, FileChange, KernelChange
from bootgate.report import terminal
from bootgate.report.finding import Finding

_LISTED = 5
_LINES = 12


class Item(NamedTuple):
    what: str
    summary: str
    lines: list[str]
    relevance: int = 0
    blame: int = 0


def items(
    difference: Difference, findings: Sequence[Finding] = (), *, whole: bool = False
) -> list[Item]:
    """What the findings point at comes first, then what is likeliest to matter."""
    found = []
    groups: dict[str, list[FileChange]] = defaultdict(list)
    versions = {each.name: each.summary for each in difference.packages}
    for file in difference.files:
        blame = relevance.blame(file.path, file.lines, findings)
        if file.group:
            groups[file.group].append(file)
        if not file.group or blame > 1:
            owner = f" (package {file.package})" if file.package else ""
            found.append(Item(file.path, file.summary + owner, file.lines, file.relevance, blame))
    for name in dict.fromkeys([*groups, *versions]):
        files = groups[name]
        summary = ", ".join(filter(None, (versions.get(name), f"{len(files)} file(s)")))
        level = files[0].relevance if files else 0
        what = f"package {name}" if name in versions else name
        found.append(Item(what, summary, _listed(files, whole), level))
    found += _of_kernel(difference.kernel, findings) if difference.kernel else []
    found.sort(key=lambda item: (-item.blame, -item.relevance))
    if difference.noise:
        kinds = Counter(file.group for file in difference.noise)
        summary = ", ".join(f"{kind} ({count})" for kind, count in kinds.most_common())
        found.append(Item("noise", summary, _listed(difference.noise, whole) if whole else []))
    return found


def show(difference: Difference, *, whole: bool) -> None:
    for item in items(difference, whole=whole):
        terminal.say(f"{item.what}: {item.summary}", style="bold" if item.relevance > 3 else "")
        cut = not whole and len(item.lines) > _LINES
        terminal.say("\n".join([*item.lines[:_LINES], "..."] if cut else item.lines), indent=4)
    for note in difference.notes:
        terminal.say(f"note: {note}", style="yellow")
    if not (difference.files or difference.packages or difference.noise):
        terminal.say("The images hold the same files.")
        return
    counts = f"{len(difference.files)} file(s) and {len(difference.packages)} package(s) differ"
    terminal.say(f"\n{counts}." + " --all lists every file." * (not whole))


def _of_kernel(kernel: KernelChange, findings: Sequence[Finding]) -> Iterator[Item]:
    releases = " → ".join(dict.fromkeys((kernel.old, kernel.new)))
    parts = {
        "boot arguments": kernel.arguments,
        "kernel modules": kernel.modules,
        "kernel options": kernel.options,
    }
    for what, changes in parts.items():
        if lines := [f"{each.name}: {each.summary}" for each in changes]:
            blame = relevance.blame(what, lines, findings)
            yield Item(what, f"{len(lines)} changed, in {releases}", lines, 4, blame)


def _listed(files: Sequence[FileChange], whole: bool) -> list[str]:
    shown = files if whole else [file for file in files[:_LISTED] if file.relevance > 1]
    lines = []
    for file in shown:
        lines += [f"{file.path}: {file.summary}", *file.lines[: None if whole else 4]]
    more = len(files) - len(shown)
    return lines + [f"... and {more} more files"] * bool(shown and more)
