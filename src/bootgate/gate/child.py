"""`bootgate run` as a child process, so that each image gets a harness with no past."""

import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from bootgate.core import lifeline
from bootgate.core.errors import HostError, UsageError
from bootgate.report import files, folder
from bootgate.report.model import EXIT_CODES, Report

_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(arguments: Sequence[str], out: Path) -> Report:
    with folder.claimed(out, folder.RUN_FILES):
        pass
    code = call([sys.executable, "-m", "bootgate", "run", "--out", str(out), *arguments])
    if code == UsageError.exit_code:
        raise UsageError("`bootgate run` refused its input; its message is above")
    if not (out / "report.json").exists():
        raise HostError(f"`bootgate run` exited {code} and left no report in {out}")
    report = files.read(out)
    if code != EXIT_CODES[report.verdict]:
        raise HostError(f"`bootgate run` exited {code} after a verdict of {report.verdict}")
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
