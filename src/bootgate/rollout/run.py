"""A rollout as a run, so that it has a run's diagnosis, blame, reports and clean-up."""

import dataclasses
import functools
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from bootgate.cluster import lifecycle
from bootgate.report.model import NodeRan, Report
from bootgate.rollout import plan as plans
from bootgate.rollout.plan import Plan, Step
from bootgate.rollout.steps import Rollout
from bootgate.runner import marks, reporting
from bootgate.runner.run import Run
from bootgate.runner.settings import RunSettings

SCENARIO = Path(__file__).with_name("scenario.py")


class RolloutRun(Run):
    """It is a pytest plugin too."""

    def __init__(self, asked: Plan, settings: RunSettings) -> None:
        old = asked.cluster(asked.old)
        super().__init__(
            dataclasses.replace(settings, cluster=old, fail_fast=True, jobs=1, measure=True)
        )
        self.pytest_args, self._plan.chained = [], True
        self._asked, self._steps = asked, asked.steps()
        self._rollout: Rollout | None = None
        # Whether the new image has a part in what is being done, and so can be at fault.
        self._tries_new_image = False

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        calls = [functools.partial(self._take, step) for step in self._steps]
        metafunc.parametrize("step", calls, ids=map(str, self._steps))

    def plan(self, items: list[pytest.Item], shuffle: int | None) -> list[pytest.Item]:
        for item, step in zip(items, self._steps, strict=True):
            item.stash[marks.ID] = f"rollout::{step}"
        self.selection, self.own_tests = "", False
        asked = self._asked
        # An image that is only a version may have to be built, so the other is looked at first.
        old_version, new_version = asked.declared(asked.old), asked.declared(asked.new)
        if old_version and not new_version:
            with self._getting_new_image(), lifecycle.new(asked.cluster(asked.new)) as unbooted:
                plans.require_supported(old_version, str(unbooted.image.kubernetes))
        planned, cluster = super().plan(items, shuffle), self.manager.cluster
        assert cluster
        if new_version:
            plans.require_supported(str(cluster.image.kubernetes), new_version)
        with self._getting_new_image():
            new = cluster.group.image(asked.wanted)
        plans.require_supported(str(cluster.image.kubernetes), str(new.kubernetes))
        cluster.provider.check([new] * len(cluster.nodes))
        self._rollout = Rollout(self._asked, cluster, new, self._stack)
        return planned

    @contextmanager
    def _getting_new_image(self) -> Iterator[None]:
        self._tries_new_image = True
        yield
        self._tries_new_image = False

    def _take(self, step: Step) -> None:
        __tracebackhide__ = True
        assert self._rollout
        self._tries_new_image = step.tries_new_image
        if step is self._steps[0] and (cluster := self.manager.cluster):
            # A rollout that a saturated host has spoilt begins again, on a new cluster.
            self._rollout = Rollout(self._asked, cluster, self._rollout.new, self._stack)
        self._rollout.take(step)

    def _report(self) -> Report:
        report = super()._report()
        report.setting.suite, report.setting.rollout = "", self._asked.strategy
        report.stopped_early = False
        if report.verdict == "fail" and not self._tries_new_image:
            report.verdict = "error"
            report.reason = (
                f"the old cluster failed before the new image took part: {report.reason}"
            )
        if rollout := self._rollout:
            report.rollout, report.image = rollout.done, reporting.image_of(rollout.new)
            report.setting.kubernetes = str(rollout.new.kubernetes)
            report.setting.nodes = list(rollout.ran)
            report.nodes = [
                NodeRan(name=name, kubernetes=str(each.kubernetes), image=reporting.image_of(each))
                for name, each in rollout.ran.items()
            ]
        return report

    def _command(self, *selection: str) -> str:
        asked, scale = self._asked, self.settings.timeout_scale
        words = ["--from", asked.old, "--to", asked.new, "--strategy", asked.strategy]
        words += ["--no-drain"] * (not asked.drain) + [f"--timeout-scale={scale:g}"] * (scale != 1)
        return shlex.join(["bootgate", "rollout", *words, *asked.options.argv()])
