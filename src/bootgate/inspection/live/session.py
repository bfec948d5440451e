"""What a run or `up` learns about its cluster: the checks, the evidence and the causes."""

import re
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bootgate.cluster.model import Cluster
from bootgate.core import atomic, converge, events, interrupts, redact, scope
from bootgate.core.errors import BootgateError, ClusterError, HostError
from bootgate.core.failure import UNSAID, Failure
from bootgate.inspection import bundle as bundles
from bootgate.inspection import diagnose
from bootgate.inspection.live import kernel, node_checks
from bootgate.inspection.live.examine import examine
from bootgate.inspection.live.watcher import Watcher
from bootgate.inspection.rule import cause
from bootgate.machines.qemu.console import DoesNotBoot, Unentered
from bootgate.report import authorship
from bootgate.report.finding import UNKNOWN, Finding
from bootgate.report.model import NODE_CHECK, TestResult

_MOST_BUNDLES = 5
# New pods and their traffic are the dear part of the evidence, and show nothing about these.
_OF_THE_NODE = (
    *("unit-runs", "preflight", "pull-settings", "features", "pause-image", "closed"),
    *("job-runs", "heals", "orderly-shutdown"),
)
_COMEBACK_SECONDS = 120
_CONSOLE = "console.log"
# Container nodes draw these from the host, so a good image runs out of them too.
_SHARED = re.compile(r"too many open files|no space left|is full|inotify|cannot allocate", re.I)


