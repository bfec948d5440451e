"""The gate's use of behaviour: what blocks, how to accept it, and what could not be compared."""

import json
import re
from collections.abc import Sequence
from datetime import date, timedelta

from bootgate.gate import waivers
from bootgate.gate.model import Change, Gate, Regression
from bootgate.inspection.behaviour import compare
from bootgate.inspection.catalog import CATALOG
from bootgate.report.behaviour import Behaviour, Difference
from bootgate.report.finding import Finding
from bootgate.report.model import Report, Setting
from bootgate.runner.fail_fast import Judge

# Long enough for the candidate to have become the baseline.
_WAIVER_DAYS = 30
_NO_SETTING = ("soft", "hard", "enabled")


def regressions(found: Sequence[Difference]) -> list[Regression]:
    return [
        Regression(kind="behaviour", name=each.name, detail=each.describe())
        for each in found
        if each.status == "worse"
    ]


def notes(baseline: Report, candidate: Report) -> list[str]:
    if not baseline.behaviour:
        why = "it is from an earlier release, or ran no test on the network"
        return [
            f"Behaviour cannot be compared: the baseline's report holds none, since {why}. "
            "So a change in settings, limits, mounts, sysctls, ports, firewall rules or units "
            "goes unseen; run the baseline again."
        ]
    if not candidate.behaviour:
        return ["Behaviour cannot be compared: the candidate's report holds none."]
    gaps = compare.not_compared(baseline.behaviour, candidate.behaviour)
    return [f"Part of the behaviour cannot be compared: {gap}." for gap in gaps]


def findings(gate: Gate) -> list[Finding]:
    """For each change in behaviour that blocks, the changed line of the image that names it."""
    blocking = {each.name for each in gate.regressions if each.kind == "behaviour"}
    found: dict[str, Finding] = {}
    for each in (each for each in gate.behaviour if each.name in blocking):
        for change, line in _naming(each.name, gate.changes)[:1]:
            summary = f"{change.what} changes {each.name}: {each.describe()}"
            kind = CATALOG["behaviour-changed"]
            finding = Finding(id="behaviour-changed", summary=summary, evidence=[line], aside=True)
            found.setdefault(change.what, finding.model_copy(update=kind._asdict()))
            change.suspect = True
    return list(found.values())


def _naming(name: str, changes: Sequence[Change]) -> list[tuple[Change, str]]:
    """A flag, a key and a unit's setting spell one name with other cases and dashes."""

    def bare(text: str) -> str:
        return re.sub(r"[\W_]", "", text).lower()

    parts = [part for part in name.split(".")[1:] if part not in _NO_SETTING]
    own = bare(".".join(parts[:-1] if name.startswith("unit.") else parts[-1:]))
    return [
        (change, line)
        for change in changes
        for line in [*sorted(change.lines), f"{change.what} was {change.summary}"]
        if len(own) > 3 and own in bare(line)
    ]


def waiver(gate: Gate, day: date) -> str:
    """A waivers file that accepts the changes that block; empty if none do."""
    entries = {
        each.name: (
            f"  - name: {json.dumps(each.name)}\n"
            "    kind: behaviour\n"
            "    reason: The change is intended.\n"
            f"    expires: {day + timedelta(days=_WAIVER_DAYS)}\n"
        )
        for each in gate.regressions
        if each.kind == "behaviour"
    }
    return f"waivers:\n{''.join(entries.values())}" if entries else ""


class GateJudge(Judge):
    """Ends the candidate's run at the first thing that the gate would block."""

    def __init__(self, allowed: Sequence[waivers.Waiver], baseline: Behaviour) -> None:
        self._allowed, self._baseline = allowed, baseline

    def ends_at(self, test_id: str, setting: Setting) -> bool:
        return bool(self._blocking([Regression(kind="test", name=test_id, detail="")], setting))

    def objection(self, behaviour: Behaviour, setting: Setting) -> str:
        # Of an area that cannot be read, the tests will say more.
        known = [e for e in compare.differences(self._baseline, behaviour) if "." in e.name]
        found = regressions(known)
        blocking = self._blocking(found, setting)
        return f"{blocking[0].name} is worse than the baseline's" if blocking else ""

    def _blocking(self, found: Sequence[Regression], setting: Setting) -> list[Regression]:
        return waivers.apply(self._allowed, found, setting, waivers.today())[0]
