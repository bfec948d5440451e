"""The probe refuses whatever could fill the host, whoever asks."""

import json
import subprocess

import pytest

from bootgate.artifacts import tools
from bootgate.artifacts.images import packaged_pods

pytestmark = pytest.mark.real


def hold(name, size, path="", pod="presser"):
    request = json.dumps({"op": "hold", "timeout": 5, "name": name, "size": size, "path": path})
    argv = [packaged_pods.probe(tools.host_arch()).binary, "once"]
    done = subprocess.run(
        argv, input=request, env={"PROBE_POD": pod}, text=True, capture_output=True, check=True
    )
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", ["memory", "threads"])
def test_a_pod_takes_what_it_is_asked_for_and_the_nodes_agent_takes_nothing(name):
    assert hold(name, 8)["result"] == 8
    assert "only a pod" in hold(name, 8, pod="")["error"]


@pytest.mark.parametrize(("name", "size"), [("threads", 1001), ("memory", -1), ("other", 1)])
def test_nothing_is_taken_beyond_its_bounds(name, size):
    assert "at most" in hold(name, size)["error"]


def test_only_a_tmpfs_is_filled():
    assert "is not on a tmpfs" in hold("disk", 1, "/proc/file")["error"]
