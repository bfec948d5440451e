"""Does an idle node cost more than the baseline's, beyond the noise, and what is it that does?"""

from collections.abc import Sequence

from bootgate.gate import timing
from bootgate.gate.model import Timing
from bootgate.report.behaviour import Gap
from bootgate.report.costs import IDLE_CPU, IDLE_MEMORY, UNITS, Idle
from bootgate.report.model import Report

# How much of each counts as a second does in a timing.
_SCALES = {IDLE_CPU: 4, IDLE_MEMORY: 6}
# On a host that is wholly taken up, the same work can need twice the processor time.
_MOST_INFLATED = 0.5
_MOST_NAMED = 3


def judge(baseline: Sequence[Report], candidate: Sequence[Report]) -> list[Timing]:
    """Each side's first run, and then its repeats."""
    old, new = (
        [run.costs.idle for run in side if run.costs.idle] for side in (baseline, candidate)
    )
    if not (baseline[0].costs.idle and candidate[0].costs.idle):
        return []
    # Memory does not depend on the processor's model, which varies among CI runners.
    ignored = {IDLE_CPU: (), IDLE_MEMORY: ("CPU",)}
    return [
        _judged(name, old, new)
        for name in UNITS
        if not timing.obstacles(baseline[0], candidate[0], ignoring=ignored[name])
    ]


def gaps(baseline: Report, candidate: Report) -> list[Gap]:
    """For a baseline from before it was measured. One of a smaller suite is only noted."""
    if baseline.costs.idle or not (idle := candidate.costs.idle):
        return []
    known = {*(test.id for test in baseline.tests), *(gap.what for gap in baseline.not_covered)}
    if idle.test in known or baseline.setting.suite != candidate.setting.suite:
        return []
    return [Gap(side="suite", why="the baseline did not measure what an idle node costs")]


def _judged(name: str, baseline: Sequence[Idle], candidate: Sequence[Idle]) -> Timing:
    if len(baseline) == 1:
        candidate = [candidate[0], *(_warmed(e, candidate[0], baseline[0]) for e in candidate[1:])]

    def total(idle: Idle) -> float:
        return sum(idle.uses.get(name, {}).values())

    def least(idle: Idle) -> float:
        """With no more of other work on the host than the baseline had."""
        busier = max(0, idle.lost - baseline[0].lost) if name == IDLE_CPU else 0
        return round(total(idle) * (1 - _MOST_INFLATED * busier))

    found = timing.judge(name, [*map(total, baseline)], [*map(least, candidate)], _SCALES[name])
    old, new = (min(side, key=total).uses.get(name, {}) for side in (baseline, candidate))
    more = {owner: amount - old.get(owner, 0) for owner, amount in new.items()}
    most = sorted(more, key=lambda owner: -more[owner])[:_MOST_NAMED]
    found.unit = UNITS[name]
    found.why = ", ".join(
        f"{owner} uses {new[owner]:.0f} {found.unit} ({old.get(owner, 0):.0f} on the baseline)"
        for owner in most
        if found.status != "ok" and more[owner] >= more[most[0]] / 4
    )
    return found


def _warmed(repeat: Idle, first: Idle, stored: Idle) -> Idle:
    """A repeat has a fresh node, and a stored baseline had one that the suite had used.

    What the fresh one saves in one unit must not hide what another has gained.
    """
    memory = repeat.uses.get(IDLE_MEMORY, {})
    before, usual = (each.uses.get(IDLE_MEMORY, {}) for each in (first, stored))
    floors = {owner: min(amount, before.get(owner, 0)) for owner, amount in usual.items()}
    raised = {owner: max(floor, memory.get(owner, 0)) for owner, floor in floors.items()}
    return repeat.model_copy(update={"uses": repeat.uses | {IDLE_MEMORY: memory | raised}})
