"""A program that outlives bootgate, and that any later process finds again by its folder."""

import contextlib
import fcntl
import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from bootgate.core import interrupts
from bootgate.core.converge import Condition, NotConverged, Seen, checkpoint, converge
from bootgate.core.errors import HostError

_LOCK = "daemon.lock"
# Linux may schedule each session as a whole, and `nice bootgate` would then not reach this one.
_WRAPPER = """
{ nice >/proc/self/autogroup; } 2>/dev/null
"$@" & echo $! >daemon.pid; wait $!; echo $? >daemon.code
"""


class Daemon:
    """It inherits a lock, which the kernel takes back however it ends."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def start(self, argv: Sequence[str], env: Mapping[str, str]) -> None:
        """It works in the folder, so that its options need hold no path of the user's."""
        for name in ("daemon.pid", "daemon.code"):
            (self._folder / name).unlink(missing_ok=True)
        with (
            (self._folder / _LOCK).open("a") as lock,
            (self._folder / "daemon.log").open("w") as log,
        ):
            fcntl.flock(lock, fcntl.LOCK_EX)
            # Either an interrupted run's clean-up sees the lock, or this thread sees the interrupt.
            checkpoint()
            child = subprocess.Popen(
                ["sh", "-c", _WRAPPER, "sh", *argv],
                cwd=self._folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
        threading.Thread(target=child.wait, daemon=True).start()

    def runs(self) -> bool:
        try:
            with (self._folder / _LOCK).open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def ended_by_itself(self) -> bool:
        """QEMU also exits 0 when it is told to end, but then it says so."""
        return self._read("daemon.code") == "0" and "on signal" not in self._read("daemon.log")

    def last_words(self) -> str:
        code = self._read("daemon.code")
        fate = "it was killed" if code in ("", "137") else f"exit code {code}"
        return "; ".join(filter(None, (fate, self._read("daemon.log")[-500:])))

    def kill(self) -> None:
        def look() -> Seen:
            if not self.runs():
                return Seen(True, "it has")
            with contextlib.suppress(OSError, ValueError):
                pid = int(self._read("daemon.pid"))
                # In another PID namespace, the number is somebody else's.
                if Path(f"/proc/{pid}/cwd").samefile(self._folder):
                    os.kill(pid, signal.SIGKILL)
            return Seen(False, "it still runs")

        try:
            with interrupts.shielded():
                converge(Condition(f"the QEMU in {self._folder} has ended", look), timeout=30)
        except NotConverged as error:
            raise HostError(str(error)) from None

    def _read(self, name: str) -> str:
        try:
            return (self._folder / name).read_text(errors="replace").strip()
        except FileNotFoundError:
            return ""


def kill_all(folder: Path) -> None:
    """Every one under `folder`."""
    for lock in sorted(folder.glob(f"*/*/{_LOCK}")):
        Daemon(lock.parent).kill()
