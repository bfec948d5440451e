"""What the gate settles before any boot: what it has run before, and what runs beside what."""

import dataclasses
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field

from bootgate.cluster import lifecycle
from bootgate.core import interrupts
from bootgate.core.errors import BootgateError, ClusterError, HostError
from bootgate.gate import seen
from bootgate.gate.runs import Course, Source
from bootgate.inspection.live import node_checks
from bootgate.report import terminal
from bootgate.report.model import Image, Report
from bootgate.rollout import plan as plans
from bootgate.runner import capacity, child, reporting, risks
from bootgate.runner.settings import RunSettings

ROLLOUT = "rollout"
# Two for each side's boot, whose times are compared.
_CORES_FOR_BOTH = 4
# Shows progress, and takes interrupts.
Working = Callable[[], AbstractContextManager[None]]


@dataclass
class Preparation:
    settings: RunSettings
    working: Working
    notes: list[str] = field(default_factory=list)
    baseline_image: Image | None = None
    _room: int = 1
    # The Kubernetes version of each side, by its role, once it is known.
    _versions: dict[str, str] = field(default_factory=dict)
    # Likewise, for --fail-fast.
    _inventories: dict[str, dict[str, str]] = field(default_factory=dict)

    def sides(
        self, new: Source, old: Source | None, *, fresh: bool, rollout: bool
    ) -> tuple[Source, Source | None, Course]:
        self._versions = {s.role: s.stored.setting.kubernetes for s in (new, old) if s and s.stored}
        if old and not new.stored and (rollout or not old.stored or self.settings.fail_fast):
            # A candidate that cannot be used is refused now, and not after a whole run.
            self._fetch(new)
        if old and not old.stored:
            self.baseline_image, key = self._fetch(old)
            if known := None if fresh else seen.recall(key):
                old = dataclasses.replace(old, stored=known)
                self.notes.append(
                    f"The baseline was not run again: this is its report of {known.started}, from "
                    "the same image, inputs, bootgate and host. --fresh-baseline runs it anew."
                )
                terminal.say(f"\n== baseline: its report of {known.started} is used", style="bold")
        versions = self._versions.get("baseline", ""), self._versions.get("candidate", "")
        if rollout and all(versions):
            plans.require_supported(*versions)
        asked = self.settings
        room = asked.jobs or self._room
        two_runs = bool(old and not (old.stored or new.stored or asked.fail_fast))
        both = two_runs and min(room, capacity.cores()) >= _CORES_FOR_BOTH
        jobs = ["--jobs", str(room // 2 if both else room)] if both or asked.jobs else []
        known_file = old.folder / "report.json" if old and old.stored else None
        fast = dataclasses.replace(
            asked, gate_baseline=known_file, gate_changed=self._changed_parts(old)
        ).fail_fast_flags()
        new = dataclasses.replace(new, first_flags=["--brief", *jobs, *fast])
        old = old and dataclasses.replace(old, first_flags=["--brief", *jobs])
        roll = (lambda: self._roll_out(old, new)) if rollout and old else None
        return new, old, Course(asked.fail_fast, both, roll)

    def _changed_parts(self, old: Source | None) -> tuple[str, ...]:
        before = old.stored.inventory if old and old.stored else self._inventories.get("baseline")
        after = self._inventories.get("candidate")
        return tuple(risks.changed_parts(before, after)) if before and after else ()

    def _fetch(self, side: Source) -> tuple[Image | None, str]:
        """Its image, and the key of its report. A disk that does not boot has neither."""
        own, late = side.settings, f"the gate's deadline came before the {side.role} was fetched"
        with (
            self.working(),
            interrupts.until(side.due, late),
            suppress(ClusterError),
            lifecycle.new(own.cluster) as cluster,
        ):
            self._room = capacity.clusters(cluster.profile, cluster.provider.site.engine)
            self._versions[side.role] = str(cluster.image.kubernetes)
            key = seen.key(own, cluster.image.digest, reporting.host_facts(cluster))
            if own.fail_fast and cluster.provider.site.engine and not cluster.profile.vm:
                # It only decides an order, and the run will say what is wrong.
                with suppress(BootgateError):
                    self._inventories[side.role] = node_checks.run(cluster).inventory
            return reporting.image_of(cluster.image), key
        return None, ""

    def _roll_out(self, old: Source, new: Source) -> Report:
        terminal.say("\n== rollout from the baseline to the candidate", style="bold")
        asked = self.settings
        options = dataclasses.replace(asked.cluster, kubernetes=None)
        start, end = (s.image or (s.stored and s.stored.image.ref) for s in (old, new))
        arguments = [
            *(f"--from={start}", f"--to={end}", *options.argv()),
            *(f"--timeout-scale={asked.timeout_scale:g}", *new.limit()),
        ]
        report = child.run(arguments, asked.out / ROLLOUT, ROLLOUT)
        tested = {side.stored.image.digest for side in (old, new) if side.stored}
        rolled = {each.image.digest for each in report.nodes} | {report.image.digest}
        if report.verdict != "error" and report.booted and tested - rolled:
            raise HostError("the images of the rollout are no longer the ones that were tested")
        return report
