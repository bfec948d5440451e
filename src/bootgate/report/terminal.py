"""The last lines of a run."""

import re
import textwrap
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from bootgate.core import redact
from bootgate.report import text
from bootgate.report.finding import UNKNOWN, Finding
from bootgate.report.model import Report, Verdict
from bootgate.report.scrub import scrubbed

_STYLES = {"pass": "bold green", "fail": "bold red", "error": "bold yellow"}
_SHOWN_TESTS = 10
_RUNNER_COMMAND = re.compile(r"^\s*:(?=:)|##(?=\[)", re.MULTILINE)


def show(report: Report) -> None:
    # Before any text is cut short, which could part a secret from its name.
    report = scrubbed(report)
    failed = text.failed_tests(report)
    for test in failed[:_SHOWN_TESTS]:
        say(f"{test.outcome.upper()} {test.id}", style="red")
        say(text.shorten(test.message.strip(), 1200), indent=2)
        say(test.repeat and f"repeat: {test.repeat}", indent=2, style="dim")
    if len(failed) > _SHOWN_TESTS:
        say(f"... and {len(failed) - _SHOWN_TESTS} more in the report")
    for warning in report.warnings:
        say(f"warning: {warning}", style="yellow")
    causes(report.findings)
    verdict(report.verdict, text.HEADLINES[report.verdict])
    say(text.reason(report), indent=2)
    say(": ".join(filter(None, (text.subject(report), text.tally(report)))), indent=2)


def causes(findings: Sequence[Finding]) -> None:
    for index, finding in enumerate(findings):
        where = f" on {finding.node}" if finding.node else ""
        line = f"{finding.id}{where}: {finding.summary}"
        if finding.consequence_of:
            say(f"follows from {finding.consequence_of}: {line}", indent=2, style="dim")
            continue
        heading = f"{'Also found' if index else 'Likely cause'}: {line}"
        say(finding.summary.capitalize() if finding.id == UNKNOWN else heading, style="bold")
        for evidence in finding.evidence[:5]:
            say(text.shorten(evidence, 400), indent=4, style="dim")
        say(finding.fix and f"fix: {finding.fix}", indent=2)


def verdict(result: Verdict, headline: str) -> None:
    say(f"\n{result.upper()}: {headline}", style=_STYLES[result])


def say(words: str, *, indent: int = 0, style: str = "") -> None:
    """Print text as it is: no markup, and no wrapping that would break a pasted command."""
    if words:
        shown = textwrap.indent(text.printable(redact.text(words)), " " * indent)
        # A GitHub runner obeys `::command::` at the start of a line, and `##[command]` anywhere.
        shown = _RUNNER_COMMAND.sub(r"\g<0>\\", shown)
        console = Console(soft_wrap=True)
        shown = shown.encode(console.encoding, "backslashreplace").decode(console.encoding)
        console.print(Text(shown, style))
