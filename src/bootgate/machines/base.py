"""One machine: how to run a command on it, and its power switch."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from bootgate.config.profile.model import Role
from bootgate.core import process
from bootgate.core.converge import scaled
from bootgate.core.errors import ClusterError, HostError
from bootgate.core.families import Family
from bootgate.machines.relay import Tunnel

PROBE_PATH = "/opt/bootgate/probe"
# A pattern for what systemd writes on the console when its boot is over.
MULTI_USER_REACHED = r"Reached target .*Multi-User System"
# A container has its host's boot id, so the moment at which its init started is added.
BOOT = 'echo "boot $(cat /proc/sys/kernel/random/boot_id) $(cut -d " " -f 22 /proc/1/stat)"'


class MachineDown(ClusterError):
    """The way to the machine works, and the machine is off or not yet up."""


class Machine(ABC):
    name: str
    role: Role
    # The whole environment for the programs that `argv` names; None for this process's own.
    env: Mapping[str, str] | None = None
    # False where nobody can press the button, so that `power_off` has to be a restart.
    stays_off = True
    # On a node of somebody's own cluster, the one namespace whose pods bootgate may look at.
    canary_namespace = ""
    disposable = True
    # Whether its tasks are among this host's.
    shares_kernel = False

    @abstractmethod
    def address_in(self, family: Family) -> str:
        """Where the other machines reach this one. This host may have no route to it."""

    @property
    def address(self) -> str:
        return self.address_in("ipv4")

    @property
    def ipv6_address(self) -> str:
        return self.address_in("ipv6")

    @abstractmethod
    def argv(self, command: Sequence[str], *, terminal: bool = False) -> list[str]:
        """What to run here so that `command` runs there, as root, with our standard input."""

    @abstractmethod
    def require_up(self) -> None:
        """Explain a lost connection: HostError if the way there is broken, or MachineDown."""

    def require_disposable(self, action: str) -> None:
        """The last guard against a test that is marked as harmless, and is not."""
        if not self.disposable:
            raise HostError(f"bootgate does not {action} on {self.name}, which is not disposable")

    def require_way(self) -> None:
        """HostError if the way there is broken. The machine itself may be down."""
        with contextlib.suppress(MachineDown):
            self.require_up()

    def connect(self, port: int, probe: Path) -> int | Tunnel:
        """A loopback port here that leads to `port` there, or else a tunnel."""
        return Tunnel(self.argv([PROBE_PATH, "pipe", f"127.0.0.1:{port}"]), self.env)

    def boot(self) -> str:
        """Differs from one boot to the next."""
        argv = self.argv(["sh", "-c", BOOT])
        try:
            done = process.run(argv, timeout=scaled(20), env=self.env, check=False)
        except process.CommandTimeout:
            self.require_up()
            raise MachineDown(f"{self.name} does not answer") from None
        if not done.ok:
            self.require_up()
            raise MachineDown(f"{self.name} takes no commands: {done.stderr.strip()}")
        return done.stdout.splitlines()[-1]

    def power_off(self, *, clean: bool) -> None:
        """Shut down in order, or else stop dead as in a power cut."""
        raise HostError(f"{self.name} cannot be switched off")

    def power_on(self) -> None:
        """Start with the same disk and address. One that runs is left alone.

        It waits only while a command would harm the boot, so the machine may not be up yet.
        """
        raise HostError(f"{self.name} cannot be switched on")
