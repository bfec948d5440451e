"""Run a program on this host: always with a deadline, and never leaving children behind."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bootgate.core.errors import HostError

_SHOWN_OUTPUT = 3000
# Bounded, since a process that left the group may keep the pipes open.
_READER_SECONDS = 2
_running: set[subprocess.Popen[bytes]] = set()
# Reentrant, because a signal handler takes it.
_running_lock = threading.RLock()


@dataclass(frozen=True)
class Result:
    command: str
    code: int
    stdout_bytes: bytes
    stderr_bytes: bytes

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")

    def describe(self) -> str:
        """The command in a form that can be pasted, and the end of its output."""
        output = (self.stdout + self.stderr).strip()[-_SHOWN_OUTPUT:]
        return f"`{self.command}` exited {self.code}" + (f":\n{output}" if output else "")


class CommandTimeout(HostError):
    """A program was still running at its deadline, and was killed."""


def run(
    argv: Sequence[str | Path],
    *,
    timeout: float,
    check: bool = True,
    stdin: bytes | Path = b"",
    stdout: Path | None = None,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    watch: Callable[[], None] | None = None,
) -> Result:
    """Run `argv`. `env` is the whole environment; `watch` is called often and may raise to stop.

    Files go through pipes, since a confined program, such as Docker from snap, may not use even an
    open file from a folder that it cannot read.
    """
    words = [str(word) for word in argv]
    command = shlex.join(words)
    with contextlib.ExitStack() as stack:
        source = _cat(stack, stdin, "rb") if isinstance(stdin, Path) else None
        sink = _cat(stack, stdout, "wb") if stdout else None
        try:
            child = subprocess.Popen(
                words,
                stdin=source.stdout if source else subprocess.PIPE,
                stdout=sink.stdin if sink else subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=env,
                cwd=cwd,
                # Its own group, so that Ctrl-C reaches bootgate alone and one kill ends it all.
                start_new_session=True,
            )
        except OSError as error:
            raise HostError(f"cannot run `{command}`: {error}") from error
        stack.enter_context(child)
        with _running_lock:
            _running.add(child)
        stack.callback(_finish, child)
        feed = stdin if isinstance(stdin, bytes) else None
        output = _communicate(child, feed, timeout, watch)
        if output is None:
            raise CommandTimeout(f"`{command}` did not finish within {timeout:.0f} s")
        if sink and (said := sink.communicate()[1]):
            raise HostError(f"cannot write {stdout}: {said.decode(errors='replace').strip()}")
    result = Result(command, child.returncode, output[0] or b"", output[1])
    if check and not result.ok:
        raise HostError(result.describe())
    return result


def kill_running() -> None:
    """End every program that `run` is waiting for, in any thread."""
    with _running_lock:
        for child in list(_running):
            _kill_group(child)


def _cat(stack: contextlib.ExitStack, path: Path, mode: str) -> subprocess.Popen[bytes]:
    """A process that copies between a file and a pipe."""
    with path.open(mode) as file:
        cat = subprocess.Popen(
            [shutil.which("cat") or "/bin/cat"],
            stdin=file if mode == "rb" else subprocess.PIPE,
            stdout=subprocess.PIPE if mode == "rb" else file,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    stack.enter_context(cat)
    stack.callback(_kill_group, cat)
    return cat


def _communicate(
    child: subprocess.Popen[bytes],
    feed: bytes | None,
    timeout: float,
    watch: Callable[[], None] | None,
) -> tuple[bytes, bytes] | None:
    # `communicate` cannot resume a half-written input after a timeout, so it gets a thread.
    output: list[tuple[bytes, bytes]] = []

    def collect() -> None:
        with contextlib.suppress(OSError, ValueError):
            output.append(child.communicate(feed))

    reader = threading.Thread(target=collect, daemon=True)
    reader.start()
    deadline = time.monotonic() + timeout
    try:
        while reader.is_alive() and (left := deadline - time.monotonic()) > 0:
            reader.join(min(left, 0.5))
            if watch and reader.is_alive():
                watch()
        return output[0] if output else None
    finally:
        # A reader that outlived its pipes would read from the next ones that get their numbers.
        _kill_group(child)
        reader.join(_READER_SECONDS)


def _finish(child: subprocess.Popen[bytes]) -> None:
    with _running_lock:
        _running.discard(child)
    _kill_group(child)


def _kill_group(child: subprocess.Popen[bytes]) -> None:
    if child.returncode is None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