class LiveDiagnosis:
    """Bundles are kept in `out`, if there is one."""

    def __init__(self, subject: Callable[[], Cluster | None], out: Path | None) -> None:
        self.watcher = Watcher(subject)
        self.bundles: list[str] = []
        self.checked: node_checks.Outcome | None = None
        # True once more tests could only fail at second hand.
        self.conclusive = False
        self.unentered_disk: tuple[str, str] | None = None
        self._subject, self._out = subject, out
        self._examinations: list[list[Finding]] = []
        self._last, self._probed = 0.0, False
        self._bundle: bundles.Bundle | None = None
        self._checking: Future[node_checks.Outcome] | None = None
        self._oopses: list[Finding] = []
        self._errors: list[BaseException] = []

    def check_nodes(self) -> None:
        """For when the machines take commands. In a throwaway container it overlaps the boot."""
        failed = self._checking and self._checking.done() and self._checking.exception()
        if (self._checking and not failed) or not (cluster := self._subject()):
            return
        with converge.patience(abort_if=None):
            self._checking = scope.background(lambda: self._check(cluster))
        if not node_checks.uses_throwaway(cluster):
            self._checking.exception()

    def finish_checks(self) -> None:
        """HostError if they could not be made, since nothing may pass unchecked."""
        if not (cluster := self._subject()):
            return
        if interrupts.received():
            if not (self._checking and self._checking.done() and not self._checking.exception()):
                return
        elif cluster.record.goal and not cluster.record.started and cluster.provider.site.engine:
            # The nodes never started; the image may still say why.
            self.check_nodes()
        elif self._checking and self._checking.exception() and node_checks.uses_throwaway(cluster):
            # They ran beside the boot, on a host that may have been saturated.
            self.check_nodes()
        if not self._checking:
            self.checked = node_checks.recall(cluster)
            if cluster.stage and not self.checked:
                raise HostError(
                    f"the node checks of {cluster.name} are missing or unreadable; make it anew"
                )
        elif error := self._checking.exception():
            if cluster.stage:
                raise HostError(f"the node checks could not be made: {error}")
            events.record("warning", f"the node checks could not be made: {error}")
        else:
            self.checked = self._checking.result()
            if cluster.record.kept:
                node_checks.remember(cluster, self.checked)
        for problems in self.checked.problems.values() if self.checked else ():
            for problem in (each for each in problems if not each.fails):
                events.record("warning", f"node check: {problem.finding}")

    def read_kernel_logs(self) -> None:
        """After each test, since a reboot or a new cluster takes the log with it."""
        if cluster := self._subject():
            self._oopses += [each for each in kernel.oopses(cluster) if each not in self._oopses]

    def note_boot(self, error: BaseException) -> None:
        """A disk that was never entered leaves no bundle. Its console stands in for one."""
        if not isinstance(error, Unentered):
            return
        self.unentered_disk = error.disk
        summary, *evidence = (line.strip() for line in redact.text(str(error)).splitlines())
        if self._out:
            atomic.write_text(self._out / _CONSOLE, authorship.stamped(redact.text(error.console)))
            evidence.append(f"the whole console is in {_CONSOLE}")
        seen = cause("disk-does-not-boot", None, summary, *evidence, permanent=True)
        self._examinations.append([seen.finding()] if isinstance(error, DoesNotBoot) else [])

    def hold(
        self,
        failure: str,
        failed_at: float,
        owner: str | None = None,
        error: BaseException | None = None,
    ) -> None:
        """Examine the cluster. Tests that fail together share one examination.

        `owner` is the test that failed, unless it is one that disturbs the cluster on purpose.
        """
        # An add-on that never became ready fails each of its later tests with the very same error.
        if error in self._errors:
            return
        self._errors += [error] if error else []
        cluster = self._subject()
        facts = error.failure if isinstance(error, ClusterError) else UNSAID
        told = {
            "failure": redact.text(failure),
            "failed": facts | Failure(seen=redact.text(facts.seen)),
        }
        probe = facts.wanted not in _OF_THE_NODE
        if self._bundle and failed_at < self._last and (self._probed or not probe):
            self._look_again(
                replace(self._bundle, about=self._bundle.about.model_copy(update=told))
            )
            return
        enough = self.conclusive or len(self._examinations) == _MOST_BUNDLES
        if not (cluster and cluster.record.started) or enough:
            return
        if concluded := self.watcher.conclusion:
            bundle = concluded.bundle
        else:
            try:
                with events.span("step", "collect evidence"), self.watcher.paused():
                    if cluster.was_rebooted and error and not isinstance(error, BootgateError):
                        _let_come_back(cluster)
                    bundle = examine(cluster, failure, owner=owner, probe=probe)
            except Exception as trouble:
                # The failure itself must still be reported.
                events.record("warning", f"no evidence could be collected: {trouble!r}")
                return
        bundle.about = bundle.about.model_copy(update=told)
        # The host's trouble is told by its own message.
        found = [e for e in diagnose(bundle) if e.id != UNKNOWN or not isinstance(error, HostError)]
        earlier = {(each[0].id, each[0].node) for each in self._examinations if each}
        if found and owner is not None and not bundle.about.faults:
            again = (found[0].id, found[0].node) in earlier and found[0].id != UNKNOWN
            self.conclusive = found[0].ends_the_wait or (again and not found[0].aside)
        self._examinations.append(found)
        self._save(bundle)
        self._bundle, self._last, self._probed = bundle, time.time(), probe or bool(concluded)

    def _look_again(self, bundle: bundles.Bundle) -> None:
        """The same evidence can show another cause beside the facts of another failure."""
        found, earlier = diagnose(bundle), self._examinations[-1]
        if not found or found[0].symptom or found[0] in earlier:
            return
        if all(each.symptom for each in earlier):
            self._examinations[-1] = found
            self._save(bundle)
        else:
            earlier.append(found[0])

    @property
    def findings(self) -> list[Finding]:
        """Those of the first failure first, then what later ones and the checks add."""
        kept: list[Finding] = []
        checked = self._check_findings()
        sure = any(each.ends_the_wait for found in self._examinations[:1] for each in found)
        # What a check has found says more than a symptom does.
        leading = [] if sure else [each for each in checked if not each.aside]
        for found in (leading, *self._examinations, checked):
            known = {(each.id, node) for each in kept for node in (each.node, None)}
            new = {each.id for each in found if (each.id, each.node) not in known}
            roots = {each.id for each in found if each.id in new and not each.consequence_of}
            kept += [each for each in found if (each.consequence_of or each.id) in roots]
        return [each for each in kept if each.id != UNKNOWN] or kept[:1]

    @property
    def explains(self) -> bool:
        """Whether a cause has been found that is sure to be the cluster's and not the host's."""
        sure = (each for each in self.findings if each.ends_the_wait)
        return any(not _SHARED.search(" ".join((e.summary, *e.evidence))) for e in sure)

    def failed_checks(self) -> list[TestResult]:
        """As tests. Those that passed show in the timeline alone."""
        ended = self._checking and self._checking.done() and not self._checking.exception()
        checked = self.checked or (self._checking.result() if self._checking and ended else None)
        every = checked.problems if checked else {}
        failed = {name: [p.finding for p in every[name] if p.fails] for name in every}
        failed["kernel"] = [*failed.get("kernel", ()), *self._oopses]
        said = {name: "\n".join(dict.fromkeys(map(str, failed[name]))) for name in failed}
        return [
            TestResult(id=NODE_CHECK + name, outcome="failed", seconds=0, message=message)
            for name, message in said.items()
            if message
        ]

    def _check_findings(self) -> list[Finding]:
        every = self.checked.problems.values() if self.checked else ()
        found = [problem.finding for problems in every for problem in problems if problem.fails]
        return found + [each for each in self._oopses if str(each) not in map(str, found)]

    def _check(self, cluster: Cluster) -> node_checks.Outcome:
        with events.span("step", "check the node image") as step:
            outcome = node_checks.run(cluster)
            step.detail = ", ".join(outcome.problems)
        if any(outcome.problems.values()):
            self.watcher.hurry()
        return outcome

    def _save(self, bundle: bundles.Bundle) -> None:
        if not self._out:
            return
        name = f"evidence-{len(self._examinations)}.tar.gz"
        try:
            bundles.save(bundle, self._out / name)
            self.bundles += [name] * (name not in self.bundles)
        except BootgateError as error:
            events.record("warning", f"the evidence was not kept: {error}")


def _let_come_back(cluster: Cluster) -> None:
    """An assertion gave the nodes no time, and what is still starting is not why it failed."""
    with suppress(ClusterError):
        converge.converge(*cluster.health(), timeout=_COMEBACK_SECONDS)
