"""What nodes and pods really got, as report.json holds it."""

from typing import Literal

from pydantic import BaseModel


class Area(BaseModel):
    """One kind of fact, such as the kubelet's settings, on one node."""

    values: dict[str, str] = {}
    # The names whose values come from the host, since the image leaves them as they are.
    inherited: list[str] = []
    # Why it could not be read.
    unread: str = ""


# By the node's role, then by the area's name.
Behaviour = dict[str, dict[str, Area]]


class Difference(BaseModel):
    """One fact that two records disagree on. None stands for a fact that one does not have."""

    # The area and the name within it, such as "pod.rlimit.nofile.hard".
    name: str
    roles: list[str]
    old: str | None
    new: str | None
    # "host" is for a value that comes from the host, and so says nothing about the images.
    status: Literal["worse", "changed", "host"]
    # What makes it worse.
    why: str = ""

    def describe(self) -> str:
        change = f"{self.old or 'absent'} → {self.new or 'absent'} on {' and '.join(self.roles)}"
        return f"{change}: {self.why}" if self.why else change
