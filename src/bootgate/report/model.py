"""The content of report.json."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from bootgate.core.events import Kind
from bootgate.core.failure import Failure
from bootgate.report.behaviour import Behaviour, Tried
from bootgate.report.costs import Costs
from bootgate.report.finding import Finding

FORMAT = 1
# How the id of a failed node check starts. One that passes is not listed as a test.
NODE_CHECK = "node-checks::"
# With a stage after it, the id under which a cluster that did not get there is listed.
BOOTSTRAP = "bootstrap::"
# Stands where a test's id would, when the fault lies outside every test. No waiver covers it.
WHOLE_RUN = "(the run)"
Verdict = Literal["pass", "fail", "error"]
Outcome = Literal["passed", "failed", "skipped", "error"]
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "error": 3}
# NaN, or a time below zero, would pass every comparison.
Seconds = Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False, strict=True)]
# A promoted baseline has a file's lines one by one, so that git shows which of them changed.
Text = Annotated[
    str, BeforeValidator(lambda text: "\n".join(map(str, text)) if isinstance(text, list) else text)
]


class Image(BaseModel):
    ref: str
    digest: str
    # "registry", "packages", "assets" or "named"; empty if the run never got an image.
    source: str = ""
    # What of a disk bootgate stood in for, such as "image.etcd". A gate compares it.
    bypassed: dict[str, str] = {}


class NodeRan(BaseModel):
    name: str
    kubernetes: str
    image: Image


class TestResult(BaseModel):
    __test__ = False

    id: str
    outcome: Outcome
    seconds: Seconds
    message: str = ""
    attempts: int = 1
    repeat: str = ""
    # When its whole failure is that these units failed, so that each can be waived alone.
    failed_units: list[str] = []
    # `message` as facts, where the failure gave any. What was seen is in `message` alone.
    failure: Failure | None = None


class NotCovered(BaseModel):
    what: str
    why: str
    # True when a fresh cluster of this profile would have run it.
    avoidable: bool = False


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
    # What --tests added to the suite.
    added_tests: list[str] = []
    # Of their content.
    tests_digest: str = ""
    jobs: int = 1
    # The strategy, if it was a rollout and not a suite.
    rollout: str = ""
    nodes: list[str] = []
    timeout_scale: Seconds = 1
    # A checksum of each key that the profile sets. None in the reports of 0.1.0.
    profile_keys: dict[str, str] | None = None

    def is_kubernetes(self, wanted: str) -> bool:
        """`wanted` is such as 1.34 or 1.34.3. A report does not record a build's suffix."""
        wanted = wanted.partition("-")[0].partition("+")[0]
        return f"{self.kubernetes.removeprefix('v')}.".startswith(f"{wanted}.")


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
    start: Seconds
    end: Seconds
    ok: bool = True
    detail: str = ""


class Reach(BaseModel):
    """The last result of one kind of traffic from one place to another."""

    source: str
    target: str
    via: str
    ok: bool
    detail: str = ""


class Shard(BaseModel):
    """What tells a part of one run from a part of another."""

    index: Annotated[int, Field(ge=1)]
    count: Annotated[int, Field(ge=1, le=1000)]
    # The tests of all the shards.
    planned: list[str]
    # Digests of bootgate itself, and of all that the user gave apart from the image.
    code: str
    inputs: str
    # Repeats the whole run.
    command: str = ""


class RolloutStep(BaseModel):
    """What standing traffic lost during one step of a rollout."""

    name: str
    node: str | None = None
    requests: int = 0
    failed: int = 0
    longest_gap: Seconds = 0


class Report(BaseModel):
    format: int = FORMAT
    verdict: Verdict
    seconds: Seconds
    image: Image
    components: dict[str, str]
    added: list[str]
    tests: list[TestResult]
    not_covered: list[NotCovered]
    findings: list[Finding]
    timings: dict[str, Seconds]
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
    # What each node ran, where they did not all run `image`.
    nodes: list[NodeRan] = []
    warnings: list[str] = []
    timeline: list[Moment] = []
    reachability: list[Reach] = []
    # What the image held before Kubernetes started: path -> text, or "sha256:..." for a binary.
    inventory: dict[str, Text] = {}
    # Evidence bundles, relative to the report.
    bundles: list[str] = []
    # The test that measured each recovery timing, so that the gate can repeat it alone.
    timed_by: dict[str, str] = {}
    # Of each timing, the seconds that other work on the host took.
    lost: dict[str, Seconds] = {}
    # Its only problems came while the host was saturated, so they hide no other part's failure.
    overloaded: bool = False
    # Every scenario of the suite, whichever were selected. None in the reports of 0.1.0.
    suite_tests: list[str] | None = None
    # What nodes and pods got. Empty in the reports of 0.1.0, and if no test needed the network.
    behaviour: Behaviour = {}
    # The abilities that its tests tried, by name.
    tried: dict[str, Tried] = {}
    costs: Costs = Costs()
    # --fail-fast ended it, so the tests that it did not run say nothing.
    stopped_early: bool = False
    shard: Shard | None = None
    rollout: list[RolloutStep] = []
