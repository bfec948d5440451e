"""The action's script, with a bootgate that only prints its arguments."""

import os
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
    assert said == (0, [words])


def test_a_shard_leaves_a_failed_test_to_the_gate_but_not_a_broken_host(action):
    assert action(CANDIDATE="node", SHARD="2/4", CODE="1")[0] == 0
    assert action(CANDIDATE="node", SHARD="2/4", CODE="3")[0] == 3


def test_shards_are_merged_and_then_gated(action):
    assert action(SHARDS="2")[1] == [
        "merge|in/a-shard-1|in/a-shard-2|--out=in/merged|",
        "gate|--candidate=in/merged|--out=out|",
    ]


@pytest.mark.parametrize(
    "inputs",
    [{"FAIL_FAST": "yes"}, {"SHARDS": "two"}, {"SHARDS": "2", "CANDIDATE": "node"}],
)
def test_an_input_that_would_be_ignored_is_refused(action, inputs):
    assert action(**inputs) == (2, [])
