"""Who is at fault, as exceptions that carry the exit code."""

from dataclasses import dataclass
from typing import ClassVar, Literal


@dataclass(frozen=True)
class Observed:
    """What a failure saw that leaves no trace in the cluster, so that diagnosis must be told."""

    kind: Literal["ran-twice", "preflight", "pull-settings", "feature", "pause-image"]
    node: str
    subject: str
    detail: str


class BootgateError(Exception):
    """A failure whose message is complete enough to show without a traceback."""

    exit_code: ClassVar[int]


class ClusterError(BootgateError):
    """The cluster or the image is at fault."""

    exit_code = 1

    def __init__(self, *args: object, observed: Observed | None = None) -> None:
        super().__init__(*args)
        self.observed = observed


class Explained(ClusterError):
    """Its message names what is wrong with the image, so no other boot is needed to tell."""


class UsageError(BootgateError):
    """Bad usage or input; nothing was started."""

    exit_code = 2


class HostError(BootgateError):
    """This host or the harness could not do the run; it says nothing about the image."""

    exit_code = 3
