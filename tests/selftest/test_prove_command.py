"""Choosing faults, and resuming. The faults here are ones that start no cluster."""

import pytest
from click.testing import CliRunner

from bootgate.core.errors import UsageError
from bootgate.report import folder
from selftest.prove import catalogue
from selftest.prove.command import command
from selftest.prove.model import Attempt, SuiteRun
from selftest.prove.results import StoredResults, fingerprint
from selftest.prove.trial import Trials


def prove(out, *arguments):
    return CliRunner().invoke(command, ["--out", str(out), *arguments], catch_exceptions=False)


def test_misspelt_fault_is_refused(tmp_path):
    with pytest.raises(UsageError, match="did you mean bridge-removed"):
        prove(tmp_path, "bridge-remove")


def test_second_proof_in_one_folder_is_refused(tmp_path):
    with folder.claimed(tmp_path), pytest.raises(UsageError, match="is using"):
        prove(tmp_path, "healthy")


def test_empty_folder_proves_nothing(tmp_path):
    done = prove(tmp_path, "--table")

    assert done.exit_code == 3
    assert "Scenarios failed in their own assertion: 0 of" in done.output


@pytest.mark.parametrize(
    ("stored", "arguments", "repeated"),
    [
        ({}, [], False),
        ({}, ["--again"], True),
        ({"fingerprint": "older"}, [], True),
        ({"runs": [SuiteRun(code=1, seconds=1)]}, [], True),
    ],
)
def test_only_what_this_code_has_proven_is_skipped(
    tmp_path, monkeypatch, stored, arguments, repeated
):
    green = Attempt(fingerprint=fingerprint(), took_effect=True, runs=[SuiteRun(code=0, seconds=1)])
    StoredResults(tmp_path).put("healthy", green.model_copy(update=stored))
    tried = []
    monkeypatch.setattr(Trials, "make", lambda _, fault: tried.append(fault.name))

    prove(tmp_path, "healthy", *arguments)

    assert tried == ["healthy"] * repeated


def test_fault_that_cannot_be_staged_is_shown_with_the_reason(tmp_path, monkeypatch):
    fault = catalogue.faults()[1]
    monkeypatch.setattr("selftest.prove.trial._obstacle", lambda *_: "it needs a mainframe")

    prove(tmp_path, fault.name)

    assert "not run: it needs a mainframe" in (tmp_path / "table.md").read_text()
