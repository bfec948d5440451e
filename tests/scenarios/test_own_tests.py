"""A user's tests of pods: any user, logs, exec, NodePorts, and the `kubernetes` client."""

import subprocess
import sys
from pathlib import Path

import pytest

from bootgate.report import files

pytestmark = [pytest.mark.real, pytest.mark.long]


def test_refusal_by_the_api_is_a_failure_with_its_status_and_body(tmp_path):
    own = sorted(Path(__file__).with_name("own").glob("*.py"))
    argv = [sys.executable, "-m", "bootgate", "run", f"--out={tmp_path / 'out'}", "--", *own]

    done = subprocess.run(argv, capture_output=True, text=True, check=False)

    assert done.returncode == 1, done.stdout + done.stderr
    tests = {test.id.partition("::")[2]: test for test in files.read(tmp_path / "out").tests}
    for name in ("test_refused_read", "test_refused_stream"):
        refused = tests.pop(name)
        assert refused.outcome == "failed"
        assert "404" in refused.message
        assert "absent" in refused.message
    assert {test.outcome for test in tests.values()} == {"passed"}
