"""Which of the required tests this process runs, when a run has shards or several jobs."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

import pytest

from bootgate.artifacts.images.builder import scratch_folder
from bootgate.cluster.model import Cluster
from bootgate.core import events
from bootgate.core.errors import HostError, UsageError
from bootgate.report.model import Report, Shard, TestResult
from bootgate.runner import capacity, identity, marks, merge, risks, split, verdict
from bootgate.runner.jobs import Assignment, Jobs
from bootgate.runner.marks import Marks
from bootgate.runner.pace import Pace
from bootgate.runner.results import NOT_RUN
from bootgate.runner.settings import RunSettings

Items = Sequence[pytest.Item]
# The other jobs boot once the first has its network, so that the times of its boot are fair and an
# image that does not boot is examined once. To fail fast, they wait for its smoke tests too.
_BOOT_SECONDS, _SMOKE_SECONDS = 35, 50


class Share:
    def __init__(
        self,
        settings: RunSettings,
        say: Callable[[str], None],
        ended: Callable[[Report], None],
        stack: ExitStack,
    ) -> None:
        self._settings, self._began = settings, time.monotonic()
        self.jobs = Jobs(settings.out, say, ended)
        self.pace, self._stack = Pace(), stack
        self._pytest_args: Sequence[str] = ()
        self.records_behaviour = not settings.measure
        self._planned: list[str] = []
        self._started = False

    @property
    def leads(self) -> bool:
        """Whether the tests that need no cluster are for this process."""
        shard = self._settings.shard_numbers()
        return not self._settings.job and (not shard or shard[0] == 1)

    def take(
        self, required: Items, cluster: Cluster, pytest_args: Sequence[str] | None
    ) -> list[pytest.Item]:
        """`pytest_args` is None under plain pytest, whose own no other process could be given."""
        alone, self._pytest_args = pytest_args is None, pytest_args or ()
        self._planned = sorted(map(marks.identify, required))
        risks.mark(required, self._settings.gate_changed)
        if self._settings.job:
            return self._assigned(required)
        if changed := self._settings.gate_changed:
            events.record("note", f"first come the tests for the changes to {', '.join(changed)}")
        if shard := self._settings.shard_numbers():
            index, count = shard
            parts = split.shards(count, required)
            if len(parts) < count:
                raise UsageError(
                    f"--shard: these tests make only {len(parts)} shard(s), not {count}"
                )
            required = parts[index - 1]
            self.records_behaviour &= _recorder(parts) == index - 1
        broad_first = self._settings.fail_fast
        head_start = _BOOT_SECONDS + _SMOKE_SECONDS * broad_first
        room = 1 if alone or self._settings.suite == "smoke" else self._room(cluster)
        count = self._settings.jobs or split.worthwhile(room, required, head_start)
        parts = split.into(count, required, head_start=head_start, broad_first=broad_first)
        if count > 1:
            sizes = ", ".join(str(len(part)) for part in parts)
            events.record("note", f"{len(parts)} of {count} job(s) have tests: {sizes}")
        for number, part in enumerate(parts[1:], 1):
            records = self.records_behaviour and _recorder(parts) == number
            tests = [marks.identify(item) for item in part]
            locks = self.pace.folder or self._stack.enter_context(scratch_folder())
            self.pace.meet_in(locks)
            self.jobs.add(Assignment(tests=tests, records_behaviour=records, locks=locks))
        self.records_behaviour &= _recorder(parts) == 0
        own = set(parts[0])
        return [item for item in required if item in own]

    def start_others(self, kubernetes: str | None) -> None:
        if self._started or not self.jobs.all:
            return
        self._started = True
        flags = self._settings.flags(kubernetes)
        if deadline := self._settings.deadline_seconds():
            flags.append(f"--deadline={max(1, deadline - (time.monotonic() - self._began)):.0f}s")
        self.jobs.start([*flags, *self._settings.fail_fast_flags(), "--", *self._pytest_args])

    def complete(self, report: Report) -> list[tuple[verdict.Blame, str]]:
        """Add the other jobs' results to this one's. Gives what they hold against a pass."""
        problems: list[tuple[verdict.Blame, str]] = []
        report.setting.jobs = 1 + len(self.jobs.all)
        for job in self.jobs.all:
            if part := job.report:
                merge.absorb(report, part, job.folder)
                if not job.cut_short or part.verdict == "fail":
                    problems += merge.problem(part)
                if part.image.digest not in ("", report.image.digest):
                    problems.append(("host", f"{report.image.ref} changed during the run"))
            known = {test.id for test in report.tests}
            report.tests += [
                TestResult(id=id_, outcome="skipped", seconds=0, message=NOT_RUN)
                for id_ in job.assignment.tests
                if id_ not in known
            ]
        if shard := self._settings.shard_numbers():
            report.shard = Shard(
                index=shard[0],
                count=shard[1],
                planned=self._planned,
                code=identity.code(),
                inputs=identity.inputs(self._settings) if self._planned else "",
                command=report.command,
            )
            flag = f"bootgate run --shard {shard[0]}/{shard[1]}"
            report.command = report.command.replace("bootgate run", flag, 1)
        return problems

    def _assigned(self, required: Items) -> list[pytest.Item]:
        assignment = Assignment.model_validate_json(sys.stdin.read())
        self.records_behaviour = assignment.records_behaviour
        self.pace.meet_in(assignment.locks)
        if lost := sorted({*assignment.tests} - {*self._planned}):
            raise HostError(f"a job was given {lost[0]}, and did not find it")
        return [item for item in required if marks.identify(item) in assignment.tests]

    def _room(self, cluster: Cluster) -> int:
        if self._settings.why_one_cluster():
            return 1
        return capacity.clusters(cluster.profile, cluster.provider.site.engine)


def _recorder(parts: Sequence[Items]) -> int | None:
    """The first part that gets as far as the network; if it can be, one that has the enforcer.

    The enforcer's rules let pods through some firewalls, so behaviour is always recorded with it.
    """
    reaching = [
        number
        for number, part in enumerate(parts)
        if any("networked" in (each.stage, each.until) for each in map(Marks.of, part))
    ]
    return min(reaching, key=lambda n: not any(map(split.brings_enforcer, parts[n])), default=None)
