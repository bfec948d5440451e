"""The one way to start another bootgate: a gate's run, a run's job, a trial or a matrix's cell.

Each gets a process with no past, cleans up when it is stopped, and stops when its parent dies.
"""

import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from bootgate.config import project
from bootgate.core import lifeline
from bootgate.core.errors import HostError, UsageError
from bootgate.report import files, folder
from bootgate.report.model import EXIT_CODES, Report

PROGRAM = (sys.executable, "-m", "bootgate")
_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
Hear = Callable[[str], object]


def run(arguments: Sequence[str], out: Path, command: str = "run") -> Report:
    """Show its progress, and give the report that it leaves in `out`."""
    return _report(call(_prepared(command, arguments, out)), command, out)


@contextmanager
def beside(
    arguments: Sequence[str], out: Path, command: str = "run"
) -> Iterator[Callable[[], Report]]:
    """A run that shows only its refusal. It is stopped if nobody has waited for it."""
    said: list[str] = []
    with started(_prepared(command, arguments, out), said.append) as child:

        def wait() -> Report:
            if (code := child.wait()) == UsageError.exit_code:
                sys.stderr.writelines(said)
            return _report(code, command, out)

        yield wait


def call(words: Sequence[str], hear: Hear | None = None) -> int:
    """Gives its exit code. A signal to this process goes to it first, and takes effect after it."""
    received: list[int] = []
    children: list[Child] = []

    def pass_on(number: int, _frame: object) -> None:
        received.append(number)
        for child in children:
            child.process.send_signal(number)

    heeded = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, pass_on) for number in heeded}
    try:
        with started(words, hear) as child:
            children.append(child)
            if received:
                child.process.send_signal(received[0])
            code = child.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
    return code


def logged(words: Sequence[str], log: Path, hear: Hear = lambda line: None) -> int:
    """As `call`, with all that it says in a file."""
    with log.open("w", buffering=1, encoding="utf-8") as file:
        return call(words, lambda line: (file.write(line), hear(line)))


class Child:
    def __init__(self, process: "subprocess.Popen[str]", hear: Hear | None) -> None:
        self.process = process
        self._reader = threading.Thread(target=_relay, args=[process.stdout, hear], daemon=True)
        self._reader.start()

    def wait(self) -> int:
        """Until it has ended, and all that it said has been heard."""
        code = self.process.wait()
        self._reader.join()
        return code


@contextmanager
def started(words: Sequence[str], hear: Hear | None = None, given: str = "") -> Iterator[Child]:
    """`hear` gets each line that it would have shown, and `given` is its input."""
    with lifeline.offered() as (line, env), tempfile.TemporaryFile("w+") as source:
        source.write(given)
        source.seek(0)
        process = subprocess.Popen(
            [*PROGRAM, *words],
            stdin=source,
            stdout=subprocess.PIPE if hear else None,
            stderr=subprocess.STDOUT if hear else None,
            errors="replace",
            pass_fds=[line],
            env=env | project.IGNORED,
            # Or Ctrl-C would reach it twice, and cut its clean-up short.
            start_new_session=True,
        )
        child = Child(process, hear)
        try:
            yield child
        finally:
            process.terminate()
            child.wait()


def _relay(output: IO[str] | None, hear: Hear | None) -> None:
    if output and hear:
        with output:
            for line in output:
                hear(line)


def _prepared(command: str, arguments: Sequence[str], out: Path) -> list[str]:
    with folder.claimed(out, folder.RUN_FILES):
        return [command, "--out", str(out), *arguments]


def _report(code: int, command: str, out: Path) -> Report:
    if code == UsageError.exit_code:
        raise UsageError(f"`bootgate {command}` refused its input; its message is above")
    if not (out / "report.json").exists():
        raise HostError(f"`bootgate {command}` exited {code} and left no report in {out}")
    report = files.read(out)
    if code != EXIT_CODES[report.verdict]:
        raise HostError(f"`bootgate {command}` exited {code} after a verdict of {report.verdict}")
    return report
