"""A machine's first boot: wait until it lets us in, or say whose fault it is that it does not."""

import re
import time

from bootgate.core import events
from bootgate.core.converge import Condition, Impossible, NotConverged, Seen, converge, scaled
from bootgate.core.errors import HostError
from bootgate.machines.base import MachineDown
from bootgate.machines.qemu import console
from bootgate.machines.qemu.console import CannotEnter, DoesNotBoot
from bootgate.machines.qemu.machine import VirtualMachine
from bootgate.machines.ssh import Unreachable, as_root

# systemd waits 90 s for a missing device, and 120 s for a link, before it goes on.
_BOOT_SECONDS = 240
# cloud-init holds back both sshd and the login prompt until the key is in place.
_LOGIN_SECONDS = 20
# sshd shuts out a client that fails more often.
_AFTER_REFUSAL_SECONDS = 6
# While nothing answers, QEMU tries again ever more seldom, so a fresh connection is quicker.
_KNOCK_SECONDS = 10
_UNITS_SECONDS = 150
# Only a running kernel turns a connection away.
_TURNED_AWAY = re.compile(r"Connection (reset|closed)")
_JOBS = "systemctl list-jobs --no-legend --plain"


def enter(machine: VirtualMachine) -> None:
    """Return when it takes commands as root, and has finished starting."""
    _Login(machine).await_open()
    _await_units(machine)


class _Login:
    def __init__(self, machine: VirtualMachine) -> None:
        self._machine = machine
        self._link = machine.new_link(machine.name, f"-oConnectTimeout={_KNOCK_SECONDS}")
        self._up_since: float | None = None
        self._next_knock = 0.0
        self._why = "nothing answers on its first network link"
        self._output, self._output_at = "", time.monotonic()

    def await_open(self) -> None:
        name = self._machine.name
        try:
            converge(Condition(f"{name} lets bootgate in", self._look), timeout=_BOOT_SECONDS)
        except NotConverged:
            raise self._failure() from None
        finally:
            self._link.close()

    def _look(self) -> Seen:
        if self._dead_end():
            raise Impossible
        if console.is_up(self._output):
            self._is_up()
        if time.monotonic() >= self._next_knock and self._knock():
            return Seen(True, "it does")
        if self._up_since and time.monotonic() > self._up_since + scaled(_LOGIN_SECONDS):
            raise Impossible
        return Seen(False, self._output.strip().rpartition("\n")[2])

    def _is_up(self) -> None:
        self._up_since = self._up_since or time.monotonic()

    def _knock(self) -> bool:
        # Until cloud-init has run, the host key may be one that it will replace.
        self._machine.forget_host_key()
        try:
            done = self._link.run(as_root(["true"]))
        except Unreachable as error:
            self._next_knock = time.monotonic() + 1
            if _TURNED_AWAY.search(str(error)):
                self._why = "its network is up, and no SSH server listens on port 22"
            return False
        except HostError as error:
            self._why = self._refusal(str(error))
        else:
            if done.ok:
                return True
            self._why = (
                f"the login works, and gives no root: {(done.stderr or done.stdout).strip()}"
            )
        self._is_up()
        self._next_knock = time.monotonic() + _AFTER_REFUSAL_SECONDS
        return False

    def _refusal(self, said: str) -> str:
        if "refused the key" not in said:
            return said
        if user := self._machine.settings.user:
            return f"sshd refuses {self._machine.settings.identity_file} for the user {user}"
        return (
            "sshd refuses bootgate's key, so neither cloud-init nor Ignition has taken it. Install "
            "one, or set `user` and `identityFile` under the profile's `vm`"
        )

    def _dead_end(self) -> str | None:
        if (output := self._machine.console.this_boot()) != self._output:
            self._output, self._output_at = output, time.monotonic()
        if reason := console.dead_end(output):
            return reason
        try:
            self._machine.require_power()
        except MachineDown:
            return f"it switches itself off{console.quoted(output)}"
        return None

    def _failure(self) -> console.Unentered:
        reason, limit = self._dead_end(), scaled(_BOOT_SECONDS)
        output, last = self._output, console.quoted(self._output)
        if not reason and (self._up_since or "is up" in self._why):
            return CannotEnter(f"the disk boots, but cannot be entered: {self._why}", output)
        if not reason and time.monotonic() - self._output_at < limit / 4:
            slow = f"the disk was still booting after {limit:.0f} s; try --timeout-scale{last}"
            return CannotEnter(slow, output)
        reason = reason or f"after {limit:.0f} s its console is silent, and {self._why}{last}"
        return DoesNotBoot(f"the disk does not boot: {reason}", output)


def _await_units(machine: VirtualMachine) -> None:
    """A unit that waits for the outside world may never start, and the node may do without it."""

    def look() -> Seen:
        try:
            done = machine.run(_JOBS, timeout=60)
        except Unreachable as error:
            # A unit of the first boot may restart the network, or the whole machine.
            machine.require_power()
            raise MachineDown(str(error)) from None
        if not done.ok:
            raise MachineDown(done.stderr.strip())
        units = re.findall(r"(?m)^\s*\d+ +(\S+) +start +running", done.stdout)
        return Seen(not re.search(r"(?m)^\s*\d", done.stdout), ", ".join(units))

    try:
        converge(Condition(f"{machine.name} has started its units", look), timeout=_UNITS_SECONDS)
    except NotConverged as error:
        events.record("warning", str(error))
