"""One run: from the selected tests to a report, with nothing left behind."""

import shlex
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import TextIO

import pytest

from bootgate.core import converge, interrupts
from bootgate.core.errors import BootgateError, HostError, UsageError
from bootgate.inspection.live.session import LiveDiagnosis
from bootgate.report import files, folder, terminal, text
from bootgate.report.model import EXIT_CODES, Image, Report, Setting
from bootgate.runner import canary, reporting, verdict
from bootgate.runner.cluster_manager import ClusterManager
from bootgate.runner.execution import Execution
from bootgate.runner.fail_fast import Judge
from bootgate.runner.plan import Plan
from bootgate.runner.problems import Problems
from bootgate.runner.progress import Progress
from bootgate.runner.results import Results
from bootgate.runner.settings import RunSettings
from bootgate.runner.share import Share

# Of a deadline, what is kept back for the report and the clean-up.
_CLOSING_SECONDS = 20


class Run:
    """`pytest_args` is what `bootgate run` was given after the --, and None under plain pytest."""

    def __init__(
        self,
        settings: RunSettings,
        pytest_args: Sequence[str] | None = None,
        judge: Judge | None = None,
    ) -> None:
        self.settings, self.pytest_args = settings, pytest_args
        self.report: Report | None = None
        self.begun = False
        self.selection, self.own_tests = "", False
        self._began, self._stack, self._plan = time.time(), ExitStack(), Plan()
        self._progress = Progress(sys.stderr)
        diagnosis = canary.CanaryDiagnosis if settings.canary else LiveDiagnosis
        manager = canary.CanaryManager if settings.canary else ClusterManager
        self._diagnosis: LiveDiagnosis = diagnosis(lambda: self.manager.cluster, settings.out)
        self.share = Share(settings, self._progress.say, self._job_ended, self._stack)
        self.manager: ClusterManager = manager(
            settings, self.share.pace, self._diagnosis.check_nodes
        )
        self.results = Results(self._progress.say, self._command)
        self.problems = Problems(self.manager, self._diagnosis)
        self.execution = Execution(
            settings=settings,
            plan=self._plan,
            share=self.share,
            manager=self.manager,
            diagnosis=self._diagnosis,
            results=self.results,
            problems=self.problems,
            progress=self._progress,
            judge=judge or Judge(),
            setting=self._setting,
        )

    def begin(self, stream: TextIO) -> None:
        self.begun, self._progress.stream = True, stream
        self._stack.enter_context(self._progress.shown())
        try:
            self._stack.enter_context(folder.claimed(self.settings.out, folder.RUN_FILES))
        except UsageError as error:
            # Or `finish` would write a report over the other run's.
            self.problems.broke(error)
            raise
        self.settings.check()
        self._stack.enter_context(interrupts.handled())
        self._stack.enter_context(converge.patience(scale=self.settings.timeout_scale))
        self._stack.enter_context(self._diagnosis.watcher.watching())
        if deadline := self.settings.deadline_seconds():
            interrupts.set_deadline(deadline - min(_CLOSING_SECONDS, deadline / 2))

    def plan(self, items: list[pytest.Item], shuffle: int | None) -> list[pytest.Item]:
        """Those of `items` that can run here, in the order in which they will."""
        plan, cluster = self._plan, self.manager.open()
        required = plan.required(items, cluster)
        narrowed = self.pytest_args is None or bool(self.pytest_args)
        plan.list_suite(items, self.settings, narrowed=narrowed)
        own = self.share.take(required, cluster, self.pytest_args)
        plan.arrange(own, broad_first=self.settings.fail_fast, shuffle=shuffle)
        for item in plan.tests:
            self.results.expect(item)
        return plan.tests

    def finish(self) -> None:
        """Clean up and write the report. A second call does nothing."""
        if self.report or not self.begun:
            return
        try:
            self.execution.finish()
            self._diagnosis.watcher.stop()
            self.problems.add_checks()
            self.problems.rule_out_the_host()
        except interrupts.Interrupted:
            self.problems.broke(
                HostError("the run ended before the cause of its failure was known")
            )
        finally:
            with suppress(interrupts.Interrupted):
                # First, since this cluster would only take the other jobs' processor time.
                self._clean_up()
                if not interrupts.received():
                    self.share.jobs.wait()
            with self._stack, interrupts.shielded():
                self.share.jobs.stop()
                self.share.jobs.wait()
                self.report = self._report()
                if self.exit_code != UsageError.exit_code:
                    files.write(self.report, self.settings.out)

    def show(self) -> None:
        assert self.report
        if self.settings.job:
            return
        if self.exit_code == UsageError.exit_code:
            print(f"bootgate: {text.printable(self.report.reason)}", file=sys.stderr)
            return
        if self.settings.brief:
            terminal.show_briefly(self.report)
            return
        terminal.show(self.report)
        terminal.say(f"report: {self.settings.out / 'report.html'}", indent=2)
        if (cluster := self.manager.cluster) and cluster.record.kept and not self.settings.name:
            terminal.say(
                f"kept {cluster.name}; remove it with: bootgate down --name {cluster.name}"
            )

    @property
    def exit_code(self) -> int:
        number = interrupts.received()
        if number and number != interrupts.DEADLINE:
            return 128 + number
        started = self.manager.cluster and self.manager.cluster.record.started
        if not started and any(blamed == "usage" for blamed, _ in self.problems.all()):
            return UsageError.exit_code
        return EXIT_CODES[self.report.verdict if self.report else "error"]

    def _job_ended(self, report: Report) -> None:
        if report.stopped_early:
            self.execution.stop_early()

    @interrupts.shielded()
    def _clean_up(self) -> None:
        try:
            for wave in self._plan.waves:
                wave.end()
            self.manager.close()
        except BootgateError as error:
            self.problems.broke(HostError(f"the clean-up failed; try `bootgate clean`: {error}"))

    def _report(self) -> Report:
        report = reporting.describe(self.settings, self.manager, self._began)
        report.setting.selection, report.setting.own_tests = self.selection, self.own_tests
        report.tests, report.suite_tests = self.results.all(), self._plan.suite_tests or None
        report.not_covered = [*self._plan.not_covered, *report.not_covered]
        report.behaviour = self.execution.behaviour or {}
        report.stopped_early = self.execution.stopped_early
        report.findings, report.bundles = self._diagnosis.findings, self._diagnosis.bundles
        if disk := self._diagnosis.unentered_disk:
            report.image = Image(ref=disk[0], digest=disk[1], source="named")
        if checked := self._diagnosis.checked:
            report.inventory = checked.inventory
            report.components = checked.components | report.components
        number = interrupts.received()
        late = f"the deadline of {self.settings.deadline} came before the last test"
        stopped = "" if not number else late if number == interrupts.DEADLINE else "interrupted"
        given = shlex.split(self.selection) if self.pytest_args is None else self.pytest_args
        report.command = self._command(*given) if self.manager.cluster else ""
        report.tests += self._diagnosis.failed_checks()
        problems = [*self.problems.all(), *self.share.complete(report)]
        report.verdict, report.reason = verdict.decide(report.tests, problems, stopped)
        report.overloaded = {blame for blame, _ in problems} == {"load"}
        if report.overloaded:
            # They would be those of the load. The bundles stay, for whoever wants to look.
            report.findings = []
        return report

    def _setting(self) -> Setting:
        return reporting.describe(self.settings, self.manager, self._began).setting

    def _command(self, *selection: str) -> str:
        return self.settings.command(self.manager.pinned_version, *selection)
