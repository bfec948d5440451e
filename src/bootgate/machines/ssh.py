"""Machines reached with the user's own `ssh`, so that their configuration and jump hosts apply."""

import functools
import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from bootgate.config.profile.model import Role
from bootgate.core import process
from bootgate.core.converge import scaled
from bootgate.core.errors import HostError
from bootgate.core.families import TITLES, Family, pick
from bootgate.machines.base import Machine, MachineDown
from bootgate.machines.confinement import SET_PATH
from bootgate.machines.relay import Tunnel

_FAILED = 255
_CONNECT_SECONDS = 8
# A socket's path has room for 104 bytes at the least, and ssh first adds 17 to it.
_LONGEST_SOCKET = 86
_OPTIONS = (
    *("BatchMode=yes", "LogLevel=ERROR", "ConnectionAttempts=1", "RemoteCommand=none"),
    *("ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes"),
    *("NoHostAuthenticationForLocalhost=no", "ServerAliveInterval=5"),
)
_AS_ROOT = '[ "$(id -u)" = 0 ] && exec "$@"; exec sudo -n -- "$@"'
_CAUSES = {
    r"IDENTIFICATION HAS CHANGED|[Hh]ost key for .* has changed|REVOKED": (
        "the host key of {} has changed. If the machine was reinstalled, remove the old key with "
        "`ssh-keygen -R` and connect once yourself"
    ),
    "Host key verification failed": (
        "the host key of {} is not known. Connect once yourself, or set `StrictHostKeyChecking "
        "accept-new` for it in your ssh configuration"
    ),
    r"Permission denied \(|Too many authentication failures": (
        "{} refused the key. bootgate never prompts: check the user, and set `identityFile` or add "
        "the key to ssh-agent"
    ),
    r"Bad configuration option|Bad owner or permissions|Can't open user config|line \d+: ": (
        "the ssh configuration for {} cannot be used"
    ),
}


class Unreachable(HostError):
    """No ssh server answered."""


class Link:
    """One connection to one host, which every command shares, those of other processes too."""

    def __init__(self, shown: str, host: str, options: Sequence[str], folder: Path) -> None:
        """`options` are ssh's, and win over bootgate's own. `folder` is for the socket."""
        self.shown, self._host, self._options = shown, host, list(options)
        self.env = {**os.environ, "SSH_ASKPASS_REQUIRE": "never"}
        self._socket = _socket(folder, [host, *options])

    def argv(self, command: Sequence[str], *flags: str, shared: bool = True) -> list[str]:
        sharing = ["-oControlMaster=auto", "-oControlPersist=30", "-S", self._socket]
        return [
            *("ssh", *self._options, *self._host_key_options, *(f"-o{o}" for o in _OPTIONS)),
            f"-oConnectTimeout={max(1, round(scaled(_CONNECT_SECONDS)))}",
            f"-oServerAliveCountMax={max(1, round(scaled(6)))}",
            *(sharing if shared else ["-S", "none"]),
            *(flags or ["-T"]),
            *("--", self._host, *([shlex.join(command)] if command else [])),
        ]

    def run(
        self, command: Sequence[str], *, timeout: float = 60, stdin: bytes | Path = b""
    ) -> process.Result:
        """The command's own failure is left to the caller."""
        try:
            done = process.run(
                self.argv(command), timeout=scaled(timeout), stdin=stdin, env=self.env, check=False
            )
        except process.CommandTimeout:
            raise Unreachable(f"{self.shown} did not answer in {scaled(timeout):.0f} s") from None
        if done.code == _FAILED:
            # A shared connection does not pass on what its jump host said.
            if not _cause(done.stderr) and "timed out" not in done.stderr:
                self.require_way()
            else:
                raise self._failure(done.stderr)
        return done

    def require_way(self) -> None:
        """Connect afresh, and explain a failure."""
        argv, limit = self.argv(["true"], shared=False), scaled(_CONNECT_SECONDS + 4)
        try:
            done = process.run(argv, timeout=limit, env=self.env, check=False)
        except process.CommandTimeout:
            raise self._failure(f"no answer in {limit:.0f} s") from None
        if not done.ok:
            raise self._failure(done.stderr or done.stdout)

    def close(self) -> None:
        argv = ["ssh", "-F", os.devnull, "-S", self._socket, "-O", "exit", "--", self._host]
        if shutil.which("ssh"):
            process.run(argv, timeout=10, check=False)

    @functools.cached_property
    def _host_key_options(self) -> list[str]:
        """Only `accept-new` is left as the user has it: it too refuses a key that has changed."""
        if not shutil.which("ssh"):
            raise HostError("reaching your own hosts needs `ssh`; install openssh-client")
        asked = ["ssh", *self._options, "-G", "--", self._host]
        settings = process.run(asked, timeout=10, env=self.env, check=False).stdout.splitlines()
        accepts_new = "stricthostkeychecking accept-new" in settings
        return [] if accepts_new else ["-oStrictHostKeyChecking=yes"]

    def _failure(self, stderr: str) -> HostError:
        said = "".join(f"\n  ssh: {line}" for line in stderr.strip().splitlines()[-3:])
        if cause := _cause(stderr):
            return HostError(cause.format(self.shown) + said)
        return Unreachable(f"{self.shown} is unreachable over SSH{said}")


