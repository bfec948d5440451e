"""What a command may remove from its results folder, and what it must."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from stored_reports import PASS, bootgate, variant

from bootgate.inspection import bundle
from bootgate.report import authorship, files

FAIL = PASS.with_name("0.2.0-fail.json")
KEPT = "results/candidate/report.json"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variant("slow.json", timings={"bootstrap": 200})


def contents(folder="."):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.parametrize("baseline", [KEPT, "results/candidate", "link.json"])
def test_a_blocked_gate_stays_blocked_and_keeps_its_baseline(baseline):
    assert bootgate("gate", "--candidate", PASS) == 0
    Path("link.json").symlink_to(KEPT)
    before = contents("results/candidate")
    for _ in range(2):
        assert bootgate("gate", "--candidate=slow.json", "--baseline", baseline) == 1
    assert contents("results/candidate") == before
    assert files.read(Path("results/candidate-2")).timings == {"bootstrap": 200}
    assert 'href="candidate-2/report.html"' in Path("results/report.html").read_text()


OUTS = [".", "results", "results/candidate", "results/baseline"]
REPORTS = [str(PASS), str(FAIL), "slow.json", "gone.json", "results/gate.json"]
REPORTS += ["candidate", KEPT, "results/baseline/report.json", "results/candidate-2"]
REPORTS += ["results/candidate/candidate/report.json"]
calls = st.tuples(
    st.sampled_from(REPORTS), st.none() | st.sampled_from(REPORTS), st.sampled_from(OUTS)
)


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=HealthCheck,
)
@given(st.lists(calls, max_size=4))
@example([("slow.json", KEPT, "results")])
@example([("results/baseline/report.json", KEPT, "results")])
def test_no_sequence_of_gates_changes_an_input_or_turns_a_block_into_a_pass(sequence):
    for made in filter(Path.is_dir, Path().iterdir()):
        shutil.rmtree(made)
    for candidate, baseline, out in [(str(PASS), "slow.json", "results"), *sequence]:
        given = [Path(each) for each in (candidate, baseline) if each]
        # A folder that is not there would be taken for an image.
        if any(not path.suffix and not (path / "report.json").exists() for path in given):
            continue
        inputs = [file for file in map(files.locate, given) if file.exists()]
        before = [file.read_bytes() for file in inputs]
        words = ["gate", "--candidate", candidate, "--out", out]
        words += ["--baseline", baseline] if baseline else []

        code = bootgate(*words)

        assert [file.read_bytes() for file in inputs] == before
        if code == 1:
            assert bootgate(*words) == 1
            assert json.loads(Path(out, "gate.json").read_text())["verdict"] == "fail"


@pytest.mark.parametrize(
    "mistake", ["--suite=nosuch", "--nosuch", "--waivers=gone.yaml", "--engine", "extra"]
)
def test_a_refused_gate_leaves_no_verdict_but_keeps_the_next_baseline(mistake):
    assert bootgate("gate", "--candidate", PASS, "--out=o") == 0
    assert bootgate("gate", "--out", "o", "--candidate", PASS, mistake) == 2
    assert [each.name for each in Path("o").iterdir()] == ["candidate"]
    assert Path("o/candidate/report.json").exists()


@pytest.mark.parametrize("mistake", ["--suite=smok", "--timeout-scale=x", "--node-setup="])
def test_a_refused_run_leaves_no_verdict(mistake):
    files.write(files.read(PASS), Path("results"))
    assert bootgate("run", mistake) == 2
    assert not contents("results")


def test_help_removes_nothing():
    bootgate("gate", "--candidate", PASS)
    before = contents()
    assert bootgate("gate", "--help") == 0
    assert contents() == before


@pytest.mark.parametrize(
    "words",
    [
        "gate --out . --candidate nosuch.json",
        f"gate --out . --candidate {PASS}",
        f"gate --out= --candidate {PASS}",
        f"gate --out mine --candidate {PASS}",
        "run --out . --suite smok",
        "run --out .",
        "run --out=",
        "matrix merge --out .",
        "matrix run --out .",
        "soak --out .",
        "bench --out .",
        "prove --table --out .",
    ],
)
def test_the_users_own_files_are_neither_removed_nor_replaced(words):
    for name in (
        "summary.md",
        "report.html",
        "junit.xml",
        "table.md",
        "mine/candidate/report.json",
    ):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("my own")
    before = contents()
    assert bootgate(*words.split()) == 2
    assert contents() == before


def test_every_file_that_bootgate_writes_is_known_again():
    assert bootgate("gate", "--candidate", FAIL, "--baseline", PASS) == 1
    assert bootgate("matrix", "merge") == 3
    bundle.save(bundle.Bundle(bundle.About.model_construct(taken=0), {}), Path("results/e.tar.gz"))
    for file, content in contents("results").items():
        assert authorship.is_ours(file), file
        # As 0.1.0 wrote it.
        file.write_bytes(content.replace(authorship.STAMP.encode(), b""))
        assert authorship.is_ours(file), file


@pytest.mark.parametrize(
    ("candidate", "output", "code"),
    [(PASS, "", 0), (FAIL, "", 1), (PASS, ">/dev/full", 3), (PASS, ">&- 2>&-", 0)],
)
def test_a_closed_or_full_output_blames_no_image(candidate, output, code):
    if "full" in output and not Path("/dev/full").exists():
        pytest.skip("this system has no /dev/full")
    reader, writer = os.pipe()
    os.close(reader)
    gate = [sys.executable, "-m", "bootgate", "gate", "--candidate", candidate]
    done = subprocess.run(["sh", "-c", f'"$@" {output}', "-", *gate], stdout=writer, timeout=120)
    os.close(writer)
    assert done.returncode == code
    assert Path("results/gate.json").exists()
