"""From what was seen to whether a fault, and each scenario, is proven."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from bootgate.core.errors import ClusterError, HostError
from bootgate.report.model import TestResult
from selftest.prove import scenarios
from selftest.prove.model import Attempt, KnownFault

Result = Literal[
    "caught", "harmless", "green", "not run", "not tried", "error", "missed", "no effect",
    "misnamed",
    "red",
]  # fmt: skip
PROVEN = ("caught", "harmless", "green")


@dataclass(frozen=True)
class Row:
    fault: KnownFault
    attempt: Attempt | None
    result: Result
    why: str = ""


@dataclass(frozen=True)
class Coverage:
    # By scenario, the faults that failed it.
    failed_by: Mapping[str, Sequence[str]]
    # Scenarios that are left to faults which this host cannot run.
    out_of_reach: Sequence[str]
    unproven: Sequence[str]


def row(fault: KnownFault, attempt: Attempt | None) -> Row:
    return Row(fault, attempt, *_judge(fault, attempt))


def coverage(rows: Sequence[Row], functions: Sequence[str]) -> Coverage:
    failed_by: dict[str, list[str]] = {}
    for each in rows:
        # Without the sign, a failure may have had any cause.
        if each.attempt and each.attempt.took_effect and each.fault.group != "control":
            failed = (test for test in each.attempt.tests if fails_by_itself(test))
            names = [test.id for test in failed]
            # A scenario that only records is proven by what a gate makes of its record.
            names += each.fault.catchers if each.fault.behaviour and each.result == "caught" else ()
            for name in {*map(scenarios.function_of, names)} & {*functions}:
                failed_by.setdefault(name, []).append(each.fault.name)
    rest = [name for name in functions if name not in failed_by]

    def is_out_of_reach(name: str) -> bool:
        aimed = (r for r in rows if name in map(scenarios.function_of, r.fault.catchers))
        return {each.result for each in aimed} == {"not run"}

    far = [name for name in rest if is_out_of_reach(name)]
    return Coverage(failed_by, far, [name for name in rest if name not in far])


def fails_by_itself(test: TestResult) -> bool:
    return test.outcome == "failed"


def exit_code(rows: Sequence[Row], covered: Coverage | None) -> int:
    results = {each.result for each in rows} - {*PROVEN, "not run"}
    if results - {"error", "not tried"}:
        return ClusterError.exit_code
    if results or not any(each.result in PROVEN for each in rows):
        return HostError.exit_code
    return ClusterError.exit_code if covered and covered.unproven else 0


def _judge(fault: KnownFault, attempt: Attempt | None) -> tuple[Result, str]:
    if not attempt:
        return "not tried", ""
    if attempt.obstacle:
        return "not run", attempt.obstacle
    if attempt.error or not attempt.runs:
        return "error", attempt.error
    run = attempt.runs[0]
    if run.code not in (0, 1):
        return "error", f"the run exited {run.code}: {run.reason}"
    if fault.group == "control":
        if run.code or attempt.findings or not attempt.took_effect:
            return "red", run.reason or attempt.sign
        return "green", ""
    if run.code == 0 and fault.harmless and attempt.healed:
        return "harmless", fault.harmless
    if not attempt.took_effect:
        return "no effect", attempt.sign
    if fault.behaviour:
        if run.code:
            return "red", run.reason
        unseen = [name for name in fault.behaviour if name not in attempt.worse]
        return ("missed", f"{unseen[0]} was not found worse") if unseen else ("caught", "")
    if run.code == 0:
        return "missed", "the run passed"
    for name in () if fault.by_node_check else fault.catchers:
        cases = [test for test in attempt.tests if scenarios.is_case_of(test.id, name)]
        if any(test.outcome == "passed" for test in cases):
            return "missed", f"{name} passed"
        # A field failure may well stop the run before a test starts. A saboteur is for the test.
        if fault.group != "field" and not any(map(fails_by_itself, cases)):
            return "missed", f"{name} did not get to its own assertion"
    first = attempt.findings[0].id if attempt.findings else "nothing"
    if fault.group in ("field", "founding") and first not in fault.causes:
        return "misnamed", f"{first} was named, not {' or '.join(fault.causes) or 'its cause'}"
    return "caught", ""
