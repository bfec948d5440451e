"""Try one fault: stage it, watch for its sign, and run the suite against it."""

import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bootgate.cluster import bootstrap, lifecycle
from bootgate.cluster import record as records
from bootgate.cluster.model import Cluster
from bootgate.config.profile.options import ClusterOptions
from bootgate.core import events, interrupts, scope
from bootgate.core.converge import Condition, NotConverged, Seen, converge
from bootgate.core.errors import BootgateError, HostError
from bootgate.gate import idle
from bootgate.inspection import compare
from bootgate.machines.qemu import programs as qemu
from bootgate.report import files
from bootgate.runner import child
from selftest.prove import fault_options, scenarios
from selftest.prove.baselines import Baselines
from selftest.prove.model import Attempt, KnownFault, SuiteRun
from selftest.prove.results import StoredResults, fingerprint
from selftest.prove.sabotage import agents
from selftest.prove.shared_cluster import SharedCluster

_KEPT = re.compile(r"^kept (\S+); remove it with", re.MULTILINE)
_PROGRESS = re.compile(r" *\d+:\d\d  (.+)")
_RECOVERY_SECONDS = 90


@dataclass(frozen=True)
class Trials:
    stored: StoredResults
    bench: SharedCluster
    baselines: Baselines
    assets: Path | None
    # Give every fault a new cluster.
    fresh: bool
    timeout_scale: float

    def make(self, fault: KnownFault) -> Attempt:
        attempt = Attempt(fingerprint=fingerprint(), timeout_scale=self.timeout_scale)
        options = fault_options.plain_options(fault, self.assets)
        # The run is told where its reports go, so that folder must not bear the fault's name.
        with tempfile.TemporaryDirectory(prefix="bootgate-") as folder:
            trial = _Trial(fault, options, attempt, self.bench, Path(folder))
            try:
                attempt.obstacle = _obstacle(fault, options)
                if fault.boot and not attempt.obstacle:
                    trial.born_with_it(self.baselines)
                elif not attempt.obstacle:
                    trial.on_the_bench(self.fresh)
            except BootgateError as error:
                attempt.error = str(error)
            self.stored.put(fault.name, attempt, Path(folder))
        return attempt


def _obstacle(fault: KnownFault, options: ClusterOptions) -> str:
    """Only what a host may well lack. If the default cluster cannot be had, that is an error."""
    if fault.boot and fault.boot.disk:
        return qemu.obstacle() or ""
    if fault.profile.endswith("-flannel") and not fault.kubernetes:
        return ""
    try:
        with lifecycle.new(options) as cluster:
            bootstrap.gather(cluster)
    except HostError as error:
        return str(error)
    return ""


