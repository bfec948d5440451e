"""Take this process's tests in turn on its cluster, and again if load may have failed them."""

import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest

from bootgate.cluster import standing
from bootgate.cluster.model import Cluster
from bootgate.core import converge, events, interrupts, scope, starvation
from bootgate.core.errors import BootgateError, HostError
from bootgate.inspection.live.session import LiveDiagnosis
from bootgate.kube import manifests
from bootgate.kube.stages import Stage
from bootgate.report import text
from bootgate.report.behaviour import Behaviour
from bootgate.report.model import Setting
from bootgate.runner import doubts, marks, order, verdict, waves
from bootgate.runner.cluster_manager import ClusterManager
from bootgate.runner.fail_fast import Judge
from bootgate.runner.marks import Marks
from bootgate.runner.plan import Plan
from bootgate.runner.problems import Problems
from bootgate.runner.progress import Progress
from bootgate.runner.results import Results, failed_units, message
from bootgate.runner.settings import RunSettings
from bootgate.runner.share import Share

Items = Sequence[pytest.Item]
# A test, and what pytest may keep set up for the one after it.
Turn = tuple[pytest.Item, pytest.Item | pytest.Session | None]
# With this many failures in doubt, the rest of a wave waits: they may all have one cause.
_MOST_IN_DOUBT = 4
# Later attempts begin later in the quiet gap, or regular bursts would always hit the same spot.
_STAGGER_SECONDS = 8
_MOST_CHAINS = 3


@dataclass
class _Attempt:
    """At one wave, or at one test that runs alone."""

    number: int = 1
    began: float = field(default_factory=time.time)
    # Those that have failed, and whom each failure is put down to. None while that is in doubt.
    failed: dict[pytest.Item, verdict.Blame | None] = field(default_factory=dict)

    rulings: dict[str, doubts.Ruling] = field(default_factory=dict)
    # Something that its tests broke on purpose could not be undone.
    left_damage: bool = False

    @property
    def in_doubt(self) -> list[pytest.Item]:
        return [item for item, blame in list(self.failed.items()) if not blame]


