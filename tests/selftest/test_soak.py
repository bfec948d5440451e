"""The soak's bookkeeping, over stored reports."""

import pytest

from bootgate.core.errors import UsageError
from bootgate.report import files, markdown, model
from selftest import soak

PLAN = soak.Plan(["kind-flannel", "kubeadm-flannel"], ["--suite", "smoke"], 2, 0)


def store(folder, outcome, seconds):
    test = model.TestResult(id="test_a.py::test_a", outcome=outcome, seconds=seconds)
    verdict = "pass" if outcome == "passed" else "fail"
    files.write(files.not_run("").model_copy(update={"verdict": verdict, "tests": [test]}), folder)


def test_a_resumed_soak_hides_no_run(tmp_path):
    store(tmp_path / "001", "failed", 9)
    (tmp_path / "002").mkdir()
    store(tmp_path / "003", "passed", 1)
    store(tmp_path / "004", "passed", 2)

    written = soak.summary(PLAN, soak.repeat(PLAN, 3, tmp_path))

    assert written.startswith("2 of 4 runs passed; the last 2 in a row.")
    assert "| 2 | kubeadm-flannel |  |  | error | 0 | it was cut off" in written
    assert f"| {markdown.plain('test_a.py::test_a')} | 1 of 3 | 1.0 | 2.0 | 9.0 |" in written


def test_every_profile_gets_shuffled_runs():
    shuffled = [profile for profile, shuffled, _ in map(PLAN.conditions, range(1, 5)) if shuffled]
    assert shuffled == PLAN.profiles


def test_a_folder_of_another_soak_is_refused(tmp_path):
    soak.repeat(PLAN, 0, tmp_path)
    with pytest.raises(UsageError, match="other options"):
        soak.repeat(soak.Plan(["kind-canal"], [], 0, 0), 0, tmp_path)
