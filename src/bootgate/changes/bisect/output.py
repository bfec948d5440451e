"""A bisect's answer, in the terminal and in its file."""

from pathlib import Path

from bootgate.changes.bisect.model import Bisection, Culprit
from bootgate.core import atomic
from bootgate.report import terminal
from bootgate.report.scrub import scrubbed

NAMES = ("bisect.json",)


def headline(result: Bisection) -> str:
    trials = f"{result.trials} trial(s)" + ", with repeats for a flaky test" * result.flaky
    if result.status == "found":
        return f"The change that did it, found in {trials}"
    return f"Bisect named no change in {trials}"


def label(result: Bisection, culprit: Culprit) -> str:
    several = any(each.cause > 1 for each in result.culprits)
    return f"cause {culprit.cause}: " * several + culprit.summary


def write(result: Bisection, folder: Path) -> None:
    atomic.write_json(folder / NAMES[0], scrubbed(result))


def show(result: Bisection) -> None:
    terminal.say(f"\n{headline(result)}", style="bold")
    for each in result.culprits:
        terminal.say(f"{each.path}: {label(result, each)}", indent=2, style="bold")
        terminal.say("\n".join(each.lines), indent=6)
    terminal.say(result.reason, indent=2)
    if result.suspects:
        terminal.say(f"Suspects, not confirmed: {', '.join(result.suspects)}", indent=2)
