"""From the selected tests to those that this process runs, in their order and their waves."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import pytest

from bootgate.cluster.model import Cluster
from bootgate.core import events
from bootgate.core.errors import HostError
from bootgate.report.model import NotCovered
from bootgate.runner import marks, order, suites
from bootgate.runner.marks import Marks
from bootgate.runner.settings import RunSettings
from bootgate.runner.waves import Wave, can_overlap, foreign_fixtures

Items = Sequence[pytest.Item]


@dataclass
class Plan:
    not_covered: list[NotCovered] = field(default_factory=list)
    # Every test of the suite, whichever were selected.
    suite_tests: list[str] = field(default_factory=list)
    tests: list[pytest.Item] = field(default_factory=list)
    wave_of: dict[pytest.Item, Wave] = field(default_factory=dict)
    # Each test builds on those before it, so none can be repeated but with all, on a new cluster.
    chained: bool = False

    @property
    def waves(self) -> set[Wave]:
        return set(self.wave_of.values())

    @property
    def has_standing_pods(self) -> bool:
        return any(item.get_closest_marker("standing") for item in self.tests)

    def required(self, items: Items, cluster: Cluster) -> list[pytest.Item]:
        """Those that can run on this cluster. The others are listed as not covered."""
        reasons = {item: marks.ruled_out(item, cluster) for item in items}
        gaps = {
            item: NotCovered(what=marks.identify(item), why=why, avoidable=not reasons[item])
            for item in items
            if (why := reasons[item] or marks.too_late(item, cluster))
        }
        self.not_covered = list(gaps.values())
        if len(gaps) == len(items):
            raise HostError(f"no selected test can run here: {self.not_covered[0].why}")
        return [item for item in items if item not in gaps]

    def list_suite(self, items: Items, settings: RunSettings, *, narrowed: bool) -> None:
        """`narrowed` if pytest was given arguments, so that its list need not be the suite's."""
        found = [marks.identify(item) for item in items]
        if settings.job or settings.canary or not (narrowed or settings.tests):
            self.suite_tests = found
            return
        ours = suites.members(settings.suite, settings.name, settings.cluster.profile)
        if not narrowed and (lost := sorted({*ours} - {*found})):
            raise HostError(f"something among the added tests has deselected {lost[0]}")
        self.suite_tests = list(dict.fromkeys([*ours, *([] if narrowed else found)]))

    def arrange(self, items: Items, *, broad_first: bool, shuffle: int | None) -> None:
        for step in order.steps(items, broad_first=broad_first, shuffle=shuffle):
            self.tests += step
            self.regroup(step)
            overlaps = Marks.of(step[0]).wave is not None
            if overlaps and (names := foreign_fixtures(step[0])):
                said = f"tests that use the fixture {names[0]} run one by one, despite `overlap`"
                events.record("warning", said)

    def rearrange(self, items: Items) -> Items:
        """Tests that have run, in the order and in new waves for another cluster."""
        steps = order.steps(items, broad_first=False, shuffle=None)
        for step in steps:
            self.regroup(step)
        return list(itertools.chain(*steps))

    def regroup(self, step: Items) -> None:
        """A wave runs once, so those of its tests that are to run again need a new one."""
        if can_overlap(step[0]):
            members = [each for each in step if isinstance(each, pytest.Function)]
            self.wave_of.update(dict.fromkeys(step, Wave(members)))

    def steps(self, items: Items) -> list[Items]:
        """What is tried as one: a wave, a test that runs alone, or the whole chain."""
        if self.chained and items:
            return [items]
        grouped = itertools.groupby(items, lambda item: self.wave_of.get(item, item))
        return [list(step) for _, step in grouped]
