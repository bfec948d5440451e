"""The action's script, with a bootgate that only prints its arguments."""

import os
import time
from pathlib import Path

import pytest

from bootgate.core import process

SCRIPT = Path(__file__).parents[2] / ".github/gate.sh"


@pytest.fixture
def action(tmp_path):
    program = tmp_path / "bootgate"
    program.write_text('#!/bin/sh\nprintf "%s|" "$@"; echo; exit "${CODE:-0}"\n')
    program.chmod(0o755)

    def run(**inputs):
        fixed = {"BOOTGATE": str(program), "OUT": "out", "DOWNLOADS": "in", "ARTIFACT": "a"}
        env = {"PATH": os.environ["PATH"]} | fixed | inputs
        done = process.run(["bash", SCRIPT], env=env, timeout=30, check=False)
        return done.code, done.stdout.splitlines()

    return run


def test_inputs_stay_text(action):
    said = action(
        CANDIDATE="$(id) x", TESTS="my tests\r\n\nmore\n", FAIL_FAST="True", BISECT="false"
    )
    words = "gate|--candidate=$(id) x|--out=out|--fail-fast|--tests=my tests|--tests=more|"
    assert said == (0, [words.replace("out|--", "out|--suite=full|--")])


def test_a_shard_leaves_a_failed_test_to_the_gate_but_not_a_broken_host(action):
    assert action(CANDIDATE="node", SHARD="2/4", CODE="1")[0] == 0
    assert action(CANDIDATE="node", SHARD="2/4", CODE="3")[0] == 3


def test_shards_are_merged_and_then_gated(action):
    assert action(SHARDS="2")[1] == [
        "merge|in/a-shard-1|in/a-shard-2|--out=in/merged|",
        "gate|--candidate=in/merged|--out=out|--suite=full|",
    ]


@pytest.mark.parametrize(
    "inputs",
    [
        {"FAIL_FAST": "yes"},
        {"UPLOAD_EVIDENCE": "1"},
        {"SHARDS": "two"},
        {"SHARDS": "2", "CANDIDATE": "node"},
    ],
)
def test_an_input_that_would_be_ignored_is_refused(action, inputs):
    assert action(**inputs) == (2, [])


@pytest.fixture
def publish(tmp_path):
    """Writes the earlier files, starts the action, writes the new ones and publishes."""

    def write(names):
        for file in (tmp_path / "out" / name for name in names):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(file.name)

    def run(earlier, new, evidence=""):
        write(earlier)
        (tmp_path / "started").touch()
        # Files' times move in the kernel's ticks.
        time.sleep(0.05)
        write(new)
        (summary := tmp_path / "step").touch()
        env = {"OUT": tmp_path / "out", "WORK": tmp_path, "GITHUB_STEP_SUMMARY": summary}
        env |= {"PATH": os.environ["PATH"], "UPLOAD_EVIDENCE": evidence}
        script = SCRIPT.with_name("publish.sh")
        process.run(["bash", script], env={k: str(v) for k, v in env.items()}, timeout=30)
        files = (tmp_path / "publish").rglob("*.*")
        return {file.name for file in files}, summary.read_text()

    return run


def test_an_earlier_verdict_in_the_folder_is_not_published(publish):
    assert publish(["gate.json", "summary.md"], ["report.json"]) == ({"report.json"}, "")


@pytest.mark.parametrize(("asked", "more"), [("", set()), ("True", {"evidence-1.tar.gz"})])
def test_bundles_are_published_only_when_asked_for(publish, asked, more):
    new = ["gate.json", "summary.md", "candidate/job-2/evidence-1.tar.gz"]
    assert publish([], new, asked) == ({"gate.json", "summary.md"} | more, "summary.md")
