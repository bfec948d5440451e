"""The gate on one screen, for the terminal and the pull request. The page has the rest."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bootgate.changes.bisect import output as bisection
from bootgate.gate import decisions
from bootgate.gate.model import Decision, Gate, Regression
from bootgate.report import markdown, terminal, text
from bootgate.report.finding import UNKNOWN, Finding

HEADLINES = {
    "pass": "The candidate may ship",
    "fail": "The candidate is blocked",
    "error": "No verdict on the candidate",
}
_MOST_DECISIONS, _DECISIONS_LINES, _MOST_OF_A_KIND = 6, 26, 3
_VALUE_WIDTH, _WORDS_WIDTH = 70, 240
_UNEXPLAINED = {
    decisions.TESTS: "these fail on the candidate",
    decisions.ALSO_ON_BASELINE: "the candidate is not the cause; fix them, or waive them",
    "coverage": "the baseline had these, and the candidate has not",
    "timing": "the candidate is slower, or costs more when idle",
}


class Line(NamedTuple):
    """Words, a part that is shown as it is, and more words."""

    before: str = ""
    literal: str = ""
    after: str = ""
    style: str = ""
    inner: bool = False


def show(gate: Gate, results: Path) -> None:
    terminal.verdict(gate.verdict, HEADLINES[gate.verdict])
    for index, paragraph in enumerate(_paragraphs(gate)):
        terminal.say(" " * bool(index))
        for line in paragraph:
            terminal.say_scrubbed("".join(line[:3]), indent=2 + 3 * line.inner, style=line.style)
    terminal.say(f"report: {results / 'report.html'}", indent=2)


def summary(gate: Gate) -> str:
    def item(line: Line) -> str:
        words = [
            markdown.plain(line.before),
            " " * line.before.endswith(" "),
            line.literal and markdown.code(line.literal),
            " " * line.after.startswith(" "),
            markdown.plain(line.after),
        ]
        shown = f"**{''.join(words)}**" if line.style == "bold" else "".join(words)
        return f"{'  ' * line.inner}- {shown}"

    items = "\n".join(item(line) for paragraph in _paragraphs(gate) for line in paragraph)
    heading = markdown.heading(gate.verdict, HEADLINES[gate.verdict])
    return markdown.document([heading, items, "`report.html` in the results has the rest."])


def title(decision: Decision) -> str:
    """What follows its name."""
    if decision.suspects:
        return f"the cause is not known; see {', '.join(decision.suspects[:_MOST_OF_A_KIND])}"
    if not decision.causes:
        failed = "this unit failed" if decision.effects[0].unit else ""
        return failed or _UNEXPLAINED.get(decision.name, "no file or package on record explains it")
    first, *others = decision.causes
    return ", with ".join(filter(None, (first.summary, ", ".join(each.what for each in others))))


def age(gate: Gate) -> str:
    days = gate.baseline_age_days
    if days is None:
        return "Its age is not on record."
    old = f"{days} day{'s' * (days != 1)} old"
    return f"The baseline is {old}: it was run on {gate.baseline_started[:10]}."


def _paragraphs(gate: Gate) -> list[list[Line]]:
    shown = gate.decisions[:_MOST_DECISIONS]
    rooms = _shared([len(each.effects) + 2 for each in shown], _DECISIONS_LINES - 3 * len(shown))
    rest = [each.name for each in gate.decisions[_MOST_DECISIONS:]]
    paragraphs = [
        _opening(gate),
        *(_decision(gate, each, room) for each, room in zip(shown, rooms, strict=True)),
        [Line(f"{len(rest)} more decision(s): ", _short(", ".join(rest), 1000))] if rest else [],
        [*_diagnosis(gate), *_closing(gate)],
    ]
    return list(filter(None, paragraphs))


def _shared(wishes: Sequence[int], lines: int) -> list[int]:
    """Each gets one line at a time, until it has what it wants or there are none left."""
    rooms = [0] * len(wishes)
    for _ in range(min(lines, sum(wishes))):
        wanting = (index for index, wish in enumerate(wishes) if rooms[index] < wish)
        rooms[min(wanting, key=rooms.__getitem__)] += 1
    return rooms


def _opening(gate: Gate) -> list[Line]:
    lines = [Line(text.shorten(" ".join(gate.reason.split()), 900))]
    if gate.baseline:
        against = f"{gate.candidate.ref} against " if gate.candidate else ""
        lines.append(Line("", f"{against}{gate.baseline.ref}", f". {age(gate)}"))
    elif gate.verdict == "pass":
        lines.append(Line("There was no baseline, so nothing was compared.", style="yellow"))
    if gate.bisect:
        culprits = ", ".join(each.path for each in gate.bisect.culprits)
        why = "" if culprits else _short(gate.bisect.reason)
        lines.append(Line(f"{bisection.headline(gate.bisect)}: ", culprits, why, "bold"))
    if gate.renewal:
        lines.append(Line("Renew the baseline on this host, from the image that it was run with:"))
        lines += [Line(literal=command, inner=True) for command in gate.renewal]
    return lines


def _decision(gate: Gate, decision: Decision, room: int) -> list[Line]:
    number = f"Decision {gate.decisions.index(decision) + 1} of {len(gate.decisions)}: "
    edits = [line for cause in decision.causes for line in cause.lines]
    # A file's lines come second to its effects, and new ones say more than old.
    edits = sorted(edits, key=lambda line: line[:1] != "+")[: min(2, room // 3)]
    effects = decision.effects[: room - len(edits)]
    lines = [Line(literal=_short(line), style="dim") for line in edits]
    lines += [_effect(gate, each) for each in effects]
    if more := len(decision.effects) - len(effects):
        lines[-1] = lines[-1]._replace(after=f"{lines[-1].after} (and {more} more in the report)")
    if decision.command:
        lines.append(_command(decision))
    head = Line(number, decision.name, f": {title(decision)}".rstrip(": "), "bold")
    return [head, *(line._replace(inner=True) for line in lines)]


def _command(decision: Decision) -> Line:
    if not any(each.is_failure for each in decision.effects):
        return Line("Accept: ", decision.command)
    if not all(each.is_failure for each in decision.effects):
        return Line("Fix it; this accepts its changes, and waives no failure: ", decision.command)
    if len(decision.command) > 2 * _WORDS_WIDTH:
        return Line("Fix it, or waive it with the command in the report.")
    return Line("Fix it, or waive it: ", decision.command)


def _effect(gate: Gate, effect: Regression) -> Line:
    if not (change := gate.change(effect)):
        return Line("", effect.name, f": {_short(effect.detail)}", "red")
    old, new = (_short(each, _VALUE_WIDTH) or '""' for each in effect.values)
    on_one = len(change.roles) == 1 and len(gate.setting.nodes) > 1
    where = f" on the {change.roles[0]}" if on_one else ""
    why = f": {_short(change.why)}" if change.why else ""
    return Line("", f"{_short(effect.name, 120)}: {old} → {new}", where + why, "red")


def _diagnosis(gate: Gate) -> list[Line]:
    if not any(each.is_failure for each in gate.regressions):
        return []
    lines = []
    causes: dict[str, Finding] = {}
    for each in gate.findings:
        if not each.consequence_of and each.id not in (decisions.CHANGED, UNKNOWN):
            causes.setdefault(each.id, each)
    for index, found in enumerate([*causes.values()][:2]):
        label = "Also found: " if index else "Likely cause: "
        lines.append(Line(label, found.id, f": {_short(found.summary)}", "bold"))
        lines += [Line(f"Fix: {_short(found.fix)}", inner=True)] if found.fix else []
    if any(each.name == decisions.TESTS for each in gate.decisions):
        changes = [Line("In the image: ", e.what, f": {e.summary}") for e in gate.changes]
        many = Line(f"The report lists {len(changes)} changes in the image; --bisect tries them.")
        lines += changes if len(changes) <= _MOST_OF_A_KIND else [many]
    return lines


def _closing(gate: Gate) -> list[Line]:
    new = [each.text for each in gate.warnings if each.on == "candidate"]
    label = "New warning" if gate.baseline else "Warning"
    warnings = [Line(f"{label}: {_short(each)}", style="yellow") for each in new]
    waived = [Line("", each.label, f" is {_short(each.terms)}") for each in gate.waived]
    notes = [Line(f"Note: {_short(each, 400)}", style="yellow") for each in gate.notes]
    replacements = [Line("Replace it with: ", each) for each in gate.replacements]
    counts = {
        "change(s) that need no acceptance": sum(not e.needs_acceptance for e in gate.behaviour),
        "warning(s) that the baseline has too": sum(each.on == "both" for each in gate.warnings),
    }
    also = " and ".join(f"{count} {what}" for what, count in counts.items() if count)
    return [
        *_some(warnings, "warnings"),
        *_some(waived, "waived"),
        *_some(notes, "notes"),
        *_some(replacements, "replacements"),
        *([Line(f"The report also lists {also}.", style="dim")] if also else []),
        *(Line(each, style="dim") for each in gate.coverage if gate.verdict == "pass"),
    ]


def _some(lines: list[Line], what: str) -> list[Line]:
    if len(lines) <= _MOST_OF_A_KIND:
        return lines
    kept = _MOST_OF_A_KIND - 1
    return [*lines[:kept], Line(f"... and {len(lines) - kept} more {what} in the report.")]


def _short(words: str, width: int = _WORDS_WIDTH) -> str:
    return text.shorten(" ".join(words.splitlines()), width)