class SshMachine(Machine):
    stays_off = False
    # How long `run` waits, unless it is told otherwise.
    script_seconds = 600

    def __init__(
        self, link: Link, name: str, role: Role, addresses: Sequence[str], guard: str = ":"
    ) -> None:
        """`guard` is shell text that runs there before every command, and may exit."""
        self.link, self.name, self.role, self.env = link, name, role, link.env
        self._addresses, self._guard = addresses, guard
        # The boot that is being left. Until another has come, silence is no fault of the way there.
        self._leaving = ""

    def address_in(self, family: Family) -> str:
        if not (address := pick(self._addresses, family)):
            raise HostError(f"{self.name} was given no {TITLES[family]} address")
        return address

    def argv(self, command: Sequence[str], *, terminal: bool = False) -> list[str]:
        # A connection to a machine that is about to go would hang, and all that shares it.
        flags = ["-t"] if terminal else []
        return self.link.argv(as_root(command, self._guard), *flags, shared=not self._leaving)

    def run(
        self, script: str, *args: str, stdin: bytes | Path = b"", timeout: float | None = None
    ) -> process.Result:
        """Run `script` as root, with no need of the probe. Its failure is left to the caller."""
        command = as_root(sh(script, *args), self._guard)
        return self.link.run(command, stdin=stdin, timeout=timeout or self.script_seconds)

    def require_up(self) -> None:
        if self._leaving:
            raise MachineDown(f"{self.name} is not back from its reboot")
        done = self.link.run(as_root(["true"], self._guard), timeout=40)
        if not done.ok:
            raise HostError(f"{self.link.shown} takes no commands: {done.stderr.strip()}")

    def connect(self, port: int, probe: Path) -> int | Tunnel:
        # sshd allows a connection ten commands at a time, but any number of forwarded ports.
        argv = self.link.argv([], "-W", f"127.0.0.1:{port}")
        if process.run(argv, timeout=scaled(60), env=self.env, check=False).ok:
            return Tunnel(argv, self.env)
        return super().connect(port, probe)

    def boot(self) -> str:
        boot = super().boot()
        if boot != self._leaving:
            self._leaving = ""
        return boot

    def power_off(self, *, clean: bool) -> None:
        # Unlike sysrq, this stays inside a host that is itself a container.
        restart = ["systemctl", "reboot"] if clean else ["reboot", "--force", "--no-sync"]
        later = ["systemd-run", "--quiet", "--on-active=1", "--timer-property=AccuracySec=100ms"]
        boot = self.boot()
        done = self.link.run(as_root([*later, *restart], self._guard))
        if not done.ok:
            raise HostError(f"cannot reboot {self.link.shown}: {done.stderr.strip()}")
        self._leaving = boot
        self.link.close()

    def power_on(self) -> None:
        """It comes back by itself."""


def sh(script: str, *args: str) -> list[str]:
    """A command that runs `script`, which sees `args` as "$1", "$2"."""
    return ["sh", "-c", script, "sh", *args]


def as_root(command: Sequence[str], guard: str = ":") -> list[str]:
    return sh(_AS_ROOT, *sh(f'{SET_PATH}; {guard}; exec "$@"', *command))


def _cause(stderr: str) -> str:
    return next((cause for sign, cause in _CAUSES.items() if re.search(sign, stderr)), "")


def _socket(folder: Path, key: Sequence[str]) -> str:
    name = hashlib.sha256(repr([str(folder), *key]).encode()).hexdigest()[:10]
    path = folder / name
    if len(os.fsencode(path)) > _LONGEST_SOCKET:
        short = Path(f"/tmp/bootgate-{os.getuid()}")
        short.mkdir(mode=0o700, exist_ok=True)
        if (seen := short.lstat()).st_uid != os.getuid() or seen.st_mode & 0o077:
            raise HostError(f"{short} is not private; remove it, or use a shorter BOOTGATE_CACHE")
        path = short / name
    return str(path).replace("%", "%%")
