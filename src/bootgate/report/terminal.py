"""The last lines of a run."""

import re
import textwrap
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from bootgate.core import redact
from bootgate.report import coverage, text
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
    first_with: dict[str, str] = {}
    for test in failed[:_SHOWN_TESTS]:
        say(f"{test.outcome.upper()} {test.id}", style="red")
        first = first_with.setdefault(text.first_line(test.message), test.id)
        same = first != test.id and f"the same as {first}"
        say(same or text.shorten(test.message.strip(), 1200), indent=2)
        say("" if same or not test.repeat else f"repeat: {test.repeat}", indent=2, style="dim")
    if len(failed) > _SHOWN_TESTS:
        say(f"... and {len(failed) - _SHOWN_TESTS} more in the report")
    for warning in report.warnings:
        say(f"warning: {warning}", style="yellow")
    causes(report.findings, known=[test.message for test in failed])
    verdict(report.verdict, text.HEADLINES[report.verdict])
    say(text.reason(report), indent=2)
    say(": ".join(filter(None, (text.subject(report), text.tally(report)))), indent=2)
    say("\n".join(coverage.lines(report)), indent=2, style="dim")


def show_briefly(report: Report) -> None:
    """For a run whose failures and causes another command will show."""
    for test in text.failed_tests(scrubbed(report))[:1]:
        say(test.repeat and f"repeat: {test.repeat}", style="dim")
    for warning in report.warnings:
        say(f"warning: {warning}", style="yellow")
    say(": ".join(filter(None, (text.subject(report), text.tally(report)))))


def causes(findings: Sequence[Finding], known: Sequence[str] = ()) -> None:
    """Evidence that only repeats a `known` message is left out."""
    said = {text.first_line(each) for each in known} - {""}
    shown: set[tuple[str, str]] = set()
    for index, finding in enumerate(findings):
        if finding.consequence_of:
            say(f"follows from {finding.consequence_of}: {finding}", indent=2, style="dim")
            continue
        if finding.node and (finding.id, finding.summary) in shown:
            say(f"Also found: the same {finding.id} on {finding.node}", style="bold")
            continue
        shown.add((finding.id, finding.summary))
        heading = f"{'Also found' if index else 'Likely cause'}: {finding}"
        say(finding.summary.capitalize() if finding.id == UNKNOWN else heading, style="bold")
        for evidence in [e for e in finding.evidence if not any(s in e for s in said)][:5]:
            say(text.shorten(evidence, 400), indent=4, style="dim")
        say(finding.fix and f"fix: {finding.fix}", indent=2)


def verdict(result: Verdict, headline: str) -> None:
    # Not through `say`, which would take what follows "PASS:" for a password.
    Console(soft_wrap=True).print(Text(f"\n{result.upper()}: {headline}", _STYLES[result]))


def say(words: str, *, indent: int = 0, style: str = "") -> None:
    """Print text as it is: no markup, and no wrapping that would break a pasted command."""
    say_scrubbed(redact.text(words), indent=indent, style=style)


def say_scrubbed(words: str, *, indent: int = 0, style: str = "") -> None:
    """For a line put together from scrubbed fields, where a setting's name would hide its value."""
    if words:
        shown = textwrap.indent(text.printable(words), " " * indent)
        # A GitHub runner obeys `::command::` at the start of a line, and `##[command]` anywhere.
        shown = _RUNNER_COMMAND.sub(r"\g<0>\\", shown)
        console = Console(soft_wrap=True)
        shown = shown.encode(console.encoding, "backslashreplace").decode(console.encoding)
        console.print(Text(shown, style))
