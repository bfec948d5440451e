"""A gate from its options to its files."""

import time

from bootgate.core import interrupts
from bootgate.core.errors import HostError
from bootgate.gate import compare, explain, output, renewal, runs, screen, sides, waivers
from bootgate.gate.model import Gate
from bootgate.gate.preparation import ROLLOUT, Preparation, Working
from bootgate.gate.runs import Source
from bootgate.report import folder
from bootgate.report.model import Report


def run(request: sides.Request, candidate: str, baseline: str | None, working: Working) -> Gate:
    started, settings, out = time.monotonic(), request.settings, request.settings.out

    def written() -> Gate:
        gate.seconds = round(time.monotonic() - started, 1)
        return output.write(gate, report, out)

    allowed = waivers.load(settings.gate_waivers)
    new, old = request.sources(candidate, baseline)
    inputs = [path for path in (new.file, old and old.file, settings.gate_waivers) if path]
    with folder.claimed(out, folder.GATE_FILES, inputs):
        folder.withdraw(out / explain.BISECT, ["bisect.json"], inputs)
        new, old = new.clear_of(inputs), old and old.clear_of(inputs)
        folder.withdraw(out / ROLLOUT, folder.RUN_FILES, inputs)
        gate, report = _decide(request, new, old, allowed, working)
        # Now, so that nothing that goes wrong in the comparison of the images can lose it.
        shown = written()
        if old and report:
            scale = f"--timeout-scale={settings.timeout_scale:g}"
            flags = ["--suite", settings.suite, scale, *settings.test_flags()]
            explainer = explain.Explainer(
                old, new, settings.cluster, flags if request.bisect else None
            )
            with working():
                explainer.explain(gate, report)
            shown = written()
    screen.show(shown, out)
    if gate.bisect and interrupts.signalled():
        raise KeyboardInterrupt
    return shown


def _decide(
    request: sides.Request,
    new: Source,
    old: Source | None,
    allowed: tuple[waivers.Waiver, ...],
    working: Working,
) -> tuple[Gate, Report | None]:
    settings, report = request.settings, None
    prepared = Preparation(settings, working)
    if old and old.stored and not new.stored and (gaps := renewal.foreseen(old.stored)):
        gate = compare.undecided(compare.why_not_compared(gaps), old.stored, waivers.today())
        gate.gaps = gaps
    else:
        try:
            new, old, course = prepared.sides(
                new, old, fresh=request.fresh_baseline, rollout=request.rollout
            )
            gate, report = runs.decide(new, old, allowed, course)
            gate.baseline = gate.baseline or prepared.baseline_image
        except HostError as error:
            gate = Gate(verdict="error", reason=str(error))
    if old and any(gap.side != "candidate" for gap in gate.gaps):
        suite = gate.setting.suite if any(gap.side == "suite" for gap in gate.gaps) else ""
        gate.renewal = renewal.commands(old, settings.gate_waivers, suite)
    gate.waivers_file = str(settings.gate_waivers or "")
    gate.folders = {side.role: side.folder.name for side in (new, old) if side}
    if request.rollout and (settings.out / ROLLOUT / "report.json").exists():
        gate.folders[ROLLOUT] = ROLLOUT
    gate.notes += prepared.notes + [
        f"The {side.role}'s reports are in {side.folder}, since {side.role}/ holds an input."
        for side in (new, old)
        if side and side.folder.name != side.role
    ]
    return gate, report
