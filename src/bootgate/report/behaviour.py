"""What nodes and pods really got, as report.json holds it, and how two such records differ."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel


class Source(BaseModel):
    """A file that sets something."""

    # Of its settings, without comments. Empty if a change in the value is a change in the file.
    digest: str = ""
    package: str = ""
    version: str = ""


class Area(BaseModel):
    """One kind of fact, such as the kubelet's settings, on one node."""

    values: dict[str, str] = {}
    # What the host hands to a node that leaves the value alone, and the most that it allows.
    given: dict[str, str] = {}
    ceilings: dict[str, str] = {}
    # What the program goes by for a setting that it knows and does not list.
    defaults: dict[str, str] = {}
    # The files and units that set a value, by its name, or that may, by its start and a "*".
    sources: dict[str, list[str]] = {}
    files: dict[str, Source] = {}
    # Of the programs whose defaults it holds.
    releases: dict[str, str] = {}
    # In records that did not measure the host's share, the names that were taken for the host's.
    inherited: list[str] = []
    # Why it could not be read.
    unread: str = ""


# By the node's role, then by the area's name.
Behaviour = dict[str, dict[str, Area]]
# What a trial can come to, if it measures nothing, and how its name starts in a comparison.
WORKS, LACKING, UNKNOWN = "works", "lacking", "unknown"
ABILITY = "ability."


class Tried(BaseModel):
    """What a test found by trying, and a sound node may differ in."""

    value: str
    # Why it is lacking or unknown, in the words of whoever refused.
    detail: str = ""
    what: str
    role: str
    test: str
    # What decides it: programs, patterns for the names of behaviours, and perhaps the host.
    programs: list[str] = []
    settings: list[str] = []
    by_host: bool = False


def worst(trials: Iterable[tuple[str, Tried]]) -> dict[str, Tried]:
    """By name, where several tests try one thing."""
    ranks = {WORKS: 1, LACKING: 3, UNKNOWN: 0}
    return dict(sorted(trials, key=lambda each: (each[0], ranks.get(each[1].value, 2))))


class Cause(BaseModel):
    """Something that differs between two images."""

    kind: Literal["file", "unit", "package", "release"]
    # A path, a unit, a package, or a program such as "Kubernetes" or "containerd".
    name: str
    # Such as "added", "changed" or "1.7.24 → 2.2.0".
    summary: str = ""
    # The changed lines of a file that may be shown, each after "+" or "-".
    lines: list[str] = []


class Difference(BaseModel):
    """One fact that two records disagree on. None stands for a fact that one does not have."""

    # The area and the name within it, such as "pod.rlimit.nofile.hard".
    name: str
    roles: list[str]
    old: str | None
    new: str | None
    # "worse" is a loss or more exposure; it and "changed" need acceptance. The others pass unasked:
    # a plain gain, a release's own default that takes nothing away, and what the host handed down.
    status: Literal["worse", "changed", "gain", "default", "host"]
    # What it means for workloads.
    why: str = ""
    # What can have caused it, the likeliest first. Empty if nothing that was recorded explains it.
    causes: list[Cause] = []
    # If so, the files that changed: what a service does at boot leaves no trace of who did it.
    suspects: list[Cause] = []
    # The test that tried it. Empty for what is read from every cluster that boots.
    test: str = ""

    @property
    def needs_acceptance(self) -> bool:
        return self.status in ("worse", "changed")

    def describe(self) -> str:
        old, new = ("absent" if each is None else each or "empty" for each in (self.old, self.new))
        change = f"{old} → {new} on {' and '.join(self.roles)}"
        return f"{change}: {self.why}" if self.why else change


class Gap(BaseModel):
    """Something that could not be compared, which is never a pass."""

    # Whose record falls short. For "hosts", the baseline has to run on the candidate's host,
    # and for "suite" it has to run the candidate's tests.
    side: Literal["baseline", "candidate", "hosts", "suite"]
    # A clause, such as "the baseline did not record account, ssh".
    why: str


class Comparison(BaseModel):
    # Those that need acceptance come first. One that several roles share is listed once.
    differences: list[Difference] = []
    gaps: list[Gap] = []
    # All that is known to differ between the images, whether or not it had an effect.
    causes: list[Cause] = []
