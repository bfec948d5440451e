"""The cells' reports as one verdict: the content of matrix.json."""

import shlex
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from pydantic import BaseModel

from bootgate.core import atomic
from bootgate.core.errors import UsageError
from bootgate.gate import causes, compare, stored, waivers
from bootgate.gate.model import Change, Regression, Waived
from bootgate.inspection import compare as behaviours
from bootgate.matrix import nights
from bootgate.matrix.cells import NEWEST, UPSTREAM, Cell
from bootgate.matrix.nights import CellRun, Status
from bootgate.report import files
from bootgate.report.finding import Finding
from bootgate.report.model import FORMAT, NodeRan, Report, Setting, Verdict
from bootgate.runner import merge as merging


class Green(BaseModel):
    """A cell's last passing run, as the history folder keeps it."""

    format: int = FORMAT
    revision: str
    report: Report


class Result(BaseModel):
    name: str
    row: str
    column: str
    blocking: bool
    status: Status
    reason: str = ""
    command: str = ""
    finding: Finding | None = None
    regressions: list[Regression] = []
    waived: list[Waived] = []
    # When the cell last passed, and what differs since.
    last_green: str = ""
    changes: list[Change] = []


class Matrix(BaseModel):
    format: int = FORMAT
    verdict: Verdict
    cells: list[Result]
    notes: list[str]


def merge(
    cells: Sequence[Cell],
    out: Path,
    allowed: Sequence[waivers.Waiver],
    revision: str,
    suite: str | None,
    file: Path | None,
    tests: Sequence[Path],
    tests_digest: str,
) -> Matrix:
    """Judge each cell's report, and add the night to the history.

    A report must be of `suite` and of the added tests with that digest, unless these are empty.
    """
    history, day = out / "history", waivers.today()
    results, night = [], {}
    reports = [_report(cell, out / "cells" / cell.name, suite, tests_digest) for cell in cells]
    for cell, report in zip(cells, reports, strict=True):
        command = _command(cell, file, suite, tests, [report, *reports])
        result = _judge(cell, report, allowed, day, command)
        kept = history / f"{cell.name}.json"
        if report and result.status in ("pass", "waived"):
            atomic.write_json(kept, Green(revision=revision, report=report))
        elif report and result.status == "fail" and (green := _green(kept)):
            result.last_green = green.report.started or "an earlier run"
            result.changes = _since(green, report, revision)
        results.append(result)
        night[cell.name] = CellRun.of(result.status, report)
    nights.keep(history, revision, night)
    notes = [each.expiry_note for each in allowed if each.has_expired(day)]
    verdict = decide(cells, [each.status for each in results])
    return Matrix(verdict=verdict, cells=results, notes=notes)


def decide(cells: Sequence[Cell], statuses: Sequence[Status]) -> Verdict:
    """Non-blocking cells count only when they are all that was asked for."""
    blocking = {status for cell, status in zip(cells, statuses, strict=True) if cell.blocking}
    deciding = blocking or {*statuses}
    return "fail" if "fail" in deciding else "error" if deciding & {"error", "missing"} else "pass"


def _report(cell: Cell, folder: Path, suite: str | None, tests_digest: str) -> Report | None:
    try:
        found = [files.read(whole) for whole in folder.glob("report.json")]
        if shards := sorted({file.parent for file in folder.glob("shard-*/*") if file.is_file()}):
            found.append(merging.shards({str(each): files.read(each) for each in shards}))
    except UsageError as error:
        return files.not_run(str(error))
    if not found:
        return None
    report = found[-1]
    # They agree if `bootgate merge` made the one of the others.
    if _result(found[0]) != _result(report):
        return files.not_run(f"{folder} holds a whole run and another's shards; remove the older")
    if report.verdict != "error" and (why := _misfit(cell, report, suite, tests_digest)):
        return files.not_run(f"its report {why}")
    return report


def _result(report: Report) -> object:
    return report.verdict, report.image, {test.id: test.outcome for test in report.tests}


