"""A node's subjects at one moment, and how they are taken."""

import functools
import json
import re
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar, cast

from pydantic import BaseModel

from bootgate.core import scope
from bootgate.core.errors import ClusterError
from bootgate.core.families import Family, pick
from bootgate.inspection.subject import Reading, Subject, Target
from bootgate.inspection.subjects.machine import Machine

S = TypeVar("S", bound=Subject)
# Gives files by their names.
Collector = Callable[[], dict[str, str]]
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
        return self[Machine].time or self.taken

    @functools.cached_property
    def later(self) -> "Snapshot":
        """The firewall and the processes after the probes; empty if none were sent."""
        return Snapshot(self.member, inside(self.stored, LATER), {}, self.taken, self.family)


def take(
    target: Target,
    subjects: Iterable[type[Subject]],
    wanted: Callable[[Reading], bool] = lambda _: True,
) -> Snapshot:
    """What the node cannot tell becomes a gap. A HostError, such as a timeout, is raised."""
    stored: dict[str, str] = {}
    gaps: dict[str, str] = {}

    def attempt(named: tuple[str, Collector]) -> None:
        try:
            stored.update(named[1]())
        except ClusterError as error:
            gaps[named[0]] = reason(error)

    scope.each(attempt, list(collectors(target, subjects, wanted).items()))
    return Snapshot(Member(name=target.name), stored, gaps, time.time())


def collectors(
    target: Target,
    subjects: Iterable[type[Subject]],
    wanted: Callable[[Reading], bool],
    folder: str = "",
) -> dict[str, Collector]:
    """One for each reading of those subjects, and of the subjects that they need."""

    def collect(path: str, reading: Reading) -> dict[str, str]:
        found = target.read(reading)
        if reading.many:
            return {f"{path}/{name.lstrip('/')}": text for name, text in found.items()}
        return {path: found if isinstance(found, str) else json.dumps(found)}

    named = list(subjects)
    every = list(named)
    for subject in every:
        every += [each for each in subject.NEEDS if each not in every]
    return {
        folder + reading.name: functools.partial(collect, folder + reading.name, reading)
        for subject in every
        for reading in subject.READINGS
        if wanted(reading) and (subject in named or not reading.on_request)
    }


def reason(error: BaseException) -> str:
    # A timeout quotes the whole script before it says what happened.
    return re.sub(r"(?s)^`.*` (?=on \S+: )", "", str(error))[-1500:]


def inside(named: Mapping[str, str], folder: str) -> dict[str, str]:
    return {name[len(folder) :]: text for name, text in named.items() if name.startswith(folder)}
