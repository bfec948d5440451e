"""What the history folder keeps of each night, for the trend."""

from datetime import datetime, timezone
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from bootgate.core import atomic
from bootgate.core.errors import UsageError
from bootgate.report import files
from bootgate.report.model import FORMAT, Outcome, Report

Status = Literal["pass", "waived", "fail", "error", "missing"]
_FOLDER = "nights"


class CellRun(BaseModel):
    status: Status
    started: str = ""
    # The digest of the image and the profile's keys, and the kind of machine.
    image: str = ""
    profile_keys: dict[str, str] | None = None
    machine: str = ""
    # The suite, and the digest of the user's own tests.
    tests: str = ""
    cause: str = ""
    # Whether any test passed. All did that are not listed.
    tested: bool = False
    not_passed: dict[str, Outcome] = {}
    retried: list[str] = []
    timings: dict[str, float] = {}

    @classmethod
    def of(cls, status: Status, report: Report | None) -> "CellRun":
        if not report:
            return cls(status=status)
        host, passed = report.host, [test for test in report.tests if test.outcome == "passed"]
        return cls(
            status=status,
            started=report.started,
            image=report.image.digest,
            profile_keys=report.setting.profile_keys,
            machine=f"{host.cores} cores of {host.cpu}, {host.engine}",
            tests=f"{report.setting.suite} {report.setting.tests_digest}".strip(),
            cause=next((each.summary for each in report.findings), report.reason),
            tested=bool(passed),
            not_passed={t.id: t.outcome for t in report.tests if t.outcome != "passed"},
            retried=[test.id for test in passed if test.attempts > 1],
            timings=report.timings,
        )

    @property
    def subject(self) -> object:
        """Equal for two runs of the same tests on the same image and profile."""
        return self.image, self.profile_keys, self.tests

    def is_same_run(self, other: "CellRun | None") -> bool:
        """Its status may differ, since the waivers may."""
        again = other and other.model_copy(update={"status": self.status})
        return bool(self.started) and again == self


class Night(BaseModel):
    format: int = FORMAT
    revision: str
    merged: str
    cells: dict[str, CellRun]

    @property
    def began(self) -> str:
        starts = [run.started for run in self.cells.values() if run.started]
        return min(starts, default=self.merged)[:16].replace("T", " ")

    def is_part_of(self, later: "Night") -> bool:
        """As when cells are run one by one and then merged, or are merged twice."""
        ran = {name: run for name, run in self.cells.items() if run.started}
        return bool(ran) and all(run.is_same_run(later.cells.get(n)) for n, run in ran.items())


def keep(history: Path, revision: str, cells: dict[str, CellRun]) -> None:
    now = datetime.now(timezone.utc)
    night = Night(revision=revision, merged=now.isoformat(timespec="seconds"), cells=cells)
    atomic.write_json(history / _FOLDER / f"{now:%Y%m%dT%H%M%S.%f}.json", night)


def last(history: Path, count: int) -> tuple[list[Night], list[str]]:
    """The oldest first, and what could not be read."""
    found: list[Night] = []
    unread = []
    for file in sorted((history / _FOLDER).glob("*.json"), reverse=True):
        if len(found) == count:
            break
        try:
            night = files.read_json(file, Night, "history file")
        except UsageError as error:
            unread.append(str(error))
        else:
            found += [] if found and night.is_part_of(found[-1]) else [night]
    if not found:
        why = unread[0] if unread else "`matrix run` and `matrix merge` each add one"
        raise UsageError(f"{history} holds no night that can be read: {why}")
    return found[::-1], unread
