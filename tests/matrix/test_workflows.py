import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from bootgate.artifacts import conda
from bootgate.core import process

ROOT = Path(__file__).parents[2]
WORKFLOWS = sorted((ROOT / ".github/workflows").glob("*.yml"))
EXAMPLES = re.findall(r"```yaml\n(name: .*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)
needs_actionlint = pytest.mark.skipif(
    not conda.is_pinned("actionlint"), reason="no actionlint is pinned for this platform"
)


def jobs(text):
    return yaml.safe_load(text)["jobs"].values()


def commands(file):
    return [
        step["run"].replace("$TARGET", target)
        for job in jobs(file.read_text())
        for target in matrix_of(job).get("target", [""])
        for step in job["steps"]
        if "run" in step
    ]


def matrix_of(job):
    return job.get("strategy", {}).get("matrix", {})


@needs_actionlint
def test_actionlint_accepts_the_workflows_and_the_documented_use_of_the_action(tmp_path):
    shutil.copytree(ROOT / ".github", tmp_path / ".github")
    shutil.copy(ROOT / "action.yml", tmp_path)
    (tmp_path / ".git").mkdir()
    for number, example in enumerate(EXAMPLES):
        own = example.replace("OWNER/bootgate@COMMIT", "./")
        (tmp_path / f".github/workflows/example-{number}.yml").write_text(own)
    result = process.run(
        [conda.package("actionlint") / "bin/actionlint"], cwd=tmp_path, timeout=120, check=False
    )
    assert result.ok, result.describe()


@pytest.mark.parametrize("file", WORKFLOWS, ids=lambda file: file.name)
def test_workflow_has_time_limits_and_only_reads(file):
    workflow = yaml.safe_load(file.read_text())
    assert workflow["permissions"] == {"contents": "read"}
    assert all("timeout-minutes" in job for job in workflow["jobs"].values())


@pytest.mark.parametrize("file", WORKFLOWS, ids=lambda file: file.name)
def test_workflow_calls_only_targets_and_options_that_exist(file):
    for words in (shlex.split(line.partition("|")[0]) for line in commands(file)):
        if words[0] == "make":
            process.run(["make", "--dry-run", "MAKE=true", *words[1:]], cwd=ROOT, timeout=60)
        elif words[0].endswith("bootgate"):
            process.run([sys.executable, "-m", "bootgate", *words[1:], "--help"], timeout=60)


def test_a_documented_gate_runs_even_if_a_shard_failed():
    """GitHub counts a required check that was skipped as passed."""
    waiting = [job for example in EXAMPLES for job in jobs(example) if "needs" in job]
    assert {job.get("if") for job in waiting} == {"always()"}


def test_the_slow_tests_run_every_week():
    assert {'make "test-long"', 'make "test-vm"'} < {*commands(WORKFLOWS[-1])}


@pytest.mark.parametrize("file", WORKFLOWS, ids=lambda file: file.name)
def test_workflow_uploads_no_bundle_unasked(file):
    steps = [step for job in jobs(file.read_text()) for step in job["steps"]]
    paths = [step["with"]["path"] for step in steps if "upload-artifact" in step.get("uses", "")]
    folders = [path for path in paths if not Path(path.split()[0]).suffix]
    assert folders
    assert all("!= 'true' && '!results/**/evidence-*.tar.gz'" in path for path in folders)
