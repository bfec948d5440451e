"""The content of gate.json."""

from typing import Literal

from pydantic import BaseModel, model_validator

from bootgate.changes.bisect.model import Bisection
from bootgate.report.behaviour import Difference, Gap
from bootgate.report.finding import Finding
from bootgate.report.model import FORMAT, Image, NotCovered, Setting, Verdict

Kind = Literal["test", "flaky", "coverage", "timing", "behaviour", "rollout"]
ABSENT = "absent"


class Regression(BaseModel):
    kind: Kind
    name: str
    detail: str
    # A behaviour's values. For a test, `old` is its outcome on the baseline.
    old: str | None = None
    new: str | None = None
    # Which unit, of a test that failed only because units did.
    unit: str = ""

    @classmethod
    def of(cls, change: Difference) -> "Regression":
        said = change.describe()
        return cls(kind="behaviour", name=change.name, detail=said, old=change.old, new=change.new)

    @property
    def is_failure(self) -> bool:
        """Something is broken, where the other kinds only differ from the baseline."""
        return self.kind in ("test", "flaky", "rollout")

    @property
    def label(self) -> str:
        """What a waiver for it alone is named."""
        return self.unit or self.name

    @property
    def values(self) -> tuple[str, str]:
        return ABSENT if self.old is None else self.old, ABSENT if self.new is None else self.new

    @property
    def key(self) -> tuple[str, ...]:
        """The same in each gate that finds it."""
        return self.kind, self.label, *(self.values if self.kind == "behaviour" else ())


class Waived(Regression):
    reason: str
    # Empty for an accepted change that has no last day.
    expires: str

    @property
    def terms(self) -> str:
        until = f"waived until {self.expires}" if self.expires else "accepted"
        return f"{until}: {self.reason}"


class Timing(BaseModel):
    name: str
    baseline: list[float]
    candidate: list[float]
    # The spread between repeats of one image; None when nothing was repeated.
    noise: float | None
    # The candidate is slower when even its best time is above this.
    limit: float
    status: Literal["ok", "slower", "unconfirmed"]
    # What an idle node costs is judged alike. `why` then names what uses more.
    unit: str = "s"
    why: str = ""

    @property
    def worse(self) -> str:
        return "slower" if self.unit == "s" else "higher"


class Change(BaseModel):
    """A file, a package or a release that differs between the images."""

    what: str
    summary: str
    # Such as "-12: old line" and "+12: new line".
    lines: list[str] = []
    # True when a finding on the candidate points here, or it caused what blocks.
    suspect: bool = False


class Decision(BaseModel):
    """All that blocks for one cause."""

    # As `bootgate accept` takes it.
    name: str
    # Several for a unit with its files. Empty when nothing on record explains the effects.
    causes: list[Change] = []
    # With no cause: what else differs between the images, and so may be it.
    suspects: list[str] = []
    effects: list[Regression] = []
    # Empty if no waiver can cover it.
    command: str = ""

    @property
    def taken(self) -> list[Regression]:
        """What its name stands for. To accept a file is not to waive the tests that it breaks."""
        return [each for each in self.effects if not (self.causes and each.is_failure)]


class Warned(BaseModel):
    text: str
    on: Literal["candidate", "both", "baseline"]


class Gate(BaseModel):
    format: int = FORMAT
    verdict: Verdict
    reason: str
    decisions: list[Decision] = []
    regressions: list[Regression] = []
    waived: list[Waived] = []
    fixed: list[str] = []
    timings: list[Timing] = []
    changes: list[Change] = []
    # Every difference in what nodes and pods get; those that block are among the regressions too.
    behaviour: list[Difference] = []
    # What could not be compared, and the commands that renew the baseline so that it can be.
    gaps: list[Gap] = []
    renewal: list[str] = []
    warnings: list[Warned] = []
    # A waivers file that would accept the changes in behaviour that block.
    waiver: str = ""
    # Its entries that take the place of waivers with no `from` and `to`.
    replacements: list[str] = []
    # What a pass stands for, in words, and what the candidate's run left out.
    coverage: list[str] = []
    not_covered: list[NotCovered] = []
    # With --bisect, when the candidate is blocked.
    bisect: Bisection | None = None
    findings: list[Finding] = []
    notes: list[str] = []
    candidate: Image | None = None
    baseline: Image | None = None
    baseline_started: str = ""
    baseline_age_days: int | None = None
    # How the candidate was run.
    setting: Setting = Setting()
    # As --waivers named it.
    waivers_file: str = ""
    seconds: float = 0
    # Where each side's own reports are, relative to this file.
    folders: dict[str, str] = {}

    def change(self, effect: Regression) -> Difference | None:
        """The change in behaviour that it stands for."""
        same = (each for each in self.behaviour if each.name == effect.name)
        return next((each for each in same if Regression.of(each).key == effect.key), None)

    @model_validator(mode="after")
    def _add_values(self) -> "Gate":
        """0.2 kept a behaviour's values only in `behaviour`."""
        known = {(each.name, each.describe()): each for each in self.behaviour}
        for each in (*self.regressions, *self.waived):
            change = known.get((each.name, each.detail))
            if change and each.old is each.new is None:
                each.old, each.new = change.old, change.new
        return self
