"""What a subject is made of, and the one way in which it reaches a node."""

import json
import re
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeVar, overload

from pydantic import TypeAdapter

from bootgate.cluster.model import Cluster
from bootgate.core.errors import ClusterError, HostError
from bootgate.core.process import Result
from bootgate.inspection import withheld
from bootgate.inspection.canary import readings as canary

if TYPE_CHECKING:
    from bootgate.inspection.snapshot import Snapshot


T = TypeVar("T")


class Access(Protocol):
    """Runs sh as root on one node. Whatever can do that can take a snapshot."""

    def run(self, script: str, *args: str, timeout: float, stdin: bytes, check: bool) -> Result: ...


@dataclass(frozen=True, eq=False)
class Reading(Generic[T]):
    """One thing to collect. It is published, so it gives nothing that may be secret.

    As an attribute of a subject, it is what `parse` makes of the stored text.
    """

    # Of the file that holds it in a snapshot.
    name: str
    # A script, or a function that gives text or what is to be stored as JSON.
    how: str | Callable[["Target"], Any]
    parse: Callable[[str], T]
    kilobytes: int = 256
    # Left out of the looks that are taken while a run waits.
    costly: bool = False
    # It also works on an image whose init has not started, and is taken for the node checks.
    before_boot: bool = False
    # Left out of the bundles of a cluster without IPv6.
    ipv6: bool = False
    # Taken only where its subject is asked for by name, and so never for a bundle.
    on_request: bool = False

    @overload
    def __get__(self, subject: None, owner: type) -> "Reading[T]": ...
    @overload
    def __get__(self, subject: "Subject", owner: type) -> T: ...
    def __get__(self, subject: "Subject | None", owner: type) -> Any:
        if subject and self not in subject.parsed:
            subject.parsed[self] = self.parse(self.stored(subject.node.stored))
        return subject.parsed[self] if subject else self

    def collect(self, target: "Target") -> dict[str, str]:
        found = target.read(self)
        return {self.name: found if isinstance(found, str) else json.dumps(found)}

    def stored(self, files: Mapping[str, str]) -> Any:
        return files.get(self.name, "")


@dataclass(frozen=True, eq=False)
class Folder(Reading[dict[str, str]]):
    """Its function gives several files. Once stored, each one's name starts with a slash."""

    parse: Callable[[Any], dict[str, str]] = dict

    def collect(self, target: "Target") -> dict[str, str]:
        return {f"{self.name}/{name.lstrip('/')}": text for name, text in target.read(self).items()}

    def stored(self, files: Mapping[str, str]) -> Any:
        return {f"/{name}": text for name, text in inside(files, f"{self.name}/").items()}


