"""The trend, in the terminal and as a page."""

from collections.abc import Sequence
from pathlib import Path

from bootgate.core import atomic
from bootgate.matrix.summary import WORDS
from bootgate.matrix.trend import Trend
from bootgate.report import page, terminal, text

NAME = "trend.html"


def write(trend: Trend, notes: Sequence[str], out: Path) -> None:
    template = page.templates().get_template(NAME)
    atomic.write_text(out / NAME, template.render(trend=trend, notes=notes, words=WORDS))
    lines = [f"{trend.describe(each)}: {text.first_line(each.cause)}" for each in trend.breaks]
    for flaky in trend.flaky:
        failed = f"{[*flaky.results.values()].count(False)} of {len(flaky.results)}"
        lines.append(f"{flaky.cell}: {flaky.test} is flaky; it failed on {failed} nights")
    for drift in trend.drifts:
        times = f"from {drift.earlier:.1f} s to {drift.later:.1f} s"
        lines.append(f"{drift.cell}: {drift.name} has drifted {times}")
    nights = f"{len(trend.nights)} night(s)"
    calm = f"No cell failed, no test was flaky and no timing drifted in {nights}."
    for line in (*(lines or [calm]), *(f"Note: {note}" for note in notes)):
        terminal.say(line)
    terminal.say(f"page: {out / NAME}", indent=2)
