"""Gate a new node against an old one of the same cluster.

The scenarios run on the new node. The old one is in use, so it is only read, and then runs what
failed on the new one, which tells the image's faults from the cluster's.
"""

import dataclasses
import time
from collections.abc import Callable, Iterable, Sequence

from pydantic import TypeAdapter

from bootgate.config.canary import Visit
from bootgate.gate import compare, output, screen, waivers
from bootgate.gate.compare import Side
from bootgate.gate.model import Gate, Regression
from bootgate.inspection.canary import record
from bootgate.inspection.kernel_trials import TRIALS
from bootgate.report import terminal, text
from bootgate.report.behaviour import ABILITY, LACKING, UNKNOWN
from bootgate.report.model import BOOTSTRAP, Report
from bootgate.runner import child
from bootgate.runner.canary import NOT_ASKED
from bootgate.runner.settings import RunSettings

SIDES = ("candidate", "baseline")
# Its test shows that a node runs pods at all, so the old node always runs it.
_BOOT_FILE = "test_bootstrap.py"
# The old node tries these from the start. Any other ability is tried there afterwards.
_OF_ABILITIES = ("test_kernel.py", "test_pod_features.py")


def decide(
    settings: RunSettings,
    allowed: Sequence[waivers.Waiver],
    run: Callable[[RunSettings], Report],
    *,
    narrowed: bool,
) -> tuple[Gate, Report]:
    """`run` does the new node's run, in this process."""
    new_folder, old_folder = (settings.out / side for side in SIDES)
    first = [_BOOT_FILE, *([] if narrowed else _OF_ABILITIES)]
    with child.beside(_of_baseline(settings, first), old_folder, "canary") as wait:
        new = run(dataclasses.replace(settings, out=new_folder, brief=True))
        old = None if new.verdict == "error" else wait()
    wanted = {
        *(test.id for test in text.failed_tests(new)),
        *(each.test for each in new.tried.values()),
        # What only the old node can run, the new one has lost.
        *(gap.what for gap in new.not_covered),
    }
    if old and old.booted and old.verdict != "error" and (again := wanted & _left_out(old)):
        terminal.say("\n== the old node, for the tests that have to be compared", style="bold")
        old = child.run(_of_baseline(settings, {*first, *again}), old_folder, "canary")
    if old:
        if narrowed and not any(test.id.startswith(_BOOT_FILE) for test in new.tests):
            # A test that was not selected has not been lost.
            old.tests = [
                t.model_copy(update={"id": BOOTSTRAP + t.id}) if t.id.startswith(_BOOT_FILE) else t
                for t in old.tests
            ]
        # It is no news that the old node ran less.
        old.suite_tests, old.setting.selection = [t.id for t in old.tests], new.setting.selection
    notes = [*_match_sizes(new, old), *_tried_alone(new, old)] if old else []
    candidate = Side(new, unmatched=_failed_trials(new, old) if old else [])
    gate = compare.decide(candidate, Side(old) if old else None, allowed, waivers.today())
    gate.notes += notes if gate.verdict != "error" else []
    gate.folders = {side: side for side in SIDES}
    return gate, new


def publish(gate: Gate, report: Report | None, settings: RunSettings, began: float) -> Gate:
    gate.waivers_file = str(settings.gate_waivers or "")
    gate.seconds = round(time.monotonic() - began, 1)
    shown = output.write(gate, report, settings.out)
    screen.show(shown, settings.out)
    return shown


def _left_out(old: Report) -> set[str]:
    """The tests that the old node may run, and was not asked to."""
    return {gap.what for gap in old.not_covered if gap.why == NOT_ASKED}


def _of_baseline(settings: RunSettings, tests: Iterable[str]) -> list[str]:
    assert settings.canary
    visit = dataclasses.replace(settings.canary, of_baseline=tuple(sorted(tests)))
    given = TypeAdapter(Visit).dump_json(visit).decode()
    scale = f"--timeout-scale={settings.timeout_scale:g}"
    return [f"--visit={given}", f"--suite={settings.suite}", scale, *settings.test_flags()]


def _match_sizes(new: Report, old: Report) -> list[str]:
    if record.match_sizes(old.behaviour.get("worker", {}), new.behaviour.get("worker", {})):
        return []
    return [
        "The nodes differ in size, so maxPods, reserved resources and other limits that "
        "follow a node's size were not compared."
    ]


def _failed_trials(new: Report, old: Report) -> list[Regression]:
    """The old node may load no module. It only shows whether one is blocked or absent there too."""

    def is_compared(module: str) -> bool:
        name = f"kernel.module.{module}"
        return name in old.tried and name in new.tried and new.tried[name].value == LACKING

    names = {f"kernel.{name}": trial.module for name, trial in TRIALS.items() if trial.module}
    return [
        Regression(
            kind="behaviour", name=ABILITY + name, detail=tried.detail, old=UNKNOWN, new=LACKING
        )
        for name, tried in sorted(new.tried.items())
        if tried.value == LACKING and name in names and not is_compared(names[name])
    ]


def _tried_alone(new: Report, old: Report) -> list[str]:
    alone = sorted(new.tried.keys() - old.tried.keys())
    named = [name + " (lacking)" * (new.tried[name].value == LACKING) for name in alone]
    return [f"Only the new node was tried for {', '.join(named)}."] * bool(alone)
