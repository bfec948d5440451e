"""What a run keeps of its failures, given recorded evidence in place of its looks."""

import math
from types import SimpleNamespace

import pytest
import recordings

from bootgate.core.errors import ClusterError, HostError
from bootgate.core.failure import Failure
from bootgate.inspection import bundle as bundles
from bootgate.inspection import diagnose
from bootgate.inspection.live import session


@pytest.fixture
def live(monkeypatch, tmp_path):
    monkeypatch.setattr(session, "examine", lambda *_, **__: recordings.load("site-unit-fails"))
    cluster = SimpleNamespace(record=SimpleNamespace(started=True), was_rebooted=False)
    return session.LiveDiagnosis(lambda: cluster, tmp_path)


def test_failure_that_shares_an_examination_still_gets_its_cause_named(live, tmp_path):
    unit = Failure("unit-runs", ("bootgate-lab-worker",), units=("site.service",))

    live.hold("one test failed", 1, error=AssertionError())
    assert [each.id for each in live.findings] == ["unknown"]
    live.hold("so did another", 1, error=ClusterError("any words", failure=unit))

    assert [each.id for each in live.findings] == ["unit-failed"]
    (kept,) = live.bundles
    assert diagnose(bundles.load(tmp_path / kept)) == live.findings


def test_an_error_that_later_tests_raise_again_is_examined_once(live):
    error = ClusterError("never ready")

    live.hold("one test failed", 1, error=error)
    live.hold("a later one did", math.inf, error=error)
    assert len(live.bundles) == 1

    live.hold("and one for a reason of its own", math.inf, error=ClusterError("never ready"))
    assert len(live.bundles) == 2


def test_what_the_host_could_not_do_is_not_called_an_unknown_cause(live):
    live.hold("bootstrap failed", 1, error=HostError("no registry answers"))

    assert (live.findings, len(live.bundles)) == ([], 1)
