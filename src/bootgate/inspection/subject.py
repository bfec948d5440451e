"""What a subject is made of, and the one way in which it reaches a node."""

import json
import re
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from bootgate.cluster.model import Cluster
from bootgate.core.errors import ClusterError
from bootgate.core.process import Result
from bootgate.inspection import ownership

if TYPE_CHECKING:
    from bootgate.inspection.snapshot import Snapshot


class Access(Protocol):
    """Runs sh as root on one node. Whatever can do that can take a snapshot."""

    def run(self, script: str, *args: str, timeout: float, stdin: bytes, check: bool) -> Result: ...


@dataclass(frozen=True, eq=False)
class Reading:
    """One thing to collect. It is published, so it gives nothing that may be secret."""

    # Of the file, or the folder, that holds it in a snapshot.
    name: str
    # A script, or a function that gives text or what is to be stored as JSON.
    how: str | Callable[["Target"], Any]
    kilobytes: int = 256
    # It gives a folder: a script prints each file after a line of "$1" and its name.
    many: bool = False
    # Left out of the looks that are taken while a run waits.
    costly: bool = False
    # It also works on an image whose init has not started, and is taken for the node checks.
    before_boot: bool = False
    # Left out of the bundles of a cluster without IPv6.
    ipv6: bool = False
    # Taken only where its subject is asked for by name, and so never for a bundle.
    on_request: bool = False


class Target:
    """A node while one snapshot of it is taken."""

    def __init__(
        self, name: str, access: Access, cluster: Cluster | None = None, seconds: float = 30
    ) -> None:
        self.name, self._cluster = name, cluster
        self._access, self._seconds = access, seconds
        self._read: dict[Reading, Any] = {}
        self._locks: dict[Reading, threading.Lock] = defaultdict(threading.Lock)

    @property
    def cluster(self) -> Cluster:
        assert self._cluster, "this subject needs the node's cluster"
        return self._cluster

    @cached_property
    def own_pods(self) -> re.Pattern[str]:
        """Matches the `namespace/name` of each pod that is no user's workload."""
        return ownership.own(self._cluster)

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
        """For a script that prints each file after a line of "$1" and its name."""
        marker = secrets.token_hex(8)
        parts = self.output(script, marker, *args, kilobytes=kilobytes).split(f"\n{marker} ")
        named = (part.partition("\n") for part in parts[1:])
        return {name: content for name, _, content in named if ".." not in name.split("/")}

    def read(self, reading: Reading) -> Any:
        """It is made once, however many others build on it."""
        with self._locks[reading]:
            if reading not in self._read:
                how, script = reading.how, self.files if reading.many else self.output
                found = how(self) if callable(how) else script(how, kilobytes=reading.kilobytes)
                self._read[reading] = found
            return self._read[reading]


class Subject:
    """One aspect of a node: `READINGS` says what to collect, and the properties parse it.

    What was not collected is empty or None, and proves nothing.
    """

    READINGS: ClassVar[tuple[Reading, ...]] = ()
    # The other subjects that its properties use.
    NEEDS: ClassVar[tuple[type["Subject"], ...]] = ()
    # If not, it is taken only where it is asked for by name.
    IN_BUNDLES: ClassVar[bool] = True

    def __init__(self, node: "Snapshot") -> None:
        self.node = node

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

    def json(self, name: str) -> Any:
        return json.loads(self.text(name) or "null")

    def rows(self, name: str, columns: int) -> list[list[str]]:
        """The last column takes the rest of its line, and may be empty."""
        split = (line.split(None, columns - 1) for line in self.text(name).splitlines())
        return [[*row, ""][:columns] for row in split if len(row) >= columns - 1]

    def under(self, folder: str) -> dict[str, str]:
        """The files of a reading that gives many. Each name starts with a slash."""
        stored = self.node.stored.items()
        return {name[len(folder) :]: text for name, text in stored if name.startswith(f"{folder}/")}


def pairs(text: str, separator: str = "=") -> dict[str, str]:
    return dict(line.partition(separator)[::2] for line in text.splitlines())
