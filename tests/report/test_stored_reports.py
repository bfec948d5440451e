"""People keep reports as baselines. These are from real runs: add to them, and never edit one."""

import json
from datetime import date
from pathlib import Path

import pytest

from bootgate.gate import compare, output
from bootgate.report import files


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).with_name("stored").glob("*.json")), ids=lambda file: file.stem
)
def test_a_report_of_any_release_opens_and_keeps_its_verdict(file, tmp_path):
    stored, report = json.loads(file.read_bytes()), files.read(file)
    gate = compare.decide(compare.Side(report), compare.Side(report), (), date.min)
    output.write(gate, report, tmp_path / "gate")
    files.write(report, tmp_path)

    assert compare.decide(compare.Side(report), None, (), date.min).verdict == stored["verdict"]
    assert gate.verdict != "pass" or report.behaviour
    assert report.model_dump(exclude_unset=True) == stored