@dataclass
class Execution:
    settings: RunSettings
    plan: Plan
    share: Share
    manager: ClusterManager
    diagnosis: LiveDiagnosis
    results: Results
    problems: Problems
    progress: Progress
    judge: Judge
    # What is being run, for the judge.
    setting: Callable[[], Setting]

    def __post_init__(self) -> None:
        self.behaviour: Behaviour | None = None
        self.stopped_early = self._must_recover = False
        self._pace, self._doubts, self._attempt = self.share.pace, doubts.Doubts(), _Attempt()
        self._failing = threading.Lock()
        self._doubted: Counter[pytest.Item] = Counter()
        # Disruptive tests that were doubted, and the cluster that each had by then disrupted.
        self._disrupted: dict[pytest.Item, Cluster | None] = {}
        # Those that then passed there. What a node loses only once, it could not lose again.
        self._unconfirmed: set[pytest.Item] = set()

    def turns(self, items: Items) -> Generator[Turn, None, None]:
        """The caller runs each before it asks for the next. A test may come several times."""
        # One cluster of every run boots with the enforcer, since an image can keep it down.
        self.manager.needs_policy = self.share.records_behaviour or self.settings.measure
        try:
            yield from self._walk(items)
            while again := self._renew():
                yield from self._walk(again)
        except BootgateError as error:
            # The cluster could not be replaced, which happens outside any test.
            self.problems.add("host", message(error, None))
            self._stop("the run is broken")

    @contextmanager
    def testing(self, item: pytest.Item) -> Iterator[Cluster]:
        __tracebackhide__ = True
        wave, marked = self.plan.wave_of.get(item), Marks.of(item)
        cluster = (wave.cluster if wave else None) or self._cluster_for(item, marked)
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
        self._attempt.left_damage |= bool(failures or (wave and wave.left_damage))
        if not interrupts.received():
            self.diagnosis.read_kernel_logs()
        if interrupts.received() or self.manager.failure or self.manager.suspect:
            return
        if failures:
            raise failures[0]
        if marked.disruptive:
            self.manager.settle()

    def call(self, item: pytest.Item) -> bool:
        """Whether the test ran as a member of a wave."""
        __tracebackhide__ = True
        if not (wave := self.plan.wave_of.get(item)):
            return False

        def failed(member: pytest.Item, error: BaseException) -> None:
            self._failed(member, error, time.time() - wave.seconds.get(member, 0))

        if not wave.cluster:
            assert self.manager.cluster
            wave.start(self.manager.cluster, self.advance, failed)
        wave.result(item)
        return True

    def advance(self, stage: Stage) -> None:
        __tracebackhide__ = True
        # Whatever failed meanwhile, the tests under way are on this cluster.
        self.manager.suspect, was_suspect = False, self.manager.suspect
        self.manager.at(stage)
        self.manager.suspect |= was_suspect

    def note(
        self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None
    ) -> bool:
        """Take in one phase of one test. False if it does not count, since the test runs again."""
        if not self.results.is_open(item):
            return True
        if isinstance(error, waves.Postponed):
            return False
        if report.when == "call":
            wave = self.plan.wave_of.get(item)
            self.results.took(item, wave.seconds.get(item, 0) if wave else report.duration)
        if report.skipped:
            self.results.set(item, "skipped", str(error or "skipped"))
        elif report.failed:
            error = error or HostError(str(report.longrepr))
            self._failed(item, error, self._attempt.began)
            if not (blame := self._attempt.failed.get(item, verdict.blame(error))):
                return False
            if report.when == "setup" and (failure := self.manager.failure):
                self.results.bootstrap_failed(failure[1], error, item, blame)
            else:
                self.results.failed(item, error, blame, report.when)
        elif report.when == "call" and self._may_pass(item):
            self._passed(item)
        return True

    def stop_early(self) -> None:
        # What else fails meanwhile is diagnosed from the evidence that there is.
        self.stopped_early = self.diagnosis.conclusive = True
        self._stop("--fail-fast")
        for wave in self.plan.waves:
            wave.cancel()
        self.share.jobs.stop()

    def finish(self) -> None:
        """What is due after the last test, while the cluster is still there."""
        for item, wave in self.plan.wave_of.items():
            # pytest may have stopped before it came to them.
            if self.results.is_pending(item) and item in wave.passed():
                self.results.took(item, wave.seconds[item])
                self._passed(item)
        self._reopen()
        if interrupts.received() or any(item.session.shouldstop for item in self.plan.tests[:1]):
            self.share.jobs.stop()
            return
        try:
            if not self.manager.suspect:
                self._on_the_network(None)
        except BootgateError as error:
            self.problems.broke(error)
        if self.plan.tests:
            self.share.start_others(self.manager.pinned_version)

    def _walk(self, items: Items) -> Iterator[Turn]:
        steps = self.plan.steps(items)
        for step, following in itertools.zip_longest(steps, (each[0] for each in steps[1:])):
            self.manager.needs_policy |= any(map(marks.uses_policy, step))
            with self._pace.among_others():
                left = yield from self._try(step, following, 1)
            while left:
                left = yield from self._repeat(left, following)

    def _renew(self) -> Items:
        """Make a new cluster for the tests that need one, and give them."""
        if again := self._reopen():
            said = f"{len(again)} repeated test(s) must also pass on a new cluster"
            events.record("step", said)
            self.progress.say(said)
            if not self.manager.suspect:
                self._on_the_network(None)
            self.diagnosis.watcher.forget()
            self.manager.start_over()
        return self.plan.rearrange(again)

    def _reopen(self) -> Items:
        owed, self._unconfirmed = self._unconfirmed, set()
        again = [item for item in self.plan.tests if item in owed and self.results.is_open(item)]
        for item in again:
            self.results.doubt(item, "it has passed only on the cluster that it had disrupted")
        return again

    def _try(
        self, step: Items, following: pytest.Item | None, number: int
    ) -> Generator[Turn, None, Items]:
        """Gives those that have to run again."""
        self._attempt, chained = _Attempt(number), self.plan.chained
        wave = self.plan.wave_of.get(step[0])
        for item, after in itertools.zip_longest(step, step[1:], fillvalue=following):
            assert item
            # Any member of a wave may have to come next, so none leaves its module set up.
            yield item, item.session if wave else after
            unbegun = wave and not wave.cluster
            if self._attempt.in_doubt and (self.manager.failure or chained or unbegun):
                if wave:
                    wave.end()
                break
        if not self._attempt.in_doubt:
            return []
        return step if chained else list(filter(self.results.is_pending, step))

    def _repeat(self, left: Items, following: pytest.Item | None) -> Generator[Turn, None, Items]:
        """As `_try`. Those of a wave that never began do not keep the other jobs waiting."""
        last = self._attempt
        number = 1 + (last.number if self.plan.chained else max(self._doubted[e] for e in left))
        alone = number > 1 and doubts.needs_to_be_alone(number, last.began)
        now = left
        if alone and not (self.plan.chained or self.manager.failure):
            now = [item for item in left if self._doubted[item]]
        later = [item for item in left if item not in now]
        with self._pace.alone() if alone else self._pace.among_others():
            self.plan.regroup(now)
            if number > 1:
                self._prepare_repeat(now, number)
            return [*(yield from self._try(now, later[0] if later else following, number)), *later]

    def _prepare_repeat(self, items: Items, number: int) -> None:
        events.record("step", f"{len(items)} test(s) run again, since this host was saturated")
        self.diagnosis.watcher.forget()
        if self.manager.failure or self.plan.chained:
            self.manager.start_over()
        else:
            # A new cluster would hide a fault that comes late, so this one has to recover.
            self._must_recover = not self._attempt.left_damage
        for item in items if self.plan.chained else ():
            self.results.expect(item)
        self._pace.await_quiet(fresh=True)
        self._pace.rest(_STAGGER_SECONDS * ((number - 2) % 4))

    def _cluster_for(self, item: pytest.Item, marked: Marks) -> Cluster:
        __tracebackhide__ = True
        self.diagnosis.watcher.hushed = False
        if self._must_recover:
            self._must_recover = False
            self.manager.settle()
        cluster = self.manager.at(marked.stage)
        cluster.was_rebooted = False
        self._stop_at_a_failed_check()
        self._on_the_network(item)
        if marked.stage == "networked":
            cluster.addons.before_test(disruptive=marked.disruptive)
        if self._attempt.number > 1:
            self._pace.await_quiet()
        else:
            self._pace.sit_out_burst()
        self._attempt.began = time.time()
        self.diagnosis.watcher.hushed = marked.disruptive
        if self.plan.has_standing_pods and marked.stage == "networked":
            standing.pods(cluster).note_test(disruptive=marked.disruptive)
        return cluster

    def _may_pass(self, item: pytest.Item) -> bool:
        """Each subtest is a call too, and a later call must not hide its doubt or its skip."""
        return self.results.is_pending(item) and item not in self._attempt.failed

    def _passed(self, item: pytest.Item) -> None:
        self.results.set(item, "passed")
        if item in self._disrupted and self._disrupted.pop(item) is self.manager.cluster:
            self._unconfirmed.add(item)

    def _failed(self, item: pytest.Item, error: BaseException, began: float) -> None:
        """Called while the test's pods and faults are still there."""
        ran, attempt = starvation.Period(began, time.time()), self._attempt
        with self._failing:
            if item in attempt.failed or interrupts.received():
                return
            self.manager.suspect = True
            what = "bootstrap" if self.manager.failure else marks.identify(item)
            why = f"{what} failed: {message(error, item)}"
            ruling = self._ruling(item, what, error, ran)
            if ruling == "again":
                self._doubt(item, why)
                return
            # A gate's repeat only tells whether a test passes. Its first run has the evidence.
            is_repeat = self.settings.brief and self.settings.measure and not self.manager.failure
            if (is_new := why not in self.problems) and not is_repeat:
                self.diagnosis.note_boot(error)
                owner = None if Marks.of(item).disruptive else what
                self.diagnosis.hold(why, ran.end, owner, error)
            blame = verdict.blame(error)
            if blame == "load" or ruling == "undecided":
                blame = "cluster" if blame != "host" and self._has_lasting_cause() else "load"
            attempt.failed[item] = blame
            self.problems.add(blame, why)
            if is_new and self.settings.pause_on_failure and (cluster := self.manager.cluster):
                self.progress.pause(why, cluster.name)
            self._stop_if_due(item, error, what, blame)

    def _ruling(
        self, item: pytest.Item, what: str, error: BaseException, ran: starvation.Period
    ) -> doubts.Ruling:
        if not marks.is_scenario(item):
            return "sure"
        # One failed boot can fail a whole wave, and must count once.
        if what not in self._attempt.rulings:
            concluded = self.diagnosis.watcher.conclusion
            has_cause = bool(concluded and not concluded.cause.symptom)
            ruling = self._doubts.weigh(what, error, ran, has_cause=has_cause)
            last = self.plan.chained and self._attempt.number >= _MOST_CHAINS
            last = last or bool(self.manager.failure and self.manager.is_stranded)
            cluster = self.manager.cluster
            last = last or bool(self.manager.is_given and cluster and cluster.was_rebooted)
            self._attempt.rulings[what] = "undecided" if last and ruling == "again" else ruling
        return self._attempt.rulings[what]

    def _has_lasting_cause(self) -> bool:
        """One that no quieter host would mend. Load can bring about any mere symptom."""
        causes = [each for each in self.diagnosis.findings if not each.symptom]
        return self.diagnosis.explains and any(each.ends_the_wait for each in causes)

    def _doubt(self, item: pytest.Item, why: str) -> None:
        self._attempt.failed[item] = None
        self._doubted[item] += 1
        if Marks.of(item).disruptive and not self.manager.is_given:
            self._disrupted[item] = self.manager.cluster
        self.results.doubt(item, why)
        said = "no evidence, since this host was saturated"
        events.record("step", said, detail=text.shorten(why, 480))
        self.progress.say(f"{said}: {why}")
        wave = self.plan.wave_of.get(item)
        if wave and len(self._attempt.in_doubt) >= _MOST_IN_DOUBT:
            wave.postponing = True

    def _stop_if_due(
        self, item: pytest.Item, error: BaseException, what: str, blame: verdict.Blame
    ) -> None:
        in_bootstrap, fast = bool(self.manager.failure), self.settings.fail_fast
        units = failed_units(error)
        ends = fast and blame != "load" and self.judge.ends_at(what, self.setting(), units)
        if in_bootstrap or blame in ("usage", "host"):
            self._stop("bootstrap failed" if in_bootstrap else "the run is broken")
        elif blame == "load" and self.plan.chained:
            self._stop("a step failed")
        if ends or (self.diagnosis.conclusive and not in_bootstrap):
            self._stop("the cause is known")
            # pytest may not get as far as this member of a wave.
            wave = self.plan.wave_of.get(item)
            if wave and item in wave.seconds and self.results.is_open(item):
                self.results.took(item, wave.seconds[item])
                self.results.failed(item, error, blame)
        if ends:
            self.stop_early()
        elif in_bootstrap:
            self.share.jobs.stop()

    def _stop(self, why: str) -> None:
        for item in self.plan.tests[:1]:
            item.session.shouldstop = why
        self._pace.cancel()

    def _stop_at_a_failed_check(self) -> None:
        """The node checks run beside the boot, and a cluster can come up although one fails."""
        failed = self.diagnosis.failed_checks() if self.settings.fail_fast else []
        if any(self.judge.ends_at(check.id, self.setting()) for check in failed):
            self.stop_early()
            raise converge.Cancelled

    def _on_the_network(self, item: pytest.Item | None) -> None:
        """What is due before a test, or at the end, once the cluster has its network."""
        cluster = self.manager.cluster
        if not cluster or cluster.stage != "networked" or self.stopped_early:
            return
        if self.share.records_behaviour and self.behaviour is None:
            self.behaviour = doubts.read_behaviour(cluster, self._pace)
            judged = self.settings.fail_fast and self.judge
            if judged and (objection := judged.objection(self.behaviour, self.setting())):
                self.problems.add("cluster", objection)
                self.stop_early()
                if item:
                    raise converge.Cancelled
        if not (item and self.settings.fail_fast and order.leads(item)):
            self.share.start_others(self.manager.pinned_version)
