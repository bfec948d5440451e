"""A cell is green only on a whole report of that very cell."""

import json
from pathlib import Path

import pytest
from stored_reports import bootgate, passed, variant

from bootgate.report import folder
from bootgate.runner import identity

CELL = "kind-flannel-1.34"
KUBEADM = {"setting": {"profile": "kubeadm-flannel", "provider": "kubeadm"}}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def merge(cell, *flags, **report):
    variant(f"results/matrix/cells/{cell}/report.json", **report)
    return bootgate("matrix", "merge", cell, *flags)


@pytest.mark.parametrize(
    ("cell", "report", "said"),
    [
        ("kind-flannel-1.33", {}, "Kubernetes 1.34.3, not 1.33"),
        ("kind-flannel-arm64-1.34", {}, "amd64, not arm64"),
        ("kind-calico-1.34", {}, "another profile"),
        ("kubeadm-flannel-vm-1.34", KUBEADM, "not of vm nodes"),
        ("kubeadm-flannel-newest", KUBEADM, "not of the newest"),
        (CELL, {"setting": {"cni": "calico"}}, "differs in cni"),
        (CELL, {"tests": passed("a"), "setting": {"selection": "-k dns"}}, "only -k dns"),
        (CELL, {"suite_tests": ["a", "b"], "tests": passed("a")}, "lacks 1, such as b"),
    ],
)
def test_a_report_of_something_else_is_no_result(cell, report, said):
    assert merge(cell, **report) == 3
    assert said in json.loads(Path("results/matrix/matrix.json").read_text())["cells"][0]["reason"]
    assert not Path(f"results/matrix/history/{cell}.json").exists()


def test_a_cells_own_report_passes_unless_another_suite_is_asked_for():
    assert merge("kind-flannel-arm64-1.34", host={"arch": "aarch64"}) == 0
    assert merge(CELL) == 0
    assert merge(CELL, "--suite=full") == 3


@pytest.mark.parametrize(
    "mistake", ["--waivers=gone.yaml", "no-such-cell", "--nosuch", "--tests=gone"]
)
def test_a_refused_merge_leaves_no_verdict(mistake):
    assert merge(CELL) == 0
    assert merge(CELL, mistake) == 2
    assert {each.name for each in Path("results/matrix").iterdir()} == {"cells", "history"}


@pytest.mark.parametrize("command", ["run", "merge"])
def test_a_folder_that_is_in_use_is_refused_and_left_alone(command, capsys):
    assert merge(CELL) == 0
    with folder.claimed(Path("results/matrix")):
        assert bootgate("matrix", command, CELL) == 2
    assert "is using" in capsys.readouterr().err
    assert Path("results/matrix/matrix.json").exists()


@pytest.mark.parametrize("option", ["--tests=here", "--config=settings.yaml"])
@pytest.mark.parametrize(
    ("ran", "code", "said"),
    [("same", 0, ""), ("edited", 3, "ran other tests"), (None, 3, "ran none of --tests")],
)
def test_a_cell_must_have_run_the_added_tests_wherever_they_lay(option, ran, code, said):
    Path("settings.yaml").write_text("tests: here")
    for place, body in {"here": "worker", "same": "worker", "edited": "True"}.items():
        Path(place).mkdir()
        Path(place, "test_site.py").write_text(f"def test_site(worker): assert {body}")
    setting = {"added_tests": [ran], "tests_digest": identity.tests([Path(ran)])} if ran else {}

    assert merge(CELL, option, setting=setting) == code
    assert said in json.loads(Path("results/matrix/matrix.json").read_text())["cells"][0]["reason"]
