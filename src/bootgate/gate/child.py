"""`bootgate run` as a child process, so that each image gets a harness with no past."""

import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bootgate.core import lifeline
from bootgate.core.errors import HostError, UsageError
from bootgate.report import files, folder
from bootgate.report.model import EXIT_CODES, Report

_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(arguments: Sequence[str], out: Path, command: str = "run") -> Report:
    return _report(call(_prepared(command, arguments, out)), command, out)


@contextmanager
def beside(arguments: Sequence[str], out: Path) -> Iterator[Callable[[], Report]]:
    """A run that shows only its refusal. It is stopped if nobody has waited for it."""
    with lifeline.offered() as (line, env), tempfile.TemporaryFile("w+", errors="replace") as said:
        process = subprocess.Popen(
            _prepared("run", arguments, out),
            stdin=subprocess.DEVNULL,
            stdout=said,
            stderr=said,
            start_new_session=True,
            pass_fds=[line],
            env=env,
        )

        def wait() -> Report:
            if (code := process.wait()) == UsageError.exit_code:
                said.seek(0)
                sys.stderr.write(said.read())
            return _report(code, "run", out)

        try:
            yield wait
        finally:
            process.terminate()
            process.wait()


def _prepared(command: str, arguments: Sequence[str], out: Path) -> list[str]:
    with folder.claimed(out, folder.RUN_FILES):
        return [sys.executable, "-m", "bootgate", command, "--out", str(out), *arguments]


def _report(code: int, command: str, out: Path) -> Report:
    if code == UsageError.exit_code:
        raise UsageError(f"`bootgate {command}` refused its input; its message is above")
    if not (out / "report.json").exists():
        raise HostError(f"`bootgate {command}` exited {code} and left no report in {out}")
    report = files.read(out)
    if code != EXIT_CODES[report.verdict]:
        raise HostError(f"`bootgate {command}` exited {code} after a verdict of {report.verdict}")
    return report


def call(argv: Sequence[str]) -> int:
    """Unlike process.run, show the child's progress, and let it clean up when we are stopped."""
    received: list[int] = []
    children: list[subprocess.Popen[bytes]] = []

    def pass_on(number: int, _frame: object) -> None:
        received.append(number)
        for child in children:
            child.send_signal(number)

    heeded = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, pass_on) for number in heeded}
    try:
        with lifeline.offered() as (line, env):
            # Its own session, or Ctrl-C would reach it twice and cut its clean-up short.
            children.append(
                subprocess.Popen(
                    argv, stdin=subprocess.DEVNULL, start_new_session=True, pass_fds=[line], env=env
                )
            )
            if received:
                children[0].send_signal(received[0])
            code = children[0].wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
    return code