@dataclass(frozen=True)
class _Trial:
    fault: KnownFault
    options: ClusterOptions
    attempt: Attempt
    bench: SharedCluster
    folder: Path

    def on_the_bench(self, fresh: bool) -> None:
        with self.bench.healthy(self.options, self.fault.stage) as cluster:
            damage = scope.Scope()
            try:
                with damage.active():
                    with events.span("step", f"stage: {self.fault.what}"):
                        sign = self.fault.staging(cluster)
                    agents.repeat(lambda: self._look_for(sign), every=2)
                    self._run(["--name", cluster.name], self._catchers())
                    self._run_the_rest(cluster.name)
                    self._conclude(sign)
            finally:
                failures = damage.close()
            for failure in failures:
                if not isinstance(failure, BootgateError):
                    raise failure
                events.record("warning", f"the fault was not cleanly undone: {failure}")
            if not (failures or fresh or self.fault.spoils) and _has_recovered(cluster):
                self.bench.is_sound(cluster.name, self.options)

    def born_with_it(self, baselines: Baselines) -> None:
        assert self.fault.boot
        self.bench.clear()
        before = self.fault.behaviour and baselines.of(self.fault, self.options, self.folder)
        options = fault_options.boot_options(self.options, self.fault.boot, self.folder)
        with fault_options.on_its_disk(options, self.fault.boot, self.folder) as options:
            self._boot_and_run(options)
        if before:
            after = files.read(self.folder / "run-1")
            found, costs = compare.between(before, after).differences, idle.judge([before], [after])
            self.attempt.worse = [each.name for each in found if each.needs_acceptance]
            self.attempt.worse += [each.name for each in costs if each.status == "slower"]

    def _boot_and_run(self, options: ClusterOptions) -> None:
        try:
            try:
                self._run([*options.argv(), "--keep"], self._catchers())
            finally:
                log = self.folder / "run-1.log"
                if kept := log.exists() and _KEPT.search(log.read_text(errors="replace")):
                    self.bench.own(kept[1])
            if kept:
                self._run_the_rest(kept[1])
            with _nodes_of(kept[1] if kept else None, options) as cluster, cluster.scope.active():
                self._conclude(self.fault.staging(cluster))
        finally:
            self.bench.clear()

    def _catchers(self) -> list[str]:
        return [scenarios.identify(name) for name in self.fault.catchers]

    def _run_the_rest(self, cluster: str) -> None:
        """A run stops early once it knows the cause, so those that it left out get another."""
        while left := self.attempt.runs[-1].left_out:
            self._run(["--name", cluster], left)

    def _run(self, where: Sequence[str], tests: Sequence[str]) -> SuiteRun:
        name, began = f"run-{len(self.attempt.runs) + 1}", time.monotonic()
        out, log = self.folder / name, self.folder / f"{name}.log"
        suite = "full" if tests else "smoke"
        scale = self.attempt.timeout_scale
        arguments = [*where, f"--suite={suite}", f"--out={out}", f"--timeout-scale={scale}"]
        with events.span("step", "bootgate run"):
            code = child.logged(["run", *arguments, "--jobs=1", "--", *tests], log, _show)
        if not (out / "report.json").exists():
            raise HostError(f"the run exited {code}: {log.read_text(errors='replace')[-600:]}")
        report = files.read(out)
        run = SuiteRun(
            code=code,
            seconds=round(time.monotonic() - began, 1),
            reason=report.reason,
            tests=report.tests,
            findings=report.findings,
            bundles=[f"{name}/{bundle}" for bundle in report.bundles],
        )
        self.attempt.runs.append(run)
        self.attempt.kubernetes, self.attempt.load = report.setting.kubernetes, os.getloadavg()[0]
        return run

    def _look_for(self, sign: Condition) -> Seen:
        """A sign may pass with the run's pods, so the first sighting is kept."""
        if not self.attempt.took_effect:
            seen = sign.observe()
            if seen.ok or not self.attempt.took_effect:
                self.attempt.took_effect, self.attempt.sign = seen.ok, f"{sign.wants}: {seen.text}"
        return Seen(self.attempt.took_effect, self.attempt.sign)

    def _conclude(self, sign: Condition) -> None:
        with suppress(NotConverged):
            converge(Condition(sign.wants, lambda: self._look_for(sign)), timeout=45)
        if self.fault.harmless and self.attempt.runs[0].code == 0:
            # Not `observe`: a sign that cannot be looked at has not been shown to be gone.
            self.attempt.healed = not sign.look().ok


def _show(line: str) -> None:
    """On a busy host a run waits for minutes before it blames anything, and should say so."""
    if progress := _PROGRESS.match(line):
        events.record("note", f"run: {progress[1]}")


@contextmanager
def _nodes_of(kept: str | None, options: ClusterOptions) -> Iterator[Cluster]:
    """A run that refuses the image starts no node, so the damage is then shown on new ones."""
    if kept and (record := records.find(kept)) and record.started:
        with lifecycle.existing(kept, hold=True) as cluster:
            yield cluster
        return
    with lifecycle.new(options) as cluster:
        cluster.group.start(cluster.images)
        yield cluster


def _has_recovered(cluster: Cluster) -> bool:
    # The run may have taken it on to a later stage.
    cluster.record.stage = records.load(cluster.name).stage
    try:
        converge(*cluster.health(), timeout=_RECOVERY_SECONDS)
    except NotConverged as error:
        events.record("warning", f"the next fault gets a new cluster: {error}")
        return False
    return not interrupts.received()