def _misfit(cell: Cell, report: Report, suite: str | None, tests_digest: str) -> str:
    ran, image = report.setting, cell.own_image
    # A file may lie elsewhere on the machine that ran the cell.
    if image and _without_folder(report.image.ref) != _without_folder(image):
        return f"is of {report.image.ref}, not of {image}"
    version = None if image or cell.target == NEWEST else cell.target
    if cell.rollout_from:
        if (ran.rollout, ran.profile) != ("replace", cell.loaded.name):
            return f"is not of a rollout that replaces the nodes of {cell.loaded.name}"
        if not (report.nodes and _is_of(report.nodes[0], cell.rollout_from)):
            return f"is not of a rollout from {cell.rollout_from}"
        return stored.why_foreign(report, None, version, cell.arch)
    if why := stored.why_foreign(report, cell.loaded, version, cell.arch):
        return why
    if report.booted and not image and stored.on_vms(report) != (cell.machine == "vm"):
        return f"is not of {cell.machine} nodes"
    if cell.target == NEWEST and not report.image.ref.startswith(UPSTREAM):
        return f"is of {report.image.ref}, not of the newest {UPSTREAM}"
    if tests_digest and not ran.added_tests:
        return "ran none of --tests"
    # Not by their ids, which may hold the name of the checkout's folder.
    if tests_digest and ran.tests_digest not in ("", tests_digest):
        return "ran other tests than --tests, or these before they were edited"
    return stored.why_partial(report, suite)


def _is_of(node: NodeRan, release_or_image: str) -> bool:
    is_release = f"{node.kubernetes}.".startswith(f"{release_or_image.removeprefix('v')}.")
    return is_release or _without_folder(node.image.ref) == _without_folder(release_or_image)


def _without_folder(image: str) -> str:
    return Path(image).name if Path(image).is_absolute() else image


def _command(
    cell: Cell,
    file: Path | None,
    suite: str | None,
    tests: Sequence[Path],
    reports: Sequence[Report | None],
) -> str:
    """It repeats the cell. A suite or tests that were not given are those of the first report."""
    ran = next((each.setting for each in reports if each and each.setting.suite), Setting())
    words = ["bootgate", "matrix", "run", cell.name]
    words += ["--matrix", str(file)] if file else []
    words += ["--suite", suite or ran.suite] if suite or ran.suite else []
    for place in tests or map(Path, ran.added_tests):
        words += ["--tests", str(place.absolute())]
    return shlex.join(words)


def _judge(
    cell: Cell, report: Report | None, allowed: Sequence[waivers.Waiver], day: date, command: str
) -> Result:
    result = Result(
        name=cell.name,
        row=cell.row,
        column=cell.column,
        blocking=cell.blocking,
        status="missing",
        reason="no report arrived; the job was cancelled, timed out or never started",
        command=command,
    )
    if report:
        gate = compare.decide(compare.Side(report), None, allowed, day)
        result.status = "waived" if gate.verdict == "pass" and gate.waived else gate.verdict
        result.regressions, result.waived = gate.regressions, gate.waived
        # After a waived failure, the report's own reason is not why there is no verdict.
        result.reason = gate.reason if gate.verdict == "error" != report.verdict else report.reason
        result.finding = next(iter(report.findings), None)
        # A VM cell's own command names a disk that is gone.
        if report.command and cell.machine == "container":
            result.command = report.command
    return result


def _green(file: Path) -> Green | None:
    try:
        return files.read_json(file, Green, "history file")
    except UsageError:
        return None  # History only explains a verdict; losing it changes none.


def _since(green: Green, report: Report, revision: str) -> list[Change]:
    old = green.report
    around = {
        "image digest": (old.image.digest, report.image.digest),
        "revision": (green.revision, revision),
        "bootgate": (old.bootgate, report.bootgate),
        "host kernel": (old.host.kernel, report.host.kernel),
        "engine": (old.host.engine, report.host.engine),
    }
    return causes.listed(behaviours.between(old, report).causes, report.findings) + [
        Change(what=what, summary=f"{before} → {after}")
        for what, (before, after) in around.items()
        if before and after and before != after
    ]
