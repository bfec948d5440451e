import sys
from pathlib import Path

import pytest

from bootgate.core import process

pytestmark = [pytest.mark.real, pytest.mark.long]
ROOT = Path(__file__).parents[2]


def test_an_install_from_git_does_the_main_job(lab, nothing_is_left):
    venv = lab.folder / "venv"
    process.run([sys.executable, "-m", "venv", venv], timeout=300)
    install = ["install", "-c", ROOT / "constraints.txt", f"git+{ROOT.as_uri()}"]
    process.run([venv / "bin/pip", *install], timeout=900)

    words = ("run", "--suite=smoke", "--engine=private")
    assert lab.start(*words, program=[venv / "bin/bootgate"]).exits(0).report["verdict"] == "pass"
    nothing_is_left()
