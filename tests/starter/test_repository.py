"""bootgate.yaml, and what `bootgate init` writes."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
import yaml
from stored_reports import RECORDED, bootgate, variant

from bootgate import starter
from bootgate.artifacts import conda
from bootgate.core import process
from bootgate.runner import suites


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def candidate(max_pods="110", **fields):
    behaviour = json.loads(RECORDED.read_text())["behaviour"]
    for areas in behaviour.values():
        areas["kubelet"]["values"]["maxPods"] = max_pods
    image = {"ref": f"node:{max_pods}", "digest": f"sha256:{max_pods}", "source": "named"}
    fields |= {"behaviour": behaviour, "image": image}
    return variant(f"built/{max_pods}/report.json", of=RECORDED, **fields)


def begin(service="github"):
    """As a team would, for the stored report of a smoke run."""
    assert bootgate("init", "--ci", service) == 0
    text = Path("bootgate.yaml").read_text().replace("full", "smoke")
    Path("bootgate.yaml").write_text(text.replace("ci/profile.yaml", "kind-flannel"))


def test_the_commands_need_no_option_but_the_candidate():
    begin()
    assert bootgate("gate", "--candidate", candidate()) == 0
    assert bootgate("promote", "results") == 0
    assert bootgate("gate", "--candidate", candidate("20")) == 1
    assert bootgate("accept", "results", "--reason", "Small nodes") == 0
    assert "kubelet.maxPods" in Path("ci/waivers.yaml").read_text()
    assert bootgate("gate", "--candidate", candidate("20")) == 0


def test_paths_are_relative_to_the_file_and_options_win(monkeypatch):
    Path("repo").mkdir()
    Path("repo/team.yaml").write_text("Baseline: ../built/110/report.json\r\nsuite: Smoke\r\n")
    candidate()
    gate = ["gate", "--config=repo/team.yaml", "--candidate", candidate("20")]
    assert bootgate(*gate) == 1
    assert bootgate(*gate, "--baseline", candidate("20")) == 0
    assert bootgate(*gate, "--suite=full") == 2


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("baseline: ci/gone.json", "gone.json"),
        ("baseline: empty.json", "empty.json"),
        ("baseline:", "baseline: it is blank"),
        ("waivers: gone.yaml", "gone.yaml"),
        ("tests: gone", "gone is neither a folder"),
        ("basline: a.json", "bootgate.yaml:1: basline: unknown key; did you mean baseline?"),
        ("profile: kind-flanel", "did you mean kind-flannel?"),
        ("suite: full", "ran the smoke suite, not full"),
        ("profile: kind-calico", "another profile"),
    ],
)
def test_nothing_in_the_file_is_ignored(text, said, capsys):
    Path("bootgate.yaml").write_text(text)
    Path("empty.json").touch()
    assert bootgate("gate", "--candidate", candidate()) == 2
    assert said in capsys.readouterr().err


def test_a_file_with_the_other_ending_is_not_passed_over():
    Path("bootgate.yml").write_text("baseline: a.json")
    assert bootgate("gate", "--candidate", candidate()) == 2


def test_a_child_run_takes_only_what_it_is_given():
    Path("bootgate.yaml").write_text("nonsense: 1")
    assert suites.members.__wrapped__("smoke")


@pytest.mark.parametrize("name", ["bootgate.yml", "ci", ".github"])
def test_init_writes_nothing_when_a_file_is_in_its_way(name, capsys):
    Path(name).write_text("suite: smoke")
    assert bootgate("init") == 2
    assert name in capsys.readouterr().err
    assert [*Path().iterdir()] == [Path(name)]


def test_init_replaces_nothing():
    own = {"bootgate.yaml": "suite: smoke\n", ".gitlab-ci.yml": "build: {script: make}\n"}
    for name, text in own.items():
        Path(name).write_text(text)
    assert bootgate("init") == bootgate("init") == 0
    assert {name: Path(name).read_text() for name in own} == own
    assert [*Path("ci").iterdir()] == [Path("ci/bootgate.gitlab-ci.yml")]


@pytest.mark.skipif(not conda.is_pinned("actionlint"), reason="none is pinned for this platform")
def test_actionlint_accepts_the_workflow():
    begin()
    lint = conda.package("actionlint") / "bin/actionlint"
    process.run([lint, starter.PIPELINES["github"][0]], timeout=120)


def scripts(service):
    """Those of the gate and of the promotion."""
    text = Path(starter.PIPELINES[service][0]).read_text()
    if service == "jenkins":
        return re.findall(r"sh '''(.*?)'''", text, re.DOTALL)[1:]
    jobs = yaml.safe_load(text)
    if service == "gitlab":
        return ["\n".join(jobs[f"bootgate-{job}"]["script"]) for job in ("gate", "promote")]
    steps = [step for job in jobs["jobs"].values() for step in job["steps"]]
    return [step["run"] for step in steps if step.get("name") in ("Gate", "Promote")]


@pytest.mark.parametrize("service", starter.PIPELINES)
def test_the_pipeline_gates_and_pushes_the_new_baseline(service):
    def shell(script, **more):
        branch = {
            "GITHUB_REF": "refs/heads/main",
            "CI_COMMIT_BRANCH": "main",
            "BRANCH_NAME": "main",
        }
        env = {"PATH": os.environ["PATH"], **branch, **more}
        return process.run(["sh", "-ec", script], env=env, timeout=120, check=False)

    begin(service)
    shell(
        "git init -q . && git add . && git -c user.name=t -c user.email=t@localhost commit -qm t; "
        "git init -q --bare origin.git && git remote add origin origin.git"
    )
    Path(".bootgate").symlink_to(sys.prefix)
    gate, promote = scripts(service)
    assert shell(f"{gate}\n{promote}", CANDIDATE=candidate()).code == 0
    assert "node:110" in shell("git -C origin.git show main:ci/baseline.json").stdout
    assert shell(gate, CANDIDATE=candidate("20")).code == 1
