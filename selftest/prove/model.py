"""What a fault is, and what was seen when it was tried."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel

from bootgate.cluster.model import Cluster
from bootgate.core.converge import Condition
from bootgate.kube.manifests import Object
from bootgate.kube.stages import Stage
from bootgate.report.finding import Finding
from bootgate.report.model import TestResult

Group = Literal["control", "field", "founding", "saboteur", "behaviour", "release"]
# Breaks a cluster, defers the undoing, and gives the sign that shows the damage. For a fault that
# is built in before the boot, it is called after the run and only gives the sign.
Staging = Callable[[Cluster], Condition]


@dataclass(frozen=True)
class Boot:
    """A fault that the cluster is born with. The run under test boots it."""

    # Keys that are laid over the profile.
    profile: Mapping[str, object] = field(default_factory=dict)
    # For --node-setup.
    script: str = ""
    kubeadm_patches: Sequence[Object] = ()
    cni_manifest: Callable[[], list[Object]] | None = None
    # The set-up script of a disk, which virtual machines then boot.
    disk: str = ""
    # A release of containerd 2, with which its container image is built.
    containerd: str = ""


@dataclass(frozen=True)
class KnownFault:
    name: str
    group: Group
    what: str
    staging: Staging
    # Test functions, with or without parameters. Every one must fail.
    catchers: Sequence[str]
    report: str = ""
    # The findings that rightly name it. A saboteur's cause is shown, and not judged.
    causes: Sequence[str] = ()
    # The scenarios pass, and these behaviours are worse than without the fault.
    behaviour: Sequence[str] = ()
    # A node check is what fails. The catchers only give the run something to do.
    by_node_check: bool = False
    profile: str = "kind-flannel"
    kubernetes: str | None = None
    # Where the cluster stands when it is broken.
    stage: Stage = "networked"
    boot: Boot | None = None
    # It cannot be undone, so no other fault gets its cluster.
    spoils: bool = False
    # Its catchers take the cluster past that stage, so the other faults there go first.
    moves_on: bool = False
    # Why current components may shrug it off. A green run then counts if the sign has gone.
    harmless: str = ""


class SuiteRun(BaseModel):
    """One `bootgate run`."""

    code: int
    seconds: float
    reason: str = ""
    tests: list[TestResult] = []
    findings: list[Finding] = []
    # Relative to the fault's folder.
    bundles: list[str] = []

    @property
    def left_out(self) -> list[str]:
        """The scenarios that it skipped once another had failed. A node check is no scenario."""
        own = [test for test in self.tests if ".py::" in test.id]
        has_failed = any(test.outcome == "failed" for test in own)
        return [test.id for test in own if has_failed and test.outcome == "skipped"]


class Attempt(BaseModel):
    """Observations alone. The judgement is made anew whenever the table is printed."""

    format: int = 1
    # Of the code, so that another version's result is not taken for this one's.
    fingerprint: str
    kubernetes: str = ""
    load: float = 0
    timeout_scale: float = 1
    # Why this host cannot try it, and why the attempt itself broke down.
    obstacle: str = ""
    error: str = ""
    took_effect: bool = False
    sign: str = ""
    # Whether the sign had gone after a green run, with nothing undone.
    healed: bool = False
    runs: list[SuiteRun] = []
    # The behaviours for which a gate would block it, against the same cluster without the fault.
    worse: list[str] = []
    # What today's rules say of the first bundle, if they were asked after the run.
    rediagnosed: list[Finding] | None = None

    @property
    def tests(self) -> list[TestResult]:
        """Each test's latest result."""
        return list({test.id: test for run in self.runs for test in run.tests}.values())

    @property
    def findings(self) -> list[Finding]:
        if self.rediagnosed is not None:
            return self.rediagnosed
        return self.runs[0].findings if self.runs else []


def fault(group: Group, *catchers: str, **fields: Any) -> Callable[[Staging], KnownFault]:
    """The function gives the fault its name, and its docstring says what it is."""

    def define(staging: Staging) -> KnownFault:
        name, what = staging.__name__.replace("_", "-"), (staging.__doc__ or "").partition("\n")[0]
        return KnownFault(name, group, what, staging, catchers, **fields)

    return define
