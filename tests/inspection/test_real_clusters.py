"""Diagnosis, stopping early and the node checks, through the command and on real clusters."""

import json
from contextlib import closing
from pathlib import Path

import pytest
from lab import Lab

from bootgate.core import paths

pytestmark = [pytest.mark.real, pytest.mark.long]


@pytest.fixture
def lab(tmp_path):
    with closing(Lab(paths.cache(), tmp_path)) as made:
        yield made


def test_breakages_are_named_and_secrets_stay_out(lab):
    lab.start("run", "--", Path(__file__).with_name("on_a_cluster.py")).exits(0)


def test_broken_image_is_named_early_and_again_from_its_bundle(lab):
    setup = lab.write(
        "setup.sh",
        "echo 0123456789abcdef0123456789abcdef >/etc/machine-id\n"
        "echo KUBELET_EXTRA_ARGS=--network-plugin=cni >/etc/default/kubelet\n",
    )

    run = lab.start("run", "--profile", "one-node.yaml", "--node-setup", setup).exits(1)

    report = run.report
    assert "waiting cannot help: kubelet-exits" in report["reason"]
    causes = [each["id"] for each in report["findings"] if not each["consequence_of"]]
    assert causes == ["kubelet-exits", "machine-id-shared"]
    assert report["tests"][-1]["id"] == "node-checks::machine_id"
    assert "--network-plugin" in report["inventory"]["/etc/default/kubelet"]
    assert report["components"]["containerd"]
    offline = lab.start("diagnose", "--json", f"results/{report['bundles'][0]}").exits(1)
    printed = offline.output[offline.output.index("{") :]
    assert json.loads(printed)["findings"][0] == report["findings"][0]
