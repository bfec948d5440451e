"""A run's other clusters. Each is a child run, which is told its tests and leaves a report."""

import functools
import re
import signal
from collections.abc import Callable, Sequence
from concurrent import futures
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from bootgate.core import scope
from bootgate.core.errors import BootgateError
from bootgate.report import files
from bootgate.report.model import Report
from bootgate.runner import child


class Assignment(BaseModel):
    """What a child reads from its input."""

    tests: list[str]
    records_behaviour: bool
    # Where the jobs take turns.
    locks: Path


@dataclass
class Job:
    number: int
    assignment: Assignment
    # None if it never began, or was stopped before it had anything to say.
    report: Report | None = None
    # It was told to stop, so that it did not finish is no fault.
    cut_short: bool = False
    running: child.Child | None = None

    @property
    def folder(self) -> str:
        return f"job-{self.number}"


class Jobs:
    """`ended` is called in another thread, with the report of each job that ends by itself."""

    def __init__(
        self, out: Path, say: Callable[[str], None], ended: Callable[[Report], None]
    ) -> None:
        self._out, self._say, self._ended = out, say, ended
        self.all: list[Job] = []
        self._followers: list[futures.Future[None]] = []
        self._stopping = False

    def add(self, assignment: Assignment) -> None:
        self.all.append(Job(len(self.all) + 2, assignment))

    def start(self, arguments: Sequence[str]) -> None:
        """`arguments` are for `bootgate run`."""
        for job in () if self._stopping else self.all:
            self._followers.append(
                scope.background(functools.partial(self._follow, job, arguments))
            )

    def stop(self) -> None:
        """Each cleans up and reports what it has."""
        self._stopping = True
        for job in self.all:
            if job.running:
                job.running.process.terminate()

    def wait(self) -> None:
        futures.wait(self._followers)

    def _follow(self, job: Job, arguments: Sequence[str]) -> None:
        folder = self._out / job.folder
        try:
            code = self._run(job, ["run", f"--out={folder}", "--job", *arguments])
        except OSError as error:
            job.report = files.not_run(f"job {job.number} could not be started: {error}")
        else:
            job.cut_short = self._stopping and code in (-signal.SIGTERM, 128 + signal.SIGTERM)
            try:
                job.report = files.read(folder)
            except BootgateError:
                lost = f"job {job.number} exited {code} and left no report"
                job.report = None if job.cut_short else files.not_run(lost)
        if job.report and not job.cut_short:
            self._ended(job.report)

    def _run(self, job: Job, words: Sequence[str]) -> int:
        def hear(said: str) -> None:
            if said.strip():
                self._say(re.sub(r"^ *\d+:\d\d  ", f"[{job.number}] ", said))

        with child.started(words, hear, job.assignment.model_dump_json()) as job.running:
            if self._stopping:
                self.stop()
            return job.running.wait()
