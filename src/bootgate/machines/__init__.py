"""Hosts to make nodes of: how to reach them and power them. Nothing here knows Kubernetes."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from bootgate.errors import ClusterError
from bootgate.machines.relay import Tunnel

Role = Literal["control-plane", "worker"]
PROBE_PATH = "/opt/bootgate/probe"


class MachineDown(ClusterError):
    """The way to the machine works, and the machine is off or not yet up."""


class Machine(ABC):
    name: str
    role: Role
    # The whole environment for the programs that `argv` names; None for this process's own.
    env: Mapping[str, str] | None = None

    @property
    @abstractmethod
    def address(self) -> str:
        """Where the other machines reach this one. This host may have no route to it."""

    @abstractmethod
    def argv(self, command: Sequence[str], *, terminal: bool = False) -> list[str]:
        """What to run here so that `command` runs there, as root, with our standard input."""

    @abstractmethod
    def require_up(self) -> None:
        """Explain a lost connection: HostError if the way there is broken, or MachineDown."""

    def require_way(self) -> None:
        """HostError if the way there is broken. The machine itself may be down."""
        with contextlib.suppress(MachineDown):
            self.require_up()

    def connect(self, port: int, probe: Path) -> int | Tunnel:
        """A loopback port here that leads to `port` there, or else a tunnel."""
        return Tunnel(self.argv([PROBE_PATH, "pipe", f"127.0.0.1:{port}"]), self.env)
