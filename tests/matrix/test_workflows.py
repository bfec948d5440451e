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
needs_actionlint = pytest.mark.skipif(
    not conda.is_pinned("actionlint"), reason="no actionlint is pinned for this platform"
)


@needs_actionlint
def test_actionlint_accepts_the_workflows_and_the_documented_use_of_the_action(tmp_path):
    shutil.copytree(ROOT / ".github", tmp_path / ".github")
    shutil.copy(ROOT / "action.yml", tmp_path)
    (tmp_path / ".git").mkdir()
    example = (ROOT / "docs/gate.md").read_text().split("```yaml\nname: ")[1].split("```")[0]
    example = example.replace("OWNER/bootgate@COMMIT", "./")
    (tmp_path / ".github/workflows/example.yml").write_text(f"name: {example}")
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
    steps = [s for job in yaml.safe_load(file.read_text())["jobs"].values() for s in job["steps"]]
    for words in (shlex.split(step["run"].partition("|")[0]) for step in steps if "run" in step):
        if words[0] == "make":
            process.run(["make", "--dry-run", "MAKE=true", *words[1:]], cwd=ROOT, timeout=60)
        elif words[0].endswith("bootgate"):
            process.run([sys.executable, "-m", "bootgate", *words[1:], "--help"], timeout=60)
