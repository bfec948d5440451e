"""The private engine's processes: start them, find them again, end them."""

import contextlib
import hashlib
import json
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path

from bootgate.core import process
from bootgate.core.errors import HostError
from bootgate.machines.engine import cgroups
from bootgate.machines.engine.client import allowed

NAMESPACES = ["--net", "--mount", "--pid", "--ipc", "--uts", "--propagation", "slave"]
_INIT = Path(__file__).with_name("init.sh")
_START_TIMEOUT = 90
_STOP_TIMEOUT = 20


class Daemon:
    """The caller holds the lock on `state`."""

    def __init__(self, state: Path) -> None:
        self._state = state
        self._stat = state / "init.stat"
        self._record = state / "started.json"
        self._log = state / "engine.log"

    def pid(self) -> int | None:
        """The host's number for the engine's PID 1, if it is alive."""
        try:
            if json.loads(self._record.read_bytes())["boot"] != _boot_id():
                return None
            pid, _, born = _parse_stat(self._stat)
            _, status, born_now = _parse_stat(Path(f"/proc/{pid}/stat"))
        except (OSError, ValueError, IndexError):
            return None
        return pid if born == born_now and status not in "ZX" else None

    def ends_within(self, seconds: float) -> bool:
        return _until(lambda: self.pid() is None, seconds)

    def was_started(self) -> bool:
        """True from `start` until `stop`, even if the engine has died in between."""
        return self._record.exists()

    def start(self, programs: Path, *command: str) -> None:
        """`command` runs in place of the usual dockerd, with its cgroup's name in $CGROUP."""
        self.stop()
        cgroup = "bootgate-" + hashlib.sha256(bytes(self._state)).hexdigest()[:12]
        self._record.write_text(json.dumps({"boot": _boot_id(), "cgroups": cgroups.places(cgroup)}))
        self._log.unlink(missing_ok=True)
        init = [str(programs / "usr/bin/busybox"), "sh", str(_INIT), str(programs)]
        # setsid's child is the namespace's PID 1, and outlives this process. `run` returns when
        # it closes its output, which it does after writing init.stat.
        argv = ["unshare", *NAMESPACES, "setsid", "--fork", *init, str(self._state), cgroup]
        argv += command
        process.run(argv, timeout=allowed(30), env={"PATH": os.environ.get("PATH", os.defpath)})

    def await_socket(self) -> int:
        """The engine's PID, once dockerd has its socket."""

        def settled() -> bool:
            pid = self.pid()
            with contextlib.suppress(OSError):  # /proc refuses while a process is ending
                return pid is None or socket(pid).exists()
            return False

        if not _until(settled, allowed(_START_TIMEOUT)) or not (pid := self.pid()):
            raise HostError(f"the private engine did not start. {self.log_tail()}")
        return pid

    def log_tail(self) -> str:
        with contextlib.suppress(OSError):
            lines = self._log.read_text(errors="replace").splitlines()[-8:]
            return "\n  ".join([f"The end of {self._log}:", *lines])
        return "It left no log."

    def stop(self) -> None:
        """When PID 1 ends, the kernel ends every other process and drops the mounts."""
        with contextlib.suppress(FileNotFoundError, ValueError):
            cgroups.thaw(json.loads(self._record.read_bytes())["cgroups"])
        for how in (signal.SIGTERM, signal.SIGKILL):
            if pid := self.pid():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, how)
                self.ends_within(_STOP_TIMEOUT)
        if pid := self.pid():
            raise HostError(f"the private engine (process {pid}) does not end")
        with contextlib.suppress(FileNotFoundError, ValueError):
            places = json.loads(self._record.read_bytes())["cgroups"]
            if not _until(lambda: not cgroups.remove(places), 5):
                raise HostError(f"cannot remove the cgroups {', '.join(cgroups.remove(places))}")
        self._stat.unlink(missing_ok=True)
        self._record.unlink(missing_ok=True)


def socket(pid: int) -> Path:
    # Short wherever the cache is (a socket's path has 107 bytes), and gone with the engine.
    return Path(f"/proc/{pid}/root/run/bootgate.sock")


def network(pid: int) -> Path:
    # Not /proc/PID/ns/net, which would be the host's network once the number is reused.
    return Path(f"/proc/{pid}/root/run/bootgate.net")


def _parse_stat(path: Path) -> tuple[int, str, str]:
    """PID, state and start time; the last tells a process from a later one with its number."""
    text = path.read_text()
    fields = text.rpartition(")")[2].split()
    return int(text.split()[0]), fields[0], fields[19]


def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def _until(done: Callable[[], bool], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while not done():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.03)
    return True
