"""summary.md, in GitHub's Markdown."""

import re
from collections.abc import Iterable, Sequence

from bootgate.report import authorship, coverage, text
from bootgate.report.finding import Finding
from bootgate.report.model import Report, Verdict

MARKS = {"pass": "✅", "fail": "❌", "error": "⚠️"}
# GitHub drops a step's whole summary above 1 MiB.
MAX_BYTES = 900_000


def plain(words: str) -> str:
    """One line in which nothing is markup or a link."""
    line = " ".join(text.shorten(text.printable(words), 1000).split())
    return re.sub(r"[\\`*_\[\]<>&|~#$]|:(?=\S)|(?<=www)\.|^[-+=]", r"\\\g<0>", line)


def block(words: str, language: str = "text") -> str:
    body = text.shorten(text.printable(words), 4000).strip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"


def code(words: str) -> str:
    """One line as it is, so that it can be copied and searched for."""
    line = " ".join(text.printable(words).splitlines())
    ticks = "`" * max([1, *(len(run) + 1 for run in re.findall("`+", line))])
    return f"{ticks} {line} {ticks}" if "`" in line or not line.strip() else f"`{line}`"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[plain(cell) for cell in row] for row in (header, *rows)]
    lines.insert(1, ["---"] * len(header))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def heading(verdict: Verdict, headline: str) -> str:
    return f"## {MARKS[verdict]} {verdict.upper()}: {headline}"


def section(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    return [f"### {title}", table(header, rows)] if rows else []


def document(parts: Iterable[str]) -> str:
    kept, size = [], 0
    for part in filter(None, parts):
        size += len(part.encode()) + 2
        if size > MAX_BYTES:
            kept.append("The rest is too long for a summary; see the JSON file beside it.")
            break
        kept.append(part)
    return authorship.stamped("\n\n".join(kept))


def finding(found: Finding) -> list[str]:
    where = f" on {plain(found.node)}" if found.node else ""
    follows = f" (follows from {plain(found.consequence_of)})" if found.consequence_of else ""
    return [
        f"**{plain(found.id)}**{where}{follows}: {plain(found.summary)}",
        block("\n".join(found.evidence)) if found.evidence else "",
        found.fix and f"Fix: {plain(found.fix)}",
    ]


def render(report: Report) -> str:
    parts = [
        heading(report.verdict, text.HEADLINES[report.verdict]),
        plain(": ".join(filter(None, (text.subject(report), text.tally(report))))),
        report.image.ref and plain(f"Image: {report.image.ref} {report.image.digest}"),
        report.reason and block(text.reason(report)),
        "### Likely cause" if report.findings else "",
        *(part for each in report.findings for part in finding(each)),
        *map(plain, coverage.lines(report)),
        *section("Rollout", ("Step", "Traffic"), text.rollout_steps(report)),
    ]
    if failed := text.failed_tests(report):
        parts.append("### Failed tests")
        for test in failed:
            parts += [f"**{plain(test.id)}**", test.message and block(test.message)]
            parts.append(test.repeat and block(test.repeat, "sh"))
    parts += [f"Warning: {plain(each)}" for each in report.warnings]
    tables = (
        ("Not covered", ("What", "Why"), [(gap.what, gap.why) for gap in report.not_covered]),
        ("Timings", ("What", "Seconds"), [(k, f"{v:.1f}") for k, v in report.timings.items()]),
        ("Nodes", ("Name", "Ran"), text.node_images(report)),
        ("Components", ("Name", "Version"), list(report.components.items())),
        ("Added to the nodes", ("What",), [(added,) for added in report.added]),
    )
    parts += [
        f"<details><summary>{title}</summary>\n\n{table(header, rows)}\n\n</details>"
        for title, header, rows in tables
        if rows
    ]
    if report.command:
        parts += ["Repeat this run:", block(report.command, "sh")]
    return document(parts)
