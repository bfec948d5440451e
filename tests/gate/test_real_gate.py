"""The shortest gate that boots: one node a side, and a candidate that is stopped at its loss."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from stored_reports import written

from bootgate.artifacts.images import build_node_image
from bootgate.machines.engine import open_engine

pytestmark = pytest.mark.real
FEWER_PODS = "echo KUBELET_EXTRA_ARGS=--max-pods=20 >/etc/default/kubelet; echo hi >/srv/note"


@pytest.fixture
def images(tmp_path):
    tags = [f"localhost/bootgate-gate-{os.getpid()}:{side}" for side in ("old", "new")]
    with open_engine("auto") as engine:
        try:
            for tag, script in zip(tags, ("true", FEWER_PODS), strict=True):
                (setup := tmp_path / "setup.sh").write_text(script)
                build_node_image(engine, "1.34", setup, tag)
            yield tags
        finally:
            engine.run("rmi", *tags, check=False)


def bootgate(words):
    return subprocess.run([sys.executable, "-m", "bootgate", *shlex.split(words)]).returncode


def test_a_change_in_an_image_blocks_under_its_file_until_it_is_accepted(
    images, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("one.yaml").write_text("provider: kind\ncni: flannel\nworkers: 0\n")
    alike = "--profile one.yaml --suite smoke --jobs 1"
    assert bootgate(f"run {alike} --image {images[0]} --out old -- -k reaches_every_node") == 0
    # It stands for a whole suite, whose other tests would add minutes and nothing to compare.
    old = json.loads(Path("old/report.json").read_text())
    old["suite_tests"] = [test["id"] for test in old["tests"]]
    Path("old/report.json").write_text(json.dumps(old))
    assert bootgate("promote old --baseline baseline.json") == 0

    gate = f"gate {alike} --baseline baseline.json"
    assert bootgate(f"{gate} --candidate {images[1]} --fail-fast") == 1

    (decision,) = written()["decisions"]
    assert decision["name"] == "/etc/default/kubelet"
    effects = {each["name"]: (each["old"], each["new"]) for each in decision["effects"]}
    assert effects["kubelet.maxPods"] == ("110", "20")
    assert "/srv/note" in [each["what"] for each in written()["changes"]]

    assert bootgate(decision["command"].removeprefix("bootgate")) == 0
    # Nothing blocks now, but the run was stopped, so it cannot pass.
    assert bootgate(f"{gate} --candidate results/candidate --waivers waivers.yaml --out after") == 3
    assert len(written("after")["waived"]) == len(effects)
