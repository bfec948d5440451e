"""The one page for whoever triages the matrix."""

from collections import Counter, defaultdict

from bootgate.matrix.merge import Matrix, Result
from bootgate.report import markdown, terminal, text
from bootgate.report.markdown import block, plain

WORDS = {
    "pass": "passed",
    "waived": "passed with waivers",
    "fail": "failed",
    "error": "could not run",
    "missing": "missing",
}
_MARKS = markdown.MARKS | {"waived": "🟡", "missing": "❔"}
_SHOWN = 10


def render(matrix: Matrix) -> str:
    parts = [markdown.heading(matrix.verdict, _tally(matrix)), _grid(matrix.cells)]
    parts += [f"Note: {plain(note)}" for note in matrix.notes]
    for cause, cells in _by_cause(matrix.cells).items():
        parts.append(f"### ❌ {plain(cause)}")
        if cells[0].finding:
            parts += markdown.finding(cells[0].finding)
        for cell in cells:
            parts += _failed(cell)
    if stopped := [cell for cell in matrix.cells if cell.status in ("error", "missing")]:
        parts += ["### ⚠️ No result", "These say nothing about the image."]
        for cell in stopped:
            parts += [f"{_title(cell)}: {plain(cell.reason)}", block(cell.command, "sh")]
    waived = [
        (cell.name, each.name, each.reason, each.expires)
        for cell in matrix.cells
        for each in cell.waived
    ]
    parts += markdown.section("Waived", ("Cell", "What", "Reason", "Until"), waived)
    return markdown.document(parts)


def show(matrix: Matrix) -> None:
    width = max(len(cell.name) for cell in matrix.cells)
    for cell in matrix.cells:
        why = _cause(cell) if cell.status == "fail" else text.first_line(cell.reason)
        why = f": {why}" if cell.status in ("fail", "error") else ""
        terminal.say(f"{cell.name:{width}}  {WORDS[cell.status]}{_aside(cell)}{why}")
    terminal.verdict(matrix.verdict, _tally(matrix))


def _tally(matrix: Matrix) -> str:
    counts = Counter[str](cell.status for cell in matrix.cells)
    return ", ".join(
        f"{counts[status]} {words}" for status, words in WORDS.items() if counts[status]
    )


def _grid(cells: list[Result]) -> str:
    marks = {
        (cell.row, cell.column): f"{_MARKS[cell.status]} {WORDS[cell.status]}{_aside(cell)}"
        for cell in cells
    }
    columns = sorted({cell.column for cell in cells})
    rows = sorted({cell.row for cell in cells})
    return markdown.table(
        ("Profile", *columns),
        [(row, *(marks.get((row, column), "") for column in columns)) for row in rows],
    )


def _by_cause(cells: list[Result]) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for cell in cells:
        if cell.status == "fail":
            groups[_cause(cell)].append(cell)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def _cause(cell: Result) -> str:
    return (
        cell.finding.id
        if cell.finding
        else f"no finding; first failure: {cell.regressions[0].name}"
    )


def _failed(cell: Result) -> list[str]:
    failures = [f"{each.name}: {each.detail}" for each in cell.regressions]
    parts = [_title(cell), block("\n".join(_some(failures)))]
    if not cell.last_green:
        parts.append("It has no green run on record.")
    elif not cell.changes:
        parts.append(f"Nothing on record changed since it was green ({plain(cell.last_green)}).")
    else:
        changed = [
            "\n".join((f"{each.what}: {each.summary}", *each.lines)) for each in cell.changes
        ]
        parts.append(f"Changed since it was green ({plain(cell.last_green)}):")
        parts.append(block("\n".join(_some(changed)), "diff"))
    return [*parts, block(cell.command, "sh")]


def _some(items: list[str]) -> list[str]:
    more = [f"... and {len(items) - _SHOWN} more"] if len(items) > _SHOWN else []
    return items[:_SHOWN] + more


def _title(cell: Result) -> str:
    return f"**{plain(cell.name)}**{_aside(cell)}"


def _aside(cell: Result) -> str:
    return "" if cell.blocking else " (non-blocking)"
