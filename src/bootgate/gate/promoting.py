"""`bootgate promote`: a candidate that passed becomes the baseline."""

import json
from collections.abc import Sequence
from pathlib import Path

from bootgate.config import project, userfile
from bootgate.core import atomic
from bootgate.core.errors import UsageError
from bootgate.gate import accepting, compare, output, renewal, stored, waivers, waivers_file
from bootgate.gate.compare import Side
from bootgate.gate.model import Gate, Regression
from bootgate.gate.waivers import Waiver
from bootgate.inspection import compare as behaviours
from bootgate.report import files, terminal, text
from bootgate.report.model import Report

_REPLACED = "replaced-baseline.json"
# What tells of one run, and not of the image.
_OF_THE_RUN = {"timeline", "reachability", "bundles", "lost"}


def promote(results: Path, baseline: Path, waiver_file: Path | None) -> None:
    gate, file = _read(results)
    report, baseline = files.read(file), files.locate(baseline)
    waiver_file = waiver_file or (accepting.gates_waivers(gate) if gate else None)
    allowed = waivers.load(waiver_file)
    if why := _why_unfit(report, gate, allowed):
        raise UsageError(f"the candidate in {results} cannot be the baseline: {why}")
    is_first = not (baseline.exists() and baseline.stat().st_size)
    old = None if is_first or project.is_no_baseline(baseline) else files.read(baseline)
    judged = old and _judged(report, old, gate, allowed)
    if old and judged and (why := _why_uncompared(judged, report, old, gate)):
        raise UsageError(
            f"{baseline} was left alone: {why}. Gate the candidate against it, "
            "or remove the file to start anew"
        )
    used = _used_up(allowed, report, [each for each in (gate, judged) if each])
    remaining = waivers_file.dropping(waiver_file, used) if waiver_file and used else None
    content = stable(report)
    if old and (before := userfile.read_text(baseline)) != content:
        kept = (results if results.is_dir() else results.parent) / _REPLACED
        atomic.write_text(kept, before)
        terminal.say(f"The old baseline is kept as {kept}.")
    # The baseline first: acceptances that outlive it are harmless, and a second call drops them.
    atomic.edit(baseline, content)
    terminal.say(f"{baseline} is now the report of {report.image.ref}.")
    if waiver_file and remaining is not None:
        atomic.edit(waiver_file, remaining)
        terminal.say(f"{waiver_file}: {len(used)} used up and dropped.")


def stable(report: Report) -> str:
    """JSON in which two runs of one image differ only in their dates and timings."""
    tests = sorted(report.tests, key=lambda test: test.id)
    steady = {
        "seconds": 0,
        "tests": [test.model_copy(update={"seconds": 0, "repeat": ""}) for test in tests],
        "timings": {name: round(seconds) for name, seconds in report.timings.items()},
        "costs": report.costs.model_copy(update={"churn": {}}),
        "added": sorted(report.added),
        "warnings": sorted(report.warnings),
        "not_covered": sorted(report.not_covered, key=lambda gap: gap.what),
        "findings": [each.model_copy(update={"evidence": []}) for each in report.findings],
    }
    fields = report.model_copy(update=steady).model_dump(exclude=_OF_THE_RUN, exclude_defaults=True)
    texts = {path: each.split("\n") for path, each in report.inventory.items() if "\n" in each}
    fields["inventory"] = report.inventory | texts
    within = json.loads(json.dumps(fields, sort_keys=True))
    ordered = {"format": report.format} | {key: within[key] for key in fields}
    return text.without_cluster(json.dumps(ordered, indent=2), report) + "\n"


def _read(results: Path) -> tuple[Gate | None, Path]:
    """The gate's result, if a gate was run, and the candidate's report."""
    folder = results if results.is_dir() else results.parent
    has_gate = (folder / output.NAME).exists() if results.is_dir() else results.name == output.NAME
    if not has_gate:
        above = folder.resolve().parent / output.NAME
        gate = output.read(above) if above.exists() else None
        is_candidate = gate and gate.folders.get("candidate") == folder.resolve().name
        return gate if is_candidate else None, files.locate(results)
    gate, run = output.read(results), folder / "report.json"
    file = folder / gate.folders.get("candidate", "candidate") / "report.json"
    # They are one if the gate judged that run, in that run's own folder.
    if (
        results.is_dir()
        and run.exists()
        and not (file.exists() and files.read(file) == files.read(run))
    ):
        raise UsageError(
            f"{results} holds both a gate and another run; give {folder / output.NAME} or {run}"
        )
    if gate.verdict != "pass":
        raise UsageError(f"the gate in {results} did not pass. {gate.reason}")
    return gate, file


def _why_unfit(report: Report, gate: Gate | None, allowed: Sequence[Waiver]) -> str:
    if gate and gate.verdict != "pass":
        return f"its gate did not pass. {gate.reason}"
    if gate and gate.candidate != report.image:
        return f"its report is of {report.image.ref}, which is not the image that the gate judged"
    if why := stored.why_partial(report):
        return f"its report {why}"
    alone = _judged(report, None, gate, allowed)
    if alone.regressions:
        return f"{alone.regressions[0].label} blocks it: {alone.regressions[0].detail}"
    if alone.verdict == "error":
        return alone.reason
    return compare.why_not_compared(behaviours.between(report, report).gaps[-1:])


def _judged(
    report: Report, old: Report | None, gate: Gate | None, allowed: Sequence[Waiver]
) -> Gate:
    """Less what the gate has waived, and timings, which only the gate can repeat."""
    judged = compare.decide(Side(report), Side(old) if old else None, allowed, waivers.today())
    excused = {each.key for each in gate.waived} if gate else set()
    judged.regressions = [
        each for each in judged.regressions if each.kind != "timing" and each.key not in excused
    ]
    return judged


def _why_uncompared(judged: Gate, report: Report, old: Report, gate: Gate | None) -> str:
    """Or results from before the file's last change, or of a gate without it, would ship unseen."""
    if judged.regressions:
        first = judged.regressions[0]
        return f"nobody has accepted that {first.label} differs from it ({first.detail})"
    gated = gate and gate.baseline and gate.baseline.digest == old.image.digest
    if not judged.gaps or gated or renewal.is_of_same_image(report, old):
        return ""
    return (
        f"it cannot be compared with this candidate, and only a run of its own image, "
        f"{old.image.digest}, with the same set-up script, files and replaced images, renews it"
    )


def _used_up(allowed: Sequence[Waiver], report: Report, gates: Sequence[Gate]) -> list[Waiver]:
    """Acceptances of a change from a value that the baseline no longer has."""
    changes = [Regression.of(change) for gate in gates for change in gate.behaviour]
    # The new baseline lacks the test, and has the time. A failure blocks on both sides.
    settled = [e for gate in gates for e in gate.waived if e.kind in ("coverage", "timing")]
    return [
        waiver
        for waiver in allowed
        if waiver.applies_to(report.setting)
        and (
            any(map(waiver.starts_from, changes))
            or any((waiver.kind, waiver.name) == (each.kind, each.name) for each in settled)
        )
    ]
