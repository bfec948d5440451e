"""The command line on stored reports, in this process."""

import json
import sys
from pathlib import Path
from unittest import mock

from bootgate import cli

PASS = Path(__file__).parents[1] / "report/stored/format-1-pass.json"
# Of a smoke run that recorded behaviour.
RECORDED = PASS.with_name("format-1-behaviour.json")


def variant(file, *, of=PASS, setting=(), host=(), **fields):
    """Write the passing report with these changes."""
    report = json.loads(of.read_text()) | fields
    report["setting"].update(setting)
    report["host"].update(host)
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(json.dumps(report))
    return file


def passed(*ids):
    return [{"id": each, "outcome": "passed", "seconds": 1} for each in ids]


def bootgate(*words):
    """The exit code."""
    with mock.patch.object(sys, "argv", ["bootgate", *map(str, words)]):
        try:
            cli.main()
        except SystemExit as ended:
            return ended.code
    raise AssertionError("it did not exit")
