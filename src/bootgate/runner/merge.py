"""The reports of a run's jobs, or of its shards, as one."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TypeVar

from bootgate.core.errors import UsageError
from bootgate.report import text
from bootgate.report.behaviour import worst
from bootgate.report.finding import UNKNOWN
from bootgate.report.model import WHOLE_RUN, Report, TestResult
from bootgate.runner import verdict

T = TypeVar("T")
_WORST_FIRST = ("failed", "error", "skipped", "passed")
# They follow from the machine. The added tests are told by their content, in `Shard.inputs`.
_EACH_SHARDS_OWN = {"jobs", "nodes", "added_tests"}


def problem(part: Report) -> list[tuple[verdict.Blame, str]]:
    if part.verdict == "pass":
        return []
    if part.verdict == "fail":
        return [("cluster", part.reason)]
    return [("load" if part.overloaded else "host", part.reason)]


def absorb(whole: Report, part: Report, label: str) -> None:
    """All but the verdict. `label` names the part, and the subfolder that holds its bundles."""
    tests = {test.id: test for test in whole.tests}
    for test in part.tests:
        tests[test.id] = min(tests.get(test.id, test), test, key=_badness)
    whole.tests = list(tests.values())
    known = {(each.id, each.summary) for each in whole.findings}
    findings = [*whole.findings, *(f for f in part.findings if (f.id, f.summary) not in known)]
    whole.findings = [each for each in findings if each.id != UNKNOWN] or findings[:1]
    whole.bundles += [f"{label}/{name}" for name in part.bundles]
    whole.added = _joined(whole.added, part.added)
    whole.warnings = _joined(whole.warnings, part.warnings)
    whole.not_covered = _joined(whole.not_covered, part.not_covered)
    whole.reachability = _joined(whole.reachability, part.reachability)
    whole.components = part.components | whole.components
    whole.lost |= {name: lost for name, lost in part.lost.items() if name not in whole.timings}
    whole.timings, whole.timed_by = part.timings | whole.timings, part.timed_by | whole.timed_by
    whole.suite_tests = whole.suite_tests or part.suite_tests
    whole.inventory = whole.inventory or part.inventory
    whole.behaviour = whole.behaviour or part.behaviour
    whole.tried = worst([*part.tried.items(), *whole.tried.items()])
    whole.costs = part.costs | whole.costs
    later = max(0, _start(part) - _start(whole)) if part.started and whole.started else 0
    whole.timeline += [
        each.model_copy(
            update={
                "name": f"{label}: {each.name}",
                "start": round(each.start + later, 2),
                "end": round(each.end + later, 2),
            }
        )
        for each in part.timeline
    ]


def shards(given: Mapping[str, Report]) -> Report:
    """`given` holds each report under the place that it came from."""
    parts = _in_order(given)
    first = next(iter(parts.values()))
    assert first.shard
    whole = first.model_copy(deep=True, update={"bundles": [], "timeline": [], "shard": None})
    for index, part in parts.items():
        # They did not run side by side, so each one's timeline starts at 0.
        absorb(whole, part.model_copy(update={"started": ""}), folder_of(index))
        whole.booted &= part.booted
        # Then no timing is compared with one from a single machine.
        if part.host != first.host:
            whole.host.cpu = "several kinds"
    whole.seconds = max(part.seconds for part in parts.values())
    whole.command = first.shard.command
    whole.stopped_early = any(part.stopped_early for part in parts.values())
    ran = {test.id for test in whole.tests}
    whole.tests += [
        TestResult(id=name, outcome="skipped", seconds=0, message="not run: no shard reported it")
        for name in _joined(*(part.shard.planned for part in parts.values() if part.shard))
        if name not in ran
    ]
    # Or a waiver for another shard's failed test would ship this too.
    whole.tests += [
        TestResult(id=WHOLE_RUN, outcome="failed", seconds=0, message=part.reason)
        for part in parts.values()
        if part.verdict == "fail" and not (text.failed_tests(part) or part.stopped_early)
        if part.booted
    ][:1]
    problems = [each for part in parts.values() for each in problem(part)]
    if absent := [str(n) for n in range(1, first.shard.count + 1) if n not in parts]:
        said = f"shard {', '.join(absent)} of {first.shard.count} is missing"
        problems.insert(0, ("host", said))
    whole.verdict, whole.reason = verdict.decide(whole.tests, problems)
    return whole


def folder_of(index: int) -> str:
    return f"shard-{index}"


def _in_order(given: Mapping[str, Report]) -> dict[int, Report]:
    places: dict[int, str] = {}
    seen: dict[str, tuple[str, object]] = {}
    for place, report in given.items():
        if not report.shard and report.verdict == "error" and not report.started:
            # What a matrix leaves for a shard that could not be run.
            raise UsageError(f"{place}: {report.reason}")
        if not report.shard:
            raise UsageError(f"{place} is not the report of a run with --shard")
        if (index := report.shard.index) in places:
            raise UsageError(f"{places[index]} and {place} are both shard {index}")
        places[index] = place
        for what, value in _traits(report).items():
            other, expected = seen.setdefault(what, (place, value))
            if value != expected:
                shown = (
                    f": {expected} against {value}" if isinstance(value, (str, int, float)) else ""
                )
                raise UsageError(
                    f"{other} and {place} are not shards of one run; they differ in {what}{shown}"
                )
    return {index: given[places[index]] for index in sorted(places)}


def _traits(report: Report) -> dict[str, object]:
    assert report.shard
    setting = report.setting
    traits: dict[str, object] = {
        "the number of shards": report.shard.count,
        "bootgate's release": report.bootgate,
        "the suite": setting.suite,
        "--timeout-scale": setting.timeout_scale,
    }
    # A shard that broke down before it had an image knows no more, and is an error anyway.
    if report.shard.planned or report.verdict != "error":
        traits |= {
            "the image": report.image.digest,
            "the nodes' images": [node.image.digest for node in report.nodes],
            "the number of nodes": len(setting.nodes),
            "the architecture": report.host.arch,
            **{
                f"the setting {name}": value
                for name, value in setting.model_dump(exclude=_EACH_SHARDS_OWN).items()
            },
            "bootgate's code": report.shard.code,
            "the profile's settings, the cluster options or the added tests": report.shard.inputs,
            "the tests": report.shard.planned,
            "the number of --tests": len(setting.added_tests),
        }
    # One shard of a run records it, so a second record is of another run.
    if report.behaviour:
        traits["the behaviour that they recorded"] = report.behaviour
    return traits


def _badness(test: TestResult) -> int:
    return _WORST_FIRST.index(test.outcome)


def _joined(*lists: Sequence[T]) -> list[T]:
    return list({repr(each): each for items in lists for each in items}.values())


def _start(report: Report) -> float:
    return datetime.fromisoformat(report.started).timestamp()
