import os
import shutil
import subprocess
from pathlib import Path

import pytest

from bootgate.matrix import cells


@pytest.mark.parametrize(
    ("words", "passed"),
    [
        (["e2e"], ["run"]),
        (
            ["e2e", "PROFILE=my lab's.yaml", "K8S=1.30", "SUITE=smoke", "ARGS=-k 'a or b'"],
            [
                *("run", "--profile", "my lab's.yaml", "--kubernetes", "1.30"),
                *("--suite", "smoke", "--", "-k", "a or b"),
            ],
        ),
        (["e2e", "IMAGE="], ["run", "--image", ""]),
        (["e2e", "IMAGE=a; `b`"], ["run", "--image", "a; `b`"]),
        (["gate", "CANDIDATE=a b"], ["gate", "--candidate", "a b"]),
        (["gate", "CANDIDATE=a", "BASELINE="], ["gate", "--candidate", "a", "--baseline", ""]),
        (["matrix", "CELLS=*", "SUITE=smoke"], ["matrix", "run", "*", "--suite", "smoke"]),
    ],
)
def test_variables_reach_the_command_as_text(tmp_path, words, passed):
    shutil.copy(Path(__file__).parents[2] / "Makefile", tmp_path)
    (tmp_path / "bootgate").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / "bootgate").chmod(0o755)
    argv = ["make", "--old-file=install", "BIN=.", *words]
    env = {"PATH": os.environ["PATH"]}
    assert subprocess.check_output(argv, cwd=tmp_path, env=env, text=True).splitlines() == passed


def test_cells_may_name_several_in_one_word():
    names = [cell.name for cell in cells.every()[:2]]
    assert [cell.name for cell in cells.select([" ".join(names)])] == names


def test_a_python_that_is_too_old_gets_a_plain_message(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(Path(__file__).parents[2] / name, tmp_path)
    (tmp_path / "old").write_text('#!/bin/sh\n[ "$1" = -V ] && echo Python 3.9.2\n')
    (tmp_path / "old").chmod(0o755)

    done = subprocess.run(["make", "PYTHON=./old"], cwd=tmp_path, text=True, capture_output=True)

    assert "needs Python 3.10 or later, and ./old is Python 3.9.2" in done.stdout
    assert done.returncode
    assert not (tmp_path / ".venv").exists()
