"""What tests tried, through the gate, on the records of real images."""

import json
from pathlib import Path

import pytest
from stored_reports import bootgate, recorded, written

from bootgate.changes.bisect import symptom
from bootgate.inspection import compare
from bootgate.report import files
from bootgate.report.behaviour import Tried
from bootgate.report.model import NotCovered, TestResult
from bootgate.runner import merge

TEST = "test_pod_images.py::test_links"
REFUSAL = "openat etc/passwd: path escapes from parent"


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))


def run(record, value=None, outcome="passed", **fields):
    """With no value, it did not have the test."""
    report = recorded(record)
    if value is not None:
        report.tests.append(TestResult(id=TEST, outcome=outcome, seconds=1))
    if value:
        fields = {"programs": ["containerd", "runc"], "detail": REFUSAL} | fields
        tried = Tried(value=value, what="run it", role=[*report.behaviour][-1], test=TEST, **fields)
        report.tried = {"image.link": tried}
    return report


def judged(baseline, candidate):
    found = compare.between(baseline, candidate)
    statuses = [each.status for each in found.differences if each.name == "ability.image.link"]
    return [*statuses, *(gap.side for gap in found.gaps if "ability.image.link" in gap.why)]


def gate(baseline, candidate, *more):
    files.write(baseline, Path("old"))
    files.write(candidate, Path("new"))
    return bootgate("gate", "--baseline", "old", "--candidate", "new", *more)


def test_loss_blocks_under_its_release_with_the_runtimes_words_until_it_is_accepted():
    sides = run("plain", "works"), run("containerd-2", "lacking")

    assert gate(*sides) == 1
    (decision,) = written()["decisions"]
    lost = decision["effects"][0]
    assert (decision["name"], lost["name"]) == ("containerd", "ability.image.link")
    assert f"the node can no longer run it: {REFUSAL}" in lost["detail"]

    assert bootgate("accept", "results", "containerd", "--waivers=w.yaml", "--reason=known") == 0
    assert gate(*sides, "--waivers=w.yaml") == 0


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("lacking", "lacking", []),
        ("unknown", "unknown", []),
        ("lacking", "works", ["gain"]),
        ("lacking", "unknown", []),
        ("unknown", "works", []),
        ("works", "unknown", ["candidate"]),
        ("unknown", "lacking", ["hosts"]),
        ("-997", "0", ["changed"]),
        (None, "works", []),
        (None, "unknown", []),
        (None, "lacking", ["suite"]),
        (None, "-997", ["suite"]),
        ("works", "", ["candidate"]),
        ("lacking", "", []),
    ],
)
def test_only_what_cannot_be_a_loss_passes_unasked(old, new, expected):
    assert judged(run("plain", old), run("containerd-2", new)) == expected


def test_trial_that_one_host_allowed_the_baseline_is_owed_by_a_new_release():
    baseline = run("plain", "works", by_host=True)

    assert judged(baseline, run("containerd-2", "unknown", by_host=True)) == ["changed"]
    assert judged(baseline, run("plain", "unknown", by_host=True)) == ["candidate"]


def test_baseline_that_did_not_try_is_no_obstacle_while_what_decides_is_the_same():
    assert gate(run("plain"), run("harmless", "lacking")) == 0


def test_baseline_with_a_smaller_suite_is_renewed_with_the_candidates():
    candidate = run("plain", "lacking")
    candidate.setting.suite = "full"
    candidate.components = candidate.components | {"runc": "9.9.9"}

    assert gate(run("plain"), candidate) == 3
    assert "--suite full" in written()["renewal"][0]
    assert "--suite smoke" not in written()["renewal"][0]


def test_baseline_that_could_not_run_the_test_had_nothing_to_lose():
    too_old, failing = run("plain"), run("plain", "", outcome="failed")
    too_old.not_covered = [NotCovered(what=TEST, why="it needs Kubernetes 1.33 or later")]

    assert not judged(too_old, run("containerd-2", "lacking"))
    assert not judged(failing, run("containerd-2", "lacking"))


@pytest.mark.parametrize(
    ("new", "by_host", "expected"),
    [("lacking", True, "hosts"), ("unknown", False, "hosts"), ("lacking", False, "worse")],
)
def test_another_host_leaves_open_only_what_a_host_has_a_say_in(new, by_host, expected):
    candidate = run("plain", new, by_host=by_host)
    for areas in candidate.behaviour.values():
        areas["host"].values["kernel"] = "5.4.0"

    assert judged(run("plain", "works"), candidate) == [expected]


def test_setting_comes_before_a_release_as_the_cause():
    candidate = run("kubelet-flags", "lacking", settings=["flag.kubelet.root-*"])
    candidate.components = candidate.components | {"runc": "9.9.9"}

    lost = compare.between(run("plain", "works"), candidate).differences[0]

    assert [cause.name for cause in lost.causes] == ["/etc/default/kubelet", "runc"]


@pytest.mark.parametrize("values", [(None, "lacking"), ("works", "lacking"), ("lacking", "works")])
def test_no_job_hides_what_another_found_lacking(values):
    whole, part = (run("plain", value) for value in values)

    merge.absorb(whole, part, "job-2")

    assert json.loads(whole.model_dump_json())["tried"]["image.link"]["value"] == "lacking"


def test_bisection_runs_the_test_that_tried_it():
    good, bad = run("plain", "works"), run("plain", "lacking")

    (lost,) = symptom.behaviours(compare.between(good, bad).differences)

    assert lost.test == "test_links"
    assert [lost.outcome(each) for each in (good, bad, run("plain"))] == ["pass", "fail", "other"]
