"""A proof passes only for what was seen."""

import dataclasses

import pytest

from bootgate.report.finding import Finding
from bootgate.report.model import TestResult
from selftest.prove import judge, table
from selftest.prove.model import Attempt, KnownFault, SuiteRun
from selftest.prove.results import fingerprint

FAULT = KnownFault("port", "field", "", None, ["test_a", "test_b[x]"], "flannel#1", ["blocked"])
SABOTEUR = dataclasses.replace(FAULT, group="saboteur", causes=[])
CONTROL = dataclasses.replace(FAULT, group="control", catchers=[], causes=[])
SHRUGGED_OFF = dataclasses.replace(FAULT, harmless="the next pod fixes it")


def run(code=1, a="failed", b="failed", named=("blocked",)):
    outcomes = {"f.py::test_a[1]": a, "f.py::test_b[x]": b}
    return SuiteRun(
        code=code,
        seconds=7,
        tests=[TestResult(id=i, outcome=o, seconds=1) for i, o in outcomes.items() if o],
        findings=[Finding(id=name, summary="") for name in named],
    )


def attempt(*runs, **fields):
    return Attempt(**{"fingerprint": fingerprint(), "took_effect": True, "runs": runs, **fields})


GREEN = run(0, "passed", "passed", ())


def test_scenarios_run_again_only_if_another_one_failed():
    unchecked = run(a="skipped", b="skipped")
    unchecked.tests.append(TestResult(id="node-checks::units", outcome="failed", seconds=0))

    assert run(b="skipped").left_out == ["f.py::test_b[x]"]
    assert run(a="error", b="skipped").left_out == unchecked.left_out == []


@pytest.mark.parametrize(
    ("fault", "seen", "result", "code"),
    [
        (FAULT, attempt(run()), "caught", 0),
        (FAULT, attempt(run(a="error", b="skipped")), "caught", 0),
        (FAULT, attempt(GREEN), "missed", 1),
        (FAULT, attempt(run(b="passed")), "missed", 1),
        (FAULT, attempt(run(b="skipped"), run(0, None, "passed")), "missed", 1),
        (FAULT, attempt(run(named=())), "misnamed", 1),
        (FAULT, attempt(run(named=("other", "blocked"))), "misnamed", 1),
        (FAULT, attempt(run(), rediagnosed=[]), "misnamed", 1),
        (FAULT, attempt(run(), took_effect=False), "no effect", 1),
        (FAULT, attempt(GREEN, took_effect=False, healed=True), "no effect", 1),
        (FAULT, attempt(run(3)), "error", 3),
        (FAULT, attempt(run(), error="the engine died"), "error", 3),
        (FAULT, None, "not tried", 3),
        (FAULT, attempt(obstacle="no images"), "not run", 3),
        (SHRUGGED_OFF, attempt(GREEN, healed=True), "harmless", 0),
        (SHRUGGED_OFF, attempt(GREEN), "missed", 1),
        (SABOTEUR, attempt(run(named=())), "caught", 0),
        (SABOTEUR, attempt(run(a="error", b="skipped")), "missed", 1),
        (CONTROL, attempt(GREEN), "green", 0),
        (CONTROL, attempt(run(0, "passed", "passed")), "red", 1),
        (CONTROL, attempt(run(named=())), "red", 1),
    ],
)
def test_result_and_exit_code(fault, seen, result, code):
    row = judge.row(fault, seen)

    assert (row.result, judge.exit_code([row], None)) == (result, code)


def test_fault_that_cannot_run_here_fails_no_proof():
    rows = [judge.row(FAULT, attempt(run())), judge.row(FAULT, attempt(obstacle="no images"))]

    assert judge.exit_code(rows, None) == 0


@pytest.mark.parametrize(
    ("seen", "unproven"),
    [
        (attempt(run()), []),
        (attempt(run(b="error")), ["test_b"]),
        (attempt(run(b="skipped"), run(a=None)), []),
        (attempt(run(), took_effect=False), ["test_a", "test_b"]),
    ],
)
def test_scenario_counts_only_if_it_failed_by_itself_under_a_fault_that_bit(seen, unproven):
    rows = [judge.row(FAULT, seen)]
    covered = judge.coverage(rows, ["test_a", "test_b"])

    assert covered.unproven == unproven
    assert judge.exit_code(rows, covered) == bool(unproven)


def test_scenario_that_no_fault_aims_at_is_never_excused():
    covered = judge.coverage([judge.row(FAULT, attempt(obstacle="no"))], ["test_a", "test_new"])

    assert (covered.out_of_reach, covered.unproven) == (["test_a"], ["test_new"])


def test_table_labels_reconstructions_and_old_results_and_keeps_log_text_as_text():
    seen = attempt(run(), sign="a | b\n<script>\x1b[2J", fingerprint="older")

    text = table.markdown([judge.row(dataclasses.replace(FAULT, group="founding"), seen)], None)

    assert text.splitlines()[2] == (
        r"| port (reconstruction of flannel#1) | caught \* | a \| b \<script\>\\x1b\[2J "
        "| test_a and 1 more | blocked | 7 |"
    )
