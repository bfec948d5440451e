"""The content of report.json."""

from typing import Literal

from pydantic import BaseModel

from bootgate.core.events import Kind
from bootgate.report.finding import Finding

FORMAT = 1
# How the id of a failed node check starts. One that passes is not listed as a test.
NODE_CHECK = "node-checks::"
Verdict = Literal["pass", "fail", "error"]
Outcome = Literal["passed", "failed", "skipped", "error"]
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "error": 3}


class Image(BaseModel):
    ref: str
    digest: str
    # "registry", "packages", "assets" or "named"; empty if the run never got an image.
    source: str = ""


class TestResult(BaseModel):
    __test__ = False

    id: str
    outcome: Outcome
    seconds: float
    message: str = ""
    attempts: int = 1
    repeat: str = ""


class NotCovered(BaseModel):
    what: str
    why: str


class Setting(BaseModel):
    """What was run. Timings compare only between equal settings."""

    profile: str = ""
    provider: str = ""
    cni: str = ""
    kubernetes: str = ""
    suite: str = ""
    # What picked the tests, if they were not the whole suite.
    selection: str = ""
    own_tests: bool = False
    nodes: list[str] = []
    timeout_scale: float = 1


class HostFacts(BaseModel):
    """Where it was run."""

    arch: str = ""
    cpu: str = ""
    cores: int = 0
    kernel: str = ""
    engine: str = ""


class Moment(BaseModel):
    """One bar or mark of the timeline, in seconds since the run started."""

    kind: Kind
    name: str
    node: str | None = None
    start: float
    end: float
    ok: bool = True
    detail: str = ""


class Reach(BaseModel):
    """The last result of one kind of traffic from one place to another."""

    source: str
    target: str
    via: str
    ok: bool
    detail: str = ""


class Report(BaseModel):
    format: int = FORMAT
    verdict: Verdict
    seconds: float
    image: Image
    components: dict[str, str]
    added: list[str]
    tests: list[TestResult]
    not_covered: list[NotCovered]
    findings: list[Finding]
    timings: dict[str, float]
    # Why the verdict is not "pass", in one paragraph.
    reason: str = ""
    bootgate: str = ""
    started: str = ""
    # False when the cluster never got as far as its first stage.
    booted: bool = True
    # The pinned command that repeats the run.
    command: str = ""
    setting: Setting = Setting()
    host: HostFacts = HostFacts()
    warnings: list[str] = []
    timeline: list[Moment] = []
    reachability: list[Reach] = []
    # What the image held before Kubernetes started: path -> text, or "sha256:..." for a binary.
    inventory: dict[str, str] = {}
    # Evidence bundles, relative to the report.
    bundles: list[str] = []
    # The test that measured each recovery timing, so that the gate can repeat it alone.
    timed_by: dict[str, str] = {}
