"""A decision as gate.json, JUnit, Markdown, a page and a few lines in the terminal."""

from pathlib import Path

from bootgate.changes.bisect import output as bisection
from bootgate.core import atomic
from bootgate.gate import timing
from bootgate.gate.model import Gate
from bootgate.report import files, junit, markdown, page, terminal
from bootgate.report.markdown import plain
from bootgate.report.model import Image, Outcome, Report, TestResult
from bootgate.report.scrub import scrubbed

HEADLINES = {
    "pass": "The candidate may ship",
    "fail": "The candidate is blocked",
    "error": "No verdict on the candidate",
}
BEHAVIOUR = {"worse": "worse", "changed": "differs", "host": "differs with the host"}
_ACCEPT = "If the change in behaviour is intended, give --waivers a file that holds:"
_SHOWN_CHANGES, _SHOWN_BEHAVIOUR = 5, 15


def write(gate: Gate, candidate: Report | None, folder: Path) -> None:
    gate = scrubbed(gate)
    atomic.write_json(folder / "gate.json", gate)
    atomic.write_text(folder / "junit.xml", _junit(gate, candidate))
    atomic.write_text(folder / "summary.md", _summary(gate))
    shown = candidate or files.not_run(gate.reason)
    html = page.render(
        shown,
        "gate.html",
        gate=gate,
        headline=HEADLINES[gate.verdict],
        listed=timing.listed,
        statuses=BEHAVIOUR,
        accept=_ACCEPT,
        bisection=bisection,
    )
    atomic.write_text(folder / "report.html", html)


def show(gate: Gate) -> None:
    terminal.say("\n== gate", style="bold")
    for before, each in zip([None, *gate.regressions], gate.regressions, strict=False):
        same = before and each.kind == "test" and before.detail == each.detail
        detail = "the same" if same else each.detail
        terminal.say(f"BLOCKS ({each.kind}) {each.name}: {detail}", style="red")
    for waived in gate.waived:
        terminal.say(f"waived until {waived.expires}: {waived.name}: {waived.reason}")
    for name in gate.fixed:
        terminal.say(f"fixed: {name}", style="green")
    others = [each for each in gate.behaviour if each.status != "worse"]
    for other in others[:_SHOWN_BEHAVIOUR]:
        terminal.say(f"{BEHAVIOUR[other.status]}: {other.name}: {other.describe()}", style="dim")
    if len(others) > _SHOWN_BEHAVIOUR:
        terminal.say(f"... and {len(others) - _SHOWN_BEHAVIOUR} more differences in the report")
    if gate.waiver:
        terminal.say(_ACCEPT)
        terminal.say(gate.waiver.rstrip(), indent=2)
    terminal.causes(
        gate.findings, known=[each.detail.partition(": ")[2] for each in gate.regressions]
    )
    for change in gate.changes[:_SHOWN_CHANGES]:
        label = "Likely cause in the image" if change.suspect else "In the image"
        terminal.say(
            f"{label}: {change.what}: {change.summary}", style="bold" if change.suspect else ""
        )
        terminal.say(("\n".join(change.lines[:10])), indent=4)
    if len(gate.changes) > _SHOWN_CHANGES:
        terminal.say(f"... and {len(gate.changes) - _SHOWN_CHANGES} more changes in the report")
    for note in gate.notes:
        terminal.say(f"note: {note}", style="yellow")
    if gate.bisect:
        bisection.show(gate.bisect)
    terminal.verdict(gate.verdict, HEADLINES[gate.verdict])
    terminal.say(gate.reason, indent=2)
    terminal.say("\n".join(gate.coverage), indent=2, style="dim")


def _junit(gate: Gate, candidate: Report | None) -> str:
    """The candidate's tests as the gate sees them: red exactly when the gate does not pass."""
    tests = {test.id: test for test in candidate.tests} if candidate else {}

    def mark(name: str, outcome: Outcome, message: str) -> None:
        test = tests.get(name) or TestResult(id=name, outcome=outcome, seconds=0)
        message = f"{message}\n{test.message}".strip()
        tests[name] = test.model_copy(update={"outcome": outcome, "message": message})

    for waived in gate.waived:
        mark(waived.name, "skipped", f"waived until {waived.expires}: {waived.reason}")
    for each in gate.regressions:
        mark(each.name, "failed", f"{each.kind}: {each.detail}")
    if gate.verdict == "error":
        mark("verdict", "error", gate.reason)
    images = {role: image.ref for role, image in _images(gate)}
    return junit.suite("bootgate gate", list(tests.values()), gate.seconds, images)


def _summary(gate: Gate) -> str:
    parts = [
        markdown.heading(gate.verdict, HEADLINES[gate.verdict]),
        *(bisection.summary(gate.bisect) if gate.bisect else ()),
        plain((gate.reason)),
    ]
    parts += [plain(f"{role.title()}: {image.ref} {image.digest}") for role, image in _images(gate)]
    parts += markdown.section(
        "Blocking",
        ("Kind", "What", "Detail"),
        [(r.kind, r.name, (r.detail)) for r in gate.regressions],
    )
    parts += [_ACCEPT, markdown.block(gate.waiver, "yaml")] if gate.waiver else []
    parts += markdown.causes(gate.findings)
    parts += map(plain, gate.coverage)
    parts += [f"Note: {plain(note)}" for note in gate.notes]
    parts += markdown.section(
        "Waived", ("What", "Reason", "Until"), [(w.name, w.reason, w.expires) for w in gate.waived]
    )
    parts += markdown.section("Fixed", ("Test",), [(name,) for name in gate.fixed])
    parts += markdown.section(
        "Timings",
        ("What", "Status", "Times"),
        [(t.name, t.status, timing.describe(t)) for t in gate.timings],
    )
    parts += markdown.section(
        "Behaviour against the baseline",
        ("What", "Status", "Change"),
        [(d.name, BEHAVIOUR[d.status], (d.describe())) for d in gate.behaviour],
    )
    parts += markdown.section(
        "Not covered", ("What", "Why"), [(gap.what, gap.why) for gap in gate.not_covered]
    )
    if gate.changes:
        parts.append("### What changed in the image")
    for change in gate.changes:
        label = "Likely cause: " if change.suspect else ""
        parts.append(f"{label}**{plain(change.what)}**: {plain(change.summary)}")
        if change.lines:
            parts.append(markdown.block("\n".join(change.lines), "diff"))
    return markdown.document(parts)


def _images(gate: Gate) -> list[tuple[str, Image]]:
    sides = (("candidate", gate.candidate), ("baseline", gate.baseline))
    return [(role, image) for role, image in sides if image]
