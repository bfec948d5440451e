"""Boot one image after another, and keep each result so that no interrupt loses it."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from bootgate.changes.bisect.judge import Outcome
from bootgate.changes.bisect.model import Progress, Trial
from bootgate.changes.bisect.symptom import BOOT_TEST, Symptom
from bootgate.config.profile.options import ClusterOptions
from bootgate.core import atomic, interrupts
from bootgate.core.errors import HostError, UsageError
from bootgate.report import files, folder, terminal
from bootgate.report.model import Report

PROGRESS = "bisect-progress.json"
LATE = "the deadline came first"
_MOST_ERRORS = 4
_ENDS = ("good", "bad")
_SAID = {
    "fail": "it has the failure",
    "pass": "it does not have the failure",
    "other": "it broke in another way",
    "error": "the run could not be done",
}


@dataclass(frozen=True)
class Request:
    good: str
    bad: str
    options: ClusterOptions
    out: Path
    # Does `bootgate run` with these arguments, into this folder.
    run: Callable[[Sequence[str], Path], Report]
    # More flags for `run`, and what follows its --.
    flags: Sequence[str] = ()
    pytest_args: Sequence[str] = ()
    # When it must be done, by the monotonic clock.
    due: float | None = None

    def selection(self, symptom: Symptom | None) -> list[str]:
        """The arguments that run only what shows the symptom; with none, all that was asked for."""
        if not symptom:
            return [*self.flags, "--fail-fast", "--", *self.pytest_args]
        own = [] if symptom.test == BOOT_TEST else self.pytest_args
        measure = [] if symptom.kind == "behaviour" else ["--measure"]
        return [*self.flags, *measure, "--", *own, "-k", symptom.test]


class Trials:
    def __init__(self, request: Request, fingerprint: str) -> None:
        self._request, self._file = request, request.out / PROGRESS
        self.progress = Progress(fingerprint=fingerprint)
        with suppress(OSError, ValidationError):
            earlier = Progress.model_validate_json(self._file.read_bytes())
            self.progress = earlier if earlier.fingerprint == fingerprint else self.progress
        if done := len(self.progress.history):
            terminal.say(f"Resuming after {done} trial(s); delete {self._file} to start again.")
        else:
            folder.clear(request.out, [f"trials/[0-9]*/{name}" for name in folder.RUN_FILES])
        self._unused = [each for each in self.progress.history if each.outcome != "error"]
        self._errors = 0

    def outcome(
        self,
        name: str,
        image: Callable[[], AbstractContextManager[str]],
        arguments: list[str],
        judge: Callable[[Report], Outcome],
        *,
        title: str,
        changes: int,
    ) -> Outcome:
        """An earlier trial's, if there is one that has not been used yet."""
        for earlier in self._unused:
            if (earlier.image, earlier.arguments) == (name, arguments):
                self._unused.remove(earlier)
                return "other" if earlier.outcome == "error" else earlier.outcome
        for _ in range(2):
            number, started = len(self.progress.history) + 1, time.monotonic()
            self._require_time()
            terminal.say(f"\n== trial {number}: {title}", style="bold")
            place = f"trials/{number:02}"
            report = self._boot(image, arguments, place, hybrid=name not in _ENDS)
            outcome = judge(report)
            # A hybrid that lacks a program can look like a host that does.
            erred = report.verdict == "error" and outcome == "other"
            if erred and self._seconds_left() < time.monotonic() - started:
                raise HostError(LATE)
            trial = Trial(
                image=name,
                changes=changes,
                arguments=arguments,
                outcome="error" if erred else outcome,
                seconds=round(time.monotonic() - started, 1),
                folder=place,
            )
            self.progress.history.append(trial)
            self.save()
            terminal.say(f"== trial {number}: {_SAID[trial.outcome]}", style="bold")
            self._errors = (self._errors + 1) * erred
            if not erred:
                return outcome
            if name in _ENDS or self._errors >= _MOST_ERRORS:
                raise HostError(f"trial {number} could not be done: {report.reason}")
        return "other"

    def report_of(self, name: str) -> Report:
        """That of the first trial of an image that could be done."""
        done = (each for each in self.progress.history if each.outcome != "error")
        trial = next(each for each in done if each.image == name)
        return files.read(self._request.out / trial.folder)

    def save(self) -> None:
        atomic.write_json(self._file, self.progress)

    def finish(self) -> None:
        atomic.remove(self._request.out, PROGRESS)

    def _boot(
        self,
        image: Callable[[], AbstractContextManager[str]],
        arguments: list[str],
        place: str,
        *,
        hybrid: bool,
    ) -> Report:
        request = self._request
        with ExitStack() as stack:
            try:
                # Only for this: the run keeps the deadline itself, and cleans up in time.
                with interrupts.until(request.due, LATE):
                    name = stack.enter_context(image())
                left = max(1, int(min(self._seconds_left(), 1e6)))
                limit = ["--deadline", f"{left}s"] if request.due else []
                options = dataclasses.replace(request.options, image=name).argv()
                return request.run(["--brief", *options, *limit, *arguments], request.out / place)
            except UsageError as error:
                if not hybrid:
                    raise
                return files.not_run(str(error))

    def _seconds_left(self) -> float:
        return self._request.due - time.monotonic() if self._request.due else float("inf")

    def _require_time(self) -> None:
        if self._seconds_left() < min((each.seconds for each in self.progress.history), default=1):
            raise HostError(LATE)
