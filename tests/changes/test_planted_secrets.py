"""A real gate on an image that is full of secrets. None is in anything that it writes."""

import gzip
import json
import re
import sys
from pathlib import Path

import pytest

from bootgate.core import process

pytestmark = [pytest.mark.real, pytest.mark.long]
PLANTED = Path(__file__).with_name("planted.sh")
# The second is how the password of a Basic header begins.
SECRET = re.compile(rb'(?i)planted"?-\w+|Ym9iO\w+')


def bootgate(*words):
    return process.run([sys.executable, "-m", "bootgate", *words], timeout=1800, check=False)


def test_a_gate_that_blocks_gives_no_secret_away(tmp_path):
    old, new, out = (
        "localhost/bootgate/test:plain",
        "localhost/bootgate/test:full",
        tmp_path / "out",
    )
    (profile := tmp_path / "one.yaml").write_text("provider: kind\ncni: flannel\nworkers: 0\n")
    assert bootgate("image", "build", "--kubernetes=1.34.3", f"--tag={old}").ok
    assert bootgate(
        "image", "build", "--kubernetes=1.34.3", f"--tag={new}", f"--setup={PLANTED}"
    ).ok

    gate = bootgate(
        *("gate", f"--baseline={old}", f"--candidate={new}", f"--profile={profile}"),
        *("--jobs=1", f"--out={out}", "--suite=smoke", "--fail-fast"),
    )

    assert gate.code == 1, gate.describe()
    written = {"the terminal": gate.stdout_bytes + gate.stderr_bytes}
    for file in filter(Path.is_file, out.rglob("*")):
        content = file.read_bytes()
        written[str(file)] = gzip.decompress(content) if file.suffix == ".gz" else content
    assert any(name.endswith(".tar.gz") for name in written)
    assert not {name: set(found) for name in written if (found := SECRET.findall(written[name]))}
    listed = {each["path"] for each in json.loads((out / "diff.json").read_text())["files"]}
    assert {"/etc/sssd/sssd.conf", "/opt/app/.env", "/opt/vault/conf/site.yaml"} <= listed
    summary = (out / "summary.md").read_text().replace("\\", "")
    assert "site-agent.service" in summary
    assert "passwd: path escapes from parent" in (out / "candidate/report.json").read_text()
