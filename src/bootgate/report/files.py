"""The files of a results folder."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from bootgate.config import userfile
from bootgate.core import atomic
from bootgate.core.errors import UsageError
from bootgate.report import junit, markdown, page
from bootgate.report.folder import REPORTS, clear
from bootgate.report.model import FORMAT, Image, Report
from bootgate.report.scrub import scrubbed

M = TypeVar("M", bound=BaseModel)


def write(report: Report, folder: Path) -> None:
    # If this stops half-way, no earlier run's verdict may be left beside the new one.
    clear(folder, REPORTS)
    report = scrubbed(report)
    atomic.write_json(folder / "report.json", report)
    atomic.write_text(folder / "junit.xml", junit.render(report))
    atomic.write_text(folder / "summary.md", markdown.render(report))
    atomic.write_text(folder / "report.html", page.render(report))


def read(path: Path) -> Report:
    """Read a report.json, or the one in a results folder."""
    return read_json(locate(path), Report, "report")


def locate(path: Path) -> Path:
    return path / "report.json" if path.is_dir() else path


def not_run(reason: str) -> Report:
    """Stands in for the report of a run that never started."""
    return Report(
        verdict="error",
        reason=reason,
        booted=False,
        seconds=0,
        image=Image(ref="", digest=""),
        components={},
        added=[],
        tests=[],
        not_covered=[],
        findings=[],
        timings={},
    )


def read_json(path: Path, model: type[M], what: str) -> M:
    try:
        stored = json.loads(userfile.read_text(path), parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: cut short, or not JSON: {error}") from None
    version = stored.get("format") if isinstance(stored, dict) else None
    if type(version) is not int or version < 1:
        raise UsageError(f"{path}: not a bootgate {what}: it has no format number")
    if version > FORMAT:
        raise UsageError(f"{path}: format {version} is newer than this bootgate reads; upgrade it")
    try:
        return scrubbed(model.model_validate(stored))
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise UsageError(f"{path}: not a bootgate {what}: {key}: {problem['msg']}") from None


def _refuse_constant(name: str) -> None:
    # NaN is never greater than anything, so it would pass every comparison.
    raise ValueError(f"{name} is not a number")
