"""A node's subjects at one moment, and how they are taken."""

import functools
import re
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from bootgate.core import scope
from bootgate.core.errors import ClusterError
from bootgate.core.families import Family, pick
from bootgate.inspection.subject import Reading, Subject, Target, inside
from bootgate.inspection.subjects.machine import Machine

S = TypeVar("S", bound=Subject)

# The folder of what was read a second time, after the probes had sent their traffic.
LATER = "later/"


class Member(BaseModel):
    name: str
    role: str = "worker"
    # That of the primary family, and in a dual-stack cluster the other.
    address: str = ""
    second_address: str = ""
    # What its disk had at an earlier boot.
    earlier_machine_id: str = ""


class Snapshot:
    """`snapshot[Units]` is that subject. Addresses, routes and rules are those of `family`."""

    def __init__(
        self,
        member: Member,
        stored: Mapping[str, str],
        gaps: Mapping[str, str],
        taken: float,
        family: Family = "ipv4",
    ) -> None:
        self.member, self.stored, self.gaps, self.taken = member, stored, gaps, taken
        self.name, self.family = member.name, family
        self.address = pick((member.address, member.second_address), family)
        self.is_control_plane = member.role == "control-plane"
        self._subjects: dict[type[Subject], Subject] = {}

    def __str__(self) -> str:
        return self.name

    def __getitem__(self, subject: type[S]) -> S:
        if subject not in self._subjects:
            self._subjects[subject] = subject(self)
        return cast(S, self._subjects[subject])

    @functools.cached_property
    def now(self) -> float:
        """By the node's own clock."""
        return float(self[Machine].facts.get("time") or 0) or self.taken

    @functools.cached_property
    def later(self) -> "Snapshot":
        """The firewall and the processes after the probes; empty if none were sent."""
        return Snapshot(self.member, inside(self.stored, LATER), {}, self.taken, self.family)


def take(
    target: Target,
    subjects: Iterable[type[Subject]],
    wanted: Callable[[Reading[Any]], bool] = lambda _: True,
) -> Snapshot:
    """What the node cannot tell becomes a gap. A HostError, such as a timeout, is raised."""
    stored: dict[str, str] = {}
    gaps: dict[str, str] = {}

    def attempt(reading: Reading[Any]) -> None:
        try:
            stored.update(reading.collect(target))
        except ClusterError as error:
            gaps[reading.name] = reason(error)

    scope.each(
        attempt, [each for each in readings(subjects) if wanted(each) and target.takes(each)]
    )
    return Snapshot(Member(name=target.name), stored, gaps, time.time())


def readings(subjects: Iterable[type[Subject]]) -> list[Reading[Any]]:
    """Of those subjects, and of the subjects that they need."""
    named = list(subjects)
    every = list(named)
    for subject in every:
        every += [each for each in subject.NEEDS if each not in every]
    return [*{r: 0 for each in every for r in each.READINGS if each in named or not r.on_request}]


def reason(error: BaseException) -> str:
    # A timeout quotes the whole script before it says what happened.
    return re.sub(r"(?s)^`.*` (?=on \S+: )", "", str(error))[-1500:]
