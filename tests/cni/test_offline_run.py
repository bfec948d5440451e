"""A run from `bootgate assets`, with an empty cache, in a network namespace with no way out."""

import sys
from contextlib import closing

import pytest
from lab import Lab
from sealed_engine import scratch_cache

from bootgate.machines.engine import private

pytestmark = [pytest.mark.real, pytest.mark.long]
NO_NETWORK = ["unshare", "--net", sys.executable, "-m", "bootgate"]


@pytest.mark.parametrize("cni", ["flannel", "calico"])
def test_a_run_from_assets_needs_no_network_and_no_cache(cni, lab, tmp_path, request):
    if obstacle := private.obstacle():
        pytest.skip(obstacle)
    options = [f"--profile=kind-{cni}", "--engine=private"]
    own = [f"--assets={request.getfixturevalue('calico')}"] if cni == "calico" else []
    with scratch_cache() as scratch:
        lab.start("assets", *options, *own, "--out", scratch / "assets").exits(0)
        (scratch / "empty").mkdir()
        with closing(Lab(scratch / "empty", tmp_path)) as offline:
            del offline.env["BOOTGATE_IMAGE_SOURCE"]
            words = ["run", "--suite=smoke", *options, "--assets", scratch / "assets"]
            report = offline.start(*words, program=NO_NETWORK).exits(0).report

    assert report["image"]["source"] == "assets"
    assert cni in report["components"]
    assert not report["warnings"]
