"""The table, for a terminal and as Markdown."""

import re
from collections import Counter
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bootgate.report import terminal, text
from selftest.prove import judge, scenarios
from selftest.prove.judge import Coverage, Row
from selftest.prove.results import fingerprint

_HEADS = ("Fault", "Result", "Proof of its effect", "Test that failed", "Cause named", "Seconds")
_LABELS = {"founding": "reconstruction of ", "release": "the release with "}
_NODE_PREFIX = re.compile(r"bootgate-run-[0-9a-f]{6}-")
_MARKS = {"*": "measured with another version of the code", "+": "named afterwards from the bundle"}


def show(rows: Sequence[Row], covered: Coverage | None) -> None:
    table = Table(box=box.SIMPLE_HEAD, leading=1)
    for head in _HEADS:
        table.add_column(head, overflow="fold")
    for row in rows:
        style = "" if row.result in (*judge.PROVEN, "not run") else "red"
        table.add_row(*(Text(cell, style) for cell in cells(row)))
    console = Console()
    console.width = console.width if console.is_terminal else 200
    console.print(table)
    for line in notes(rows, covered):
        terminal.say(line)


def markdown(rows: Sequence[Row], covered: Coverage | None) -> str:
    def line(columns: Sequence[str]) -> str:
        return f"| {' | '.join(map(_escaped, columns))} |"

    table = [line(_HEADS), "|---" * len(_HEADS) + "|", *(line(cells(row)) for row in rows)]
    return "\n\n".join(["\n".join(table), *map(_escaped, notes(rows, covered))]) + "\n"


def cells(row: Row) -> list[str]:
    fault, attempt = row.fault, row.attempt
    source = f" ({_LABELS.get(fault.group, '')}{fault.report})" if fault.report else ""
    why = f": {_brief(row.why)}" if row.why and row.result != "no effect" else ""
    if not (attempt and attempt.runs):
        return [fault.name + source, row.result + why, "", "", "", ""]
    failed = [test for test in attempt.tests if test.outcome in ("failed", "error")]
    test = scenarios.function_of(failed[0].id) if failed else "none"
    test += " (in set-up)" if failed and failed[0].outcome == "error" else ""
    test += f" and {len(failed) - 1} more" if len(failed) > 1 else ""
    cause = attempt.findings[0].id if attempt.findings else ", ".join(attempt.worse) or "none"
    return [
        fault.name + source,
        row.result + " *" * (attempt.fingerprint != fingerprint()) + why,
        ("" if attempt.took_effect else "not so that ") + _brief(attempt.sign),
        test,
        cause + " +" * (attempt.rediagnosed is not None),
        f"{attempt.runs[0].seconds:.0f}",
    ]


def notes(rows: Sequence[Row], covered: Coverage | None) -> list[str]:
    tried = [row.attempt for row in rows if row.attempt and row.attempt.runs]
    used = {
        "*": any(attempt.fingerprint != fingerprint() for attempt in tried),
        "+": any(attempt.rediagnosed is not None for attempt in tried),
    }
    lines = [f"({mark}) {meaning}" for mark, meaning in _MARKS.items() if used[mark]]
    counts = Counter(row.result for row in rows)
    lines.append(f"Faults: {', '.join(f'{n} {result}' for result, n in counts.most_common())}.")
    if covered:
        total = len(covered.failed_by) + len(covered.out_of_reach) + len(covered.unproven)
        lines.append(
            f"Scenarios failed in their own assertion: {len(covered.failed_by)} of {total}."
        )
        for title, names in (
            ("Left to faults that cannot run here", covered.out_of_reach),
            ("Failed by no fault", covered.unproven),
        ):
            lines += [f"{title}: {', '.join(names)}."] if names else []
    return lines


def _brief(words: str) -> str:
    return text.shorten(" ".join(_NODE_PREFIX.sub("", text.printable(words)).split()), 200)


def _escaped(words: str) -> str:
    # Underscores inside a word start no emphasis, and test names are full of them.
    return re.sub(r"[\\`*|<>\[\]&~]|(?<!\w)_|_(?!\w)", r"\\\g<0>", words)
