"""The content of gate.json."""

from typing import Literal

from pydantic import BaseModel

from bootgate.changes.bisect.model import Bisection
from bootgate.report.behaviour import Difference
from bootgate.report.finding import Finding
from bootgate.report.model import FORMAT, Image, NotCovered, Verdict

Kind = Literal["test", "flaky", "coverage", "timing", "behaviour", "rollout"]
# Stands where a test's id would, when the fault lies outside every test. No waiver covers it.
WHOLE_RUN = "(the run)"


class Regression(BaseModel):
    kind: Kind
    name: str
    detail: str


class Waived(Regression):
    reason: str
    expires: str


class Timing(BaseModel):
    name: str
    baseline: list[float]
    candidate: list[float]
    # The spread between repeats of one image; None when nothing was repeated.
    noise: float | None
    # The candidate is slower when even its best time is above this.
    limit: float
    status: Literal["ok", "slower", "unconfirmed"]


class Change(BaseModel):
    """A component or a file that differs between the images."""

    what: str
    summary: str
    # Such as "-12: old line" and "+12: new line".
    lines: list[str] = []
    # True when a finding on the candidate points here.
    suspect: bool = False


class Gate(BaseModel):
    format: int = FORMAT
    verdict: Verdict
    reason: str
    regressions: list[Regression] = []
    waived: list[Waived] = []
    fixed: list[str] = []
    timings: list[Timing] = []
    changes: list[Change] = []
    # Every difference in what nodes and pods get; those that block are among the regressions too.
    behaviour: list[Difference] = []
    # A waivers file that would accept the changes in behaviour that block.
    waiver: str = ""
    # What a pass stands for, in words, and what the candidate's run left out.
    coverage: list[str] = []
    not_covered: list[NotCovered] = []
    # With --bisect, when the candidate is blocked.
    bisect: Bisection | None = None
    findings: list[Finding] = []
    notes: list[str] = []
    candidate: Image | None = None
    baseline: Image | None = None
    seconds: float = 0
    # Where each side's own reports are, relative to this file.
    folders: dict[str, str] = {}
