from pathlib import Path

import pytest

from bootgate.core import process
from bootgate.core.errors import HostError


def test_a_command_that_timed_out_takes_no_output_from_the_next():
    for _ in range(200):
        with pytest.raises(process.CommandTimeout):
            process.run(["sh", "-c", "sleep 60; :"], timeout=0.005)

        assert process.run(["echo", "mine"], timeout=60).stdout == "mine\n"


def test_files_reach_a_program_as_pipes(tmp_path):
    content = bytes(range(256)) * 9000
    (tmp_path / "in").write_bytes(content)
    copy = ["sh", "-c", "[ -p /dev/stdin ] && [ -p /dev/stdout ] && cat"]

    process.run(copy, stdin=tmp_path / "in", stdout=tmp_path / "out", timeout=60)

    assert (tmp_path / "out").read_bytes() == content
    assert process.run(["true"], stdin=tmp_path / "in", timeout=60).ok


def test_output_that_cannot_be_stored_is_an_error():
    with pytest.raises(HostError, match="cannot write /dev/full"):
        process.run(["echo", "lost"], stdout=Path("/dev/full"), timeout=60)
