"""The command line on stored reports, in this process."""

import hashlib
import json
import sys
from pathlib import Path
from unittest import mock

from bootgate import cli
from bootgate.report.model import Report

PASS = Path(__file__).parents[1] / "report/stored/0.2.0-pass.json"
# Of another smoke run.
RECORDED = PASS.with_name("format-1-behaviour.json")
_RECORDS = Path(__file__).parents[1] / "inspection/behaviour/recorded"


def recorded(name):
    """A report with a real image's record. Each but the plain image's is a JSON merge patch."""

    def patched(whole, patch):
        if not (isinstance(whole, dict) and isinstance(patch, dict)):
            return patch
        return _present(whole | {key: patched(whole.get(key), patch[key]) for key in patch})

    plain, own = (json.loads((_RECORDS / f"{each}.json").read_text()) for each in ("plain", name))
    rest = json.loads(RECORDED.read_text()) | {"inventory": {}}
    return Report.model_validate(rest | patched(plain, own))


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
            return ended.code or 0
    raise AssertionError("it did not exit")


def image(file, values=(), *, files=(), failed=(), skipped=(), of=PASS, **fields):
    """Write the report of another image. Of `values` and `files`, None removes one."""
    report = json.loads(of.read_text())
    for name, value in dict(values).items():
        area, _, key = name.partition(".")
        for areas in report["behaviour"].values():
            areas[area]["values"][key] = value
            areas[area]["values"] = _present(areas[area]["values"])
    for test in report["tests"]:
        if test["id"] in failed:
            test.update(outcome="failed", message="broken")
            report.update(verdict="fail", reason="broken")
        elif test["id"] in skipped:
            test.update(outcome="skipped", message="not run")
    digest = hashlib.sha256(repr((values, files)).encode()).hexdigest()
    report["image"] = {"ref": f"node:{digest[:6]}", "digest": f"sha256:{digest}", "source": "named"}
    report["inventory"] = _present(report["inventory"] | dict(files))
    own = {key: report[key] for key in report.keys() - {"setting", "host"}}
    return variant(file, of=of, **own | fields)


def _present(values):
    return {key: value for key, value in values.items() if value is not None}


def written(folder="results"):
    return json.loads(Path(folder, "gate.json").read_text())
