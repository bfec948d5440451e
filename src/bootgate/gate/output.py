"""A verdict as gate.json, JUnit, Markdown and a page, and gate.json read back."""

from pathlib import Path

from bootgate.changes.bisect import output as bisection
from bootgate.core import atomic
from bootgate.core.errors import UsageError
from bootgate.gate import decisions, screen, timing
from bootgate.gate.model import Gate
from bootgate.report import files, junit, page
from bootgate.report.model import Outcome, Report, TestResult
from bootgate.report.scrub import scrubbed

NAME = "gate.json"


def write(gate: Gate, candidate: Report | None, folder: Path) -> Gate:
    """Gives it as it was written: without secrets, and with its decisions."""
    gate = scrubbed(gate).model_copy(deep=True)
    decisions.add(gate, folder)
    atomic.write_json(folder / NAME, gate)
    atomic.write_text(folder / "junit.xml", _junit(gate, candidate))
    atomic.write_text(folder / "summary.md", screen.summary(gate))
    shown = candidate or files.not_run(gate.reason)
    parts = {"screen": screen, "listed": timing.listed, "bisection": bisection}
    atomic.write_text(folder / "report.html", page.render(shown, "gate.html", gate=gate, **parts))
    return gate


def read(results: Path) -> Gate:
    file = results / NAME if results.is_dir() else results
    if not file.exists():
        raise UsageError(f"{file} does not exist; give the --out of a gate")
    gate = files.read_json(file, Gate, "gate's result")
    # A run's report has a verdict and a reason too.
    if "regressions" not in gate.model_fields_set:
        raise UsageError(f"{file} is not a gate's result; give the --out of a gate")
    return gate


def _junit(gate: Gate, candidate: Report | None) -> str:
    """The candidate's tests as the gate sees them: red exactly when the gate does not pass."""
    tests = {test.id: test for test in candidate.tests} if candidate else {}

    def mark(name: str, outcome: Outcome, message: str) -> None:
        test = tests.get(name) or TestResult(id=name, outcome=outcome, seconds=0)
        message = f"{message}\n{test.message}".strip()
        tests[name] = test.model_copy(update={"outcome": outcome, "message": message})

    for waived in gate.waived:
        mark(waived.name, "skipped", waived.terms)
    for each in gate.regressions:
        mark(each.name, "failed", f"{each.kind}: {each.detail}")
    if gate.verdict == "error":
        mark("verdict", "error", gate.reason)
    sides = {"candidate": gate.candidate, "baseline": gate.baseline}
    images = {role: image.ref for role, image in sides.items() if image}
    return junit.suite("bootgate gate", list(tests.values()), gate.seconds, images)
