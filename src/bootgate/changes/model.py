"""What `bootgate diff --json` prints."""

from importlib import metadata
from typing import Literal

from pydantic import BaseModel, Field

from bootgate.report.model import FORMAT, Image


class FileChange(BaseModel):
    path: str
    change: Literal["added", "removed", "changed"]
    # Such as "mode 0644 → 0600".
    details: list[str] = []
    # Such as "-12: old line" and "+12: new line".
    lines: list[str] = []
    package: str | None = None
    # The name of the changes that it is shown with: a changed package, or a kind of noise.
    group: str | None = None
    # From 0 for documentation to 5 for the files of the kubelet, the runtime and the CNI.
    relevance: int = 0

    @property
    def summary(self) -> str:
        said = [self.change] if self.change != "changed" or not self.details else []
        return ", ".join([*said, *self.details])


class PackageChange(BaseModel):
    name: str
    old: str | None
    new: str | None

    @classmethod
    def between(cls, old: dict[str, str], new: dict[str, str]) -> list["PackageChange"]:
        every = (cls(name=name, old=old.get(name), new=new.get(name)) for name in sorted(old | new))
        return [each for each in every if each.old != each.new]

    @property
    def summary(self) -> str:
        return f"{self.old or 'absent'} → {self.new or 'absent'}"


class KernelChange(BaseModel):
    """Of the newest kernel in each image. An option that is not set is absent."""

    old: str
    new: str
    options: list[PackageChange] = []
    # Each is "built in" or "loadable".
    modules: list[PackageChange] = []
    arguments: list[PackageChange] = []


class Difference(BaseModel):
    format: int = FORMAT
    bootgate: str = Field(default_factory=lambda: metadata.version("bootgate"))
    old: Image
    new: Image
    # The likeliest to matter first.
    files: list[FileChange] = []
    packages: list[PackageChange] = []
    kernel: KernelChange | None = None
    noise: list[FileChange] = []
    notes: list[str] = []
