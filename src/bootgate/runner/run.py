"""One run: from the selected tests to a report, with nothing left behind."""

import shlex
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TextIO

import pytest

from bootgate.cluster import standing
from bootgate.cluster.model import Cluster
from bootgate.core import converge, interrupts, scope
from bootgate.core.errors import BootgateError, ClusterError, Explained, HostError, UsageError
from bootgate.inspection.live.session import LiveDiagnosis
from bootgate.kube import manifests
from bootgate.kube.stages import Stage
from bootgate.report import files, folder, terminal, text
from bootgate.report.behaviour import Behaviour
from bootgate.report.model import EXIT_CODES, Image, Report, Setting
from bootgate.runner import host_faults, marks, order, recording, reporting, verdict
from bootgate.runner.cluster_manager import ClusterManager
from bootgate.runner.fail_fast import Judge
from bootgate.runner.marks import Marks
from bootgate.runner.plan import Plan
from bootgate.runner.progress import Progress
from bootgate.runner.results import Results, message
from bootgate.runner.settings import RunSettings
from bootgate.runner.share import Share

# Of a deadline, what is kept back for the report and the clean-up.
_CLOSING_SECONDS = 20


class Run:
    def __init__(self, settings: RunSettings, judge: Judge | None = None) -> None:
        self.settings, self._judge = settings, judge or Judge()
        self._diagnosis: LiveDiagnosis = LiveDiagnosis(lambda: self.manager.cluster, settings.out)
        self.manager = ClusterManager(settings, self._diagnosis.check_nodes)
        self.report: Report | None = None
        self.begun = False
        self.selection, self.own_tests = "", False
        # What `bootgate run` was given after the --. None under plain pytest.
        self.pytest_args: list[str] | None = None
        self._began = time.time()
        self._stack = ExitStack()
        self._progress = Progress(sys.stderr)
        self.results = Results(lambda line: self._progress.say(line), self._command)
        self._plan = Plan()
        self.share = Share(settings, lambda line: self._progress.say(line), self._job_ended)
        self._problems: dict[object, tuple[verdict.Blame, str]] = {}
        self._failing = threading.Lock()
        self._session: pytest.Session | None = None
        self._behaviour: Behaviour | None = None
        self._stopped_early = False

    def begin(self, stream: TextIO) -> None:
        self.begun = True
        self._progress = self._stack.enter_context(Progress(stream).shown())
        try:
            self._stack.enter_context(folder.claimed(self.settings.out, folder.RUN_FILES))
        except UsageError as error:
            # Or `finish` would write a report over the other run's.
            self.broke(error)
            raise
        self.settings.check()
        self._stack.enter_context(interrupts.handled())
        self._stack.enter_context(converge.patience(scale=self.settings.timeout_scale))
        self._stack.enter_context(self._diagnosis.watcher.watching())
        if deadline := self.settings.deadline_seconds():
            interrupts.set_deadline(deadline - min(_CLOSING_SECONDS, deadline / 2))

    def plan(self, items: list[pytest.Item], shuffle: int | None) -> list[pytest.Item]:
        """Those of `items` that can run here, in the order in which they will."""
        plan, cluster, self._session = self._plan, self.manager.open(), items[0].session
        required = plan.required(items, cluster)
        plan.list_suite(items, self.settings, narrowed=self.pytest_args != [])
        # Plain pytest's own arguments could not be handed to another process.
        own = self.share.take(required, cluster, alone=self.pytest_args is None)
        plan.arrange(own, broad_first=self.settings.fail_fast, shuffle=shuffle)
        for item in plan.tests:
            self.results.expect(item)
        return plan.tests

    @contextmanager
    def testing(self, item: pytest.Item) -> Iterator[Cluster]:
        __tracebackhide__ = True
        wave, marked = self._plan.wave_of.get(item), Marks.of(item)
        if not (cluster := wave.cluster if wave else None):
            self._diagnosis.watcher.hushed = False
            cluster = self.manager.at(marked.stage)
            self._stop_at_a_failed_check()
            self._on_the_network(item)
            if marked.stage == "networked":
                cluster.addons.before_test(disruptive=marked.disruptive)
            self._diagnosis.watcher.hushed = marked.disruptive
            if self._plan.has_standing_pods and marked.stage == "networked":
                standing.pods(cluster).note_test(disruptive=marked.disruptive)
        own = scope.Scope(marks.identify(item))
        manifests.beside_test.set(item.path.parent)
        try:
            with own.active():
                yield cluster
        finally:
            failures = own.close()
        if wave and item is not wave.members[-1]:
            return
        failures += wave.end() if wave else []
        if interrupts.received() or self.manager.failure or self.manager.suspect:
            return
        if failures:
            raise failures[0]
        if marked.disruptive:
            self.manager.settle()

    def call(self, item: pytest.Item) -> bool:
        """Whether the test ran as a member of a wave."""
        __tracebackhide__ = True
        if not (wave := self._plan.wave_of.get(item)):
            return False
        if not wave.cluster:
            assert self.manager.cluster
            wave.start(self.manager.cluster, self.advance, self.failed)
        wave.result(item)
        return True

    def advance(self, stage: Stage) -> None:
        __tracebackhide__ = True
        # Whatever failed meanwhile, the tests under way are on this cluster.
        self.manager.suspect, was_suspect = False, self.manager.suspect
        self.manager.at(stage)
        self.manager.suspect |= was_suspect

    def failed(self, item: pytest.Item, error: BaseException) -> None:
        """Called while the test's pods and faults are still there."""
        failed_at = time.time()
        with self._failing:
            if item in self._problems or interrupts.received():
                return
            self.manager.suspect = True
            in_bootstrap = bool(self.manager.failure)
            what = "bootstrap" if in_bootstrap else marks.identify(item)
            why = f"{what} failed: {message(error, item)}"
            if why not in (known for _, known in self._problems.values()):
                self._problems[item] = verdict.blame(error, starved=host_faults.was_starved()), why
                self._diagnosis.note_boot(error)
                self._diagnosis.hold(
                    why, failed_at, None if Marks.of(item).disruptive else what, error
                )
                if self.settings.pause_on_failure:
                    self._pause(why)
            if in_bootstrap or verdict.blame(error) not in ("cluster", "load"):
                item.session.shouldstop = (
                    "bootstrap failed" if in_bootstrap else "the run is broken"
                )
            elif self._diagnosis.conclusive:
                self._conclude(item, error)
            if self.settings.fail_fast and self._judge.ends_at(what, self._setting()):
                self._conclude(item, error)
                self._stop_early()
            elif in_bootstrap:
                self.share.jobs.stop()

    def note(
        self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None
    ) -> None:
        """Take in one phase of one test."""
        if not self.results.is_open(item):
            return
        if report.when == "call":
            wave = self._plan.wave_of.get(item)
            self.results.took(item, wave.seconds.get(item, 0) if wave else report.duration)
        if report.failed:
            error = error or HostError(str(report.longrepr))
            self.failed(item, error)
            if report.when == "setup" and (failure := self.manager.failure):
                self.results.bootstrap_failed(failure[1], error, item)
            else:
                self.results.failed(item, error, report.when)
        elif report.skipped:
            self.results.set(item, "skipped", str(error or "skipped"))
        elif report.when == "call":
            self.results.set(item, "passed")

    def broke(self, error: BaseException) -> None:
        """For what goes wrong outside any test."""
        self._problems[error] = verdict.blame(error), message(error, None)
        self._diagnosis.note_boot(error)

    def finish(self) -> None:
        """Clean up and write the report. A second call does nothing."""
        if self.report or not self.begun:
            return
        try:
            self._finish_here()
            self._diagnosis.watcher.stop()
            self._finish_checks()
            self._assign_blame()
        except interrupts.Interrupted:
            self.broke(HostError("the run ended before the cause of its failure was known"))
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
        if not started and any(blamed == "usage" for blamed, _ in self._problems.values()):
            return UsageError.exit_code
        return EXIT_CODES[self.report.verdict if self.report else "error"]

    def _conclude(self, item: pytest.Item, error: BaseException) -> None:
        """Stop, since the cause is known. pytest may not get as far as this member of a wave."""
        item.session.shouldstop = "the cause is known"
        wave = self._plan.wave_of.get(item)
        if wave and item in wave.seconds and self.results.is_open(item):
            self.results.took(item, wave.seconds[item])
            self.results.failed(item, error)

    def _stop_at_a_failed_check(self) -> None:
        """The node checks run beside the boot, and a cluster can come up although one fails."""
        failed = self._diagnosis.failed_checks() if self.settings.fail_fast else []
        if any(self._judge.ends_at(check.id, self._setting()) for check in failed):
            self._stop_early()
            raise converge.Cancelled

    def _on_the_network(self, item: pytest.Item | None) -> None:
        """What is due before a test, or at the end, once the cluster has its network."""
        cluster = self.manager.cluster
        if not cluster or cluster.stage != "networked" or self._stopped_early:
            return
        if self.share.records_behaviour and self._behaviour is None:
            self._behaviour = recording.take(cluster)
            judged = self.settings.fail_fast and self._judge
            if judged and (objection := judged.objection(self._behaviour, self._setting())):
                self._problems[objection] = "cluster", objection
                self._stop_early()
                if item:
                    raise converge.Cancelled
        if not (item and self.settings.fail_fast and order.is_broad(item)):
            self.share.start_others(self._pinned_version(), self.pytest_args or ())

    def _stop_early(self) -> None:
        self._stopped_early = True
        if self._session:
            self._session.shouldstop = "--fail-fast"
        for wave in set(self._plan.wave_of.values()):
            wave.cancel()
        self.share.jobs.stop()

    def _job_ended(self, report: Report) -> None:
        if report.stopped_early:
            self._stop_early()

    def _finish_here(self) -> None:
        for wave in set(self._plan.wave_of.values()):
            # pytest may have stopped before it came to them.
            for item in filter(self.results.is_pending, wave.passed()):
                self.results.took(item, wave.seconds[item])
                self.results.set(item, "passed")
        if interrupts.received() or (self._session and self._session.shouldstop):
            self.share.jobs.stop()
            return
        try:
            if not self.manager.suspect:
                self._on_the_network(None)
        except BootgateError as error:
            self.broke(error)
        if self._plan.tests:
            self.share.start_others(self._pinned_version(), self.pytest_args or ())

    @interrupts.shielded()
    def _clean_up(self) -> None:
        try:
            for wave in set(self._plan.wave_of.values()):
                wave.end()
            self.manager.close()
        except BootgateError as error:
            self.broke(HostError(f"the clean-up failed; try `bootgate clean`: {error}"))

    def _finish_checks(self) -> None:
        try:
            self._diagnosis.finish_checks()
        except HostError as error:
            self.broke(error)
        for check in self._diagnosis.failed_checks():
            self._problems[check.id] = "cluster", f"{check.id} failed: {check.message}"

    def _assign_blame(self) -> None:
        """Before the image is blamed, rule out this host."""
        cluster = self.manager.cluster
        if self._diagnosis.explains:
            # No quieter host would mend what was found.
            for key, (blame, why) in self._problems.items():
                self._problems[key] = "cluster" if blame == "load" else blame, why
        blamed = {blame for blame, _ in self._problems.values()} - {"load"}
        if interrupts.received() not in (None, interrupts.DEADLINE):
            return
        try:
            failures = "\n".join(why for _, why in self._problems.values())
            if blamed != {"cluster"}:
                host_faults.explain(cluster, failures)
                return
            host_faults.rule_out(cluster, failures, self._diagnosis.findings)
        except HostError as error:
            self.broke(error)
            # The verdict gives the first of the host's faults, and this is the cause of the others.
            self._problems = {error: self._problems[error]} | self._problems
            return
        if (
            cluster
            and self.manager.failure
            and not self.settings.name
            and not self._diagnosis.explains
        ):
            error_, stage = self.manager.failure
            unexplained = isinstance(error_, ClusterError) and not isinstance(error_, Explained)
            if unexplained and not self.manager.control_boots(stage):
                doubt = "nothing shows that a good image boots on this host"
                self.broke(HostError(f"bootstrap failed, and {doubt}: {error_}"))

    def _report(self) -> Report:
        report = reporting.describe(self.settings, self.manager, self._began)
        report.setting.selection, report.setting.own_tests = self.selection, self.own_tests
        report.tests, report.suite_tests = self.results.all(), self._plan.suite_tests or None
        report.not_covered = [*self._plan.not_covered, *report.not_covered]
        report.behaviour, report.stopped_early = self._behaviour or {}, self._stopped_early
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
        problems = [*self._problems.values(), *self.share.complete(report)]
        report.verdict, report.reason = verdict.decide(report.tests, problems, stopped)
        return report

    def _setting(self) -> Setting:
        return reporting.describe(self.settings, self.manager, self._began).setting

    def _command(self, *selection: str) -> str:
        return self.settings.command(self._pinned_version(), *selection)

    def _pinned_version(self) -> str | None:
        cluster = self.manager.cluster
        pinned = cluster and not (cluster.profile.hosts or cluster.profile.image)
        if cluster and pinned and not all(n.has_own_image for n in cluster.profile.node_specs):
            return str(cluster.image.kubernetes)
        return None

    def _pause(self, why: str) -> None:
        assert self.manager.cluster
        name = self.manager.cluster.name
        self._progress.say(why)
        self._progress.say(
            f"paused, with nothing undone; look around: bootgate exec --name {name} worker"
        )
        self._progress.await_enter()
