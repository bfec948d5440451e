"""Who is at fault, as exceptions that carry the exit code."""

from typing import ClassVar

from bootgate.core.failure import UNSAID, Failure


class BootgateError(Exception):
    """A failure whose message is complete enough to show without a traceback."""

    exit_code: ClassVar[int]


class ClusterError(BootgateError):
    """The cluster or the image is at fault."""

    exit_code = 1

    def __init__(self, *args: object, failure: Failure = UNSAID) -> None:
        super().__init__(*args)
        self.failure = failure


class Explained(ClusterError):
    """Its message names what is wrong with the image, so no other boot is needed to tell."""


class UsageError(BootgateError):
    """Bad usage or input; nothing was started."""

    exit_code = 2


class HostError(BootgateError):
    """This host or the harness could not do the run; it says nothing about the image."""

    exit_code = 3
