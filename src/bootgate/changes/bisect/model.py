"""The content of bisect.json, and of the file that an unfinished bisect resumes from."""

from importlib import metadata
from typing import Literal

from pydantic import BaseModel, Field

from bootgate.changes.bisect.judge import Outcome
from bootgate.changes.bisect.symptom import Symptom
from bootgate.changes.model import FileChange
from bootgate.report.model import FORMAT, Image

# "unclear": the bad image fails, and no answer was confirmed. "nothing": there was nothing to find.
Status = Literal["found", "unclear", "nothing", "unfinished"]
EXIT_CODES: dict[Status, int] = {"found": 0, "unclear": 1, "nothing": 2, "unfinished": 3}


class Culprit(FileChange):
    # Culprits with one number fail together. Each number is a cause by itself.
    cause: int = 1


class Trial(BaseModel):
    """One cluster that was booted."""

    # "good", "bad", or a hash of the changes that the hybrid had.
    image: str
    changes: int
    arguments: list[str]
    # "error": the run could not be done.
    outcome: Outcome | Literal["error"]
    seconds: float
    # Its reports, relative to bisect.json.
    folder: str


class Bisection(BaseModel):
    format: int = FORMAT
    bootgate: str = Field(default_factory=lambda: metadata.version("bootgate"))
    status: Status
    reason: str
    culprits: list[Culprit] = []
    # Where the search stood, if no answer was confirmed.
    suspects: list[str] = []
    trials: int = 0
    history: list[Trial] = []
    symptom: Symptom | None = None
    flaky: bool = False
    good: Image | None = None
    bad: Image | None = None
    seconds: float = 0


class Progress(BaseModel):
    # Of the two images and the options. Trials of anything else are not used again.
    fingerprint: str
    symptom: Symptom | None = None
    history: list[Trial] = []
