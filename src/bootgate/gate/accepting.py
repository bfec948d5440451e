"""`bootgate accept`: from what a gate blocked to waivers for exactly that."""

from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

from bootgate.config import userfile
from bootgate.core import atomic
from bootgate.core.errors import UsageError
from bootgate.gate import decisions, output, waivers, waivers_file
from bootgate.gate.model import Gate, Regression
from bootgate.report import terminal
from bootgate.report.model import WHOLE_RUN

_USUAL_FILE = Path("waivers.yaml")
# For what has no `from` and `to` to bound it.
_WAIVER_DAYS = 30


def accept(
    results: Path, names: Sequence[str], reason: str, file: Path | None, expires: str | None
) -> None:
    if not (reason := " ".join(reason.split())):
        raise UsageError("--reason is empty; say why it may ship")
    today = waivers.today()
    last_day = None if expires is None else _last_day(expires, today)
    gate = output.read(results)
    if gate.verdict != "fail":
        why = "it passed" if gate.verdict == "pass" else f"it gave no verdict. {gate.reason}"
        raise UsageError(f"the gate in {results} blocked nothing: {why}")
    chosen = _chosen(gate, names)
    file = file or gates_waivers(gate) or _USUAL_FILE
    known = waivers.load(file) if file.exists() else ()
    blocking = waivers.apply(known, gate.regressions, gate.setting, today).blocking
    new = {each.key: each for each in chosen if each in blocking}
    usual = today + timedelta(days=_WAIVER_DAYS)
    entries = [
        waivers.entry(
            each,
            reason,
            last_day or (None if each.kind == "behaviour" else usual),
            gate.setting.profile,
        )
        for each in new.values()
    ]
    if entries:
        atomic.edit(file, waivers_file.adding(file, entries))
    for each, entry in zip(new.values(), entries, strict=True):
        values = f": {' → '.join(each.values)}" if each.kind == "behaviour" else ""
        until = f" until {entry['expires']}" if "expires" in entry else ""
        terminal.say_scrubbed(f"accepted{until}: {each.label}{values}")
    terminal.say(f"{file}: {len(entries)} added." if entries else f"{file} has all of it already.")
    if left := [each for each in blocking if each.key not in new]:
        terminal.say(f"{len(left)} more still block(s), such as {left[0].label}.", style="yellow")
    else:
        terminal.say(f"Run the gate again with --waivers {file}.")


def gates_waivers(gate: Gate) -> Path | None:
    """The file that the gate was given."""
    if not gate.waivers_file:
        return None
    if not (file := Path(gate.waivers_file)).is_file():
        raise UsageError(f"the gate read {file}, which is not here; name it with --waivers")
    return file


def _last_day(given: str, today: date) -> date:
    try:
        day = waivers.parse_day(given)
    except ValueError as error:
        raise UsageError(f"--expires: {error}") from None
    if day < today:
        raise UsageError(f"--expires: {day} has passed")
    return day


def _chosen(gate: Gate, names: Sequence[str]) -> list[Regression]:
    groups = gate.decisions or decisions.grouped(gate)
    if not names:
        if changes := [each for each in gate.regressions if not each.is_failure]:
            return changes
        raise _only_failures(gate.regressions)
    chosen = []
    for name in names:
        group = next((each for each in groups if each.name.lower() == name.lower()), None)
        fitting = [e for e in gate.regressions if waivers.matches(name, e.label)]
        found = (
            (group and group.taken)
            or [each for each in gate.regressions if name in (each.name, each.label)]
            or [each for each in fitting if "::" in name or not each.is_failure]
        )
        if not found and (failed := group.effects if group else fitting):
            raise _only_failures(failed)
        if not found:
            known = [*(each.name for each in groups), *(e.label for e in gate.regressions[:10])]
            raise UsageError(f"nothing named {name} blocks; {userfile.suggest(name, known)}")
        if whole := next((each for each in found if each.name == WHOLE_RUN), None):
            raise UsageError(f"no waiver covers {WHOLE_RUN}: {whole.detail}")
        chosen += found
    return chosen


def _only_failures(failed: Sequence[Regression]) -> UsageError:
    names = ", ".join(dict.fromkeys(each.label for each in failed[:10]))
    return UsageError(f"those are failures, and one is waived only by its own name: {names}")