class Target:
    """A node while one snapshot of it is taken."""

    def __init__(
        self, name: str, access: Access, cluster: Cluster | None = None, seconds: float = 30
    ) -> None:
        self.name, self._cluster = name, cluster
        self._access, self._seconds = access, seconds
        # The node also runs other people's workloads, of which nothing may be read.
        self.is_canary = bool(getattr(access, "canary_namespace", ""))
        self._read: dict[object, Any] = {}
        self._locks: dict[object, threading.Lock] = defaultdict(threading.Lock)

    @property
    def cluster(self) -> Cluster:
        assert self._cluster, "this subject needs the node's cluster"
        return self._cluster

    @cached_property
    def own_pods(self) -> re.Pattern[str]:
        """Matches the `namespace/name` of each pod that is no user's workload."""
        return withheld.own_pods(None if self.is_canary else self._cluster)

    def takes(self, reading: Reading[Any]) -> bool:
        return not self.is_canary or reading.name in canary.TAKEN

    def run(self, script: str, *args: str, stdin: bytes = b"", check: bool = True) -> Result:
        return self._access.run(script, *args, timeout=self._seconds, stdin=stdin, check=check)

    def output(self, script: str, *args: str, kilobytes: int = 256) -> str:
        """The end of what a script prints. Raises ClusterError with its errors if it fails."""
        marker, limit = secrets.token_hex(8), kilobytes * 1024
        # A pipe hides the exit code, so it travels with the errors.
        bounded = f'{{ (\n{script}\n); echo "{marker}$?" >&2; }} | tail -c {limit}'
        done = self.run(bounded, *args, check=False)
        said, _, code = done.stderr.rpartition(marker)
        if code.strip() != "0":
            raise ClusterError(said.strip()[-1500:] or f"exit code {code.strip()}")
        # Half a line may be half a secret, which nothing would recognise.
        return done.stdout if len(done.stdout_bytes) < limit else done.stdout.partition("\n")[2]

    def files(self, script: str, *args: str, kilobytes: int = 256) -> dict[str, str]:
        """For a script that prints each file after a call of `heading NAME`."""
        marker = secrets.token_hex(8)
        script = f"heading() {{ printf '\\n{marker} %s\\n' \"$1\"; }}\n{script}"
        parts = self.output(script, *args, kilobytes=kilobytes).split(f"\n{marker} ")
        named = (part.partition("\n") for part in parts[1:])
        return {name: content for name, _, content in named if ".." not in name.split("/")}

    def read(self, reading: Reading[Any]) -> Any:
        """Before it is stored or parsed."""
        if not self.takes(reading):
            raise HostError(f"{reading.name} is not known to be safe to read on a canary node")
        how = canary.INSTEAD.get(reading.name, reading.how) if self.is_canary else reading.how
        if callable(how):
            return self.once(reading, lambda: how(self))
        return self.once(reading, lambda: self.output(how, kilobytes=reading.kilobytes))

    def once(self, key: object, read: Callable[[], Any]) -> Any:
        with self._locks[key]:
            if key not in self._read:
                self._read[key] = read()
            return self._read[key]


def once(read: Callable[[Target], T]) -> Callable[[Target], T]:
    """For what several readings build on. It is not stored, so it may hold secrets."""
    return lambda target: target.once(read, lambda: read(target))


class Subject:
    """One aspect of a node: its readings, and the properties that build on them.

    What was not collected is empty or None, and proves nothing.
    """

    # Those that are its attributes join by themselves.
    READINGS: ClassVar[tuple[Reading[Any], ...]] = ()
    # The other subjects that its properties use.
    NEEDS: ClassVar[tuple[type["Subject"], ...]] = ()
    # If not, it is taken only where it is asked for by name.
    IN_BUNDLES: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        cls.READINGS += tuple(each for each in vars(cls).values() if isinstance(each, Reading))

    def __init__(self, node: "Snapshot") -> None:
        self.node, self.parsed = node, dict[Reading[Any], Any]()

    @property
    def unread(self) -> str:
        """Why a part of it could not be collected; empty if all could."""
        own = (self.gap(each.name) for each in self.READINGS)
        return next(filter(None, (*own, *(self.node[each].unread for each in self.NEEDS))), "")

    def gap(self, name: str) -> str:
        return self.node.gaps.get(name, "")

    def has(self, name: str) -> bool:
        return name in self.node.stored

    def text(self, name: str) -> str:
        return self.node.stored.get(name, "")


def pairs(text: str, separator: str = "=") -> dict[str, str]:
    return dict(line.partition(separator)[::2] for line in text.splitlines())


def rows(text: str, columns: int) -> list[list[str]]:
    """The last column takes the rest of its line, and may be empty."""
    split = (line.split(None, columns - 1) for line in text.splitlines())
    return [[*row, ""][:columns] for row in split if len(row) >= columns - 1]


def as_dict(text: str) -> dict[str, Any]:
    return json.loads(text or "null") or {}


def as_list(text: str) -> list[Any]:
    return json.loads(text or "null") or []


def as_stored(kind: type[T]) -> Callable[[str], T]:
    """For a list, set or dictionary that a reading's function gives, whatever it holds."""
    adapter = TypeAdapter(kind)
    return lambda text: adapter.validate_python(json.loads(text or "null") or kind())


def inside(named: Mapping[str, str], folder: str) -> dict[str, str]:
    return {name[len(folder) :]: text for name, text in named.items() if name.startswith(folder)}
