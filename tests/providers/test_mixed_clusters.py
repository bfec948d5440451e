"""Clusters whose nodes differ, and tests that change which nodes there are."""

import json
import sys

import pytest

from bootgate.core import process

pytestmark = [pytest.mark.real, pytest.mark.long]
NODES = [{"role": "control-plane"}, {"role": "worker", "kubernetes": "1.32.3"}]
OWN_SCENARIO = """
import pytest
from bootgate.testing import converge, drain_node, join_node, remove_node

@pytest.mark.disruptive
def test_a_worker_is_replaced(cluster, worker):
    assert cluster.api.get("Node", worker.name)["status"]["nodeInfo"]["kubeletVersion"] == "v1.32.3"
    new = join_node(cluster)
    converge(*cluster.health(), timeout=180)
    pod = cluster.resident(worker)
    converge(cluster.resident(new).reaches(pod))
    worker.static_pods.drop("echo.yaml")

    drain_node(cluster, worker)
    assert not pod.running()
    remove_node(cluster, worker)

    assert cluster.api.find("Node", worker.name) is None

@pytest.mark.disruptive
def test_then_the_first_nodes_are_back(cluster, worker):
    listed = {node["metadata"]["name"] for node in cluster.api.items("Node")}
    assert listed == {cluster.control_plane.name, worker.name}
    assert str(cluster.version_of(worker)) == "1.32.3"
    converge(cluster.resident(cluster.control_plane).reaches(cluster.resident(worker)))
"""


def run(folder, provider, *arguments):
    profile = folder / "mixed.yaml"
    profile.write_text(json.dumps({"provider": provider, "cni": "flannel", "nodes": NODES}))
    command = [sys.executable, "-m", "bootgate", "run", "--profile", profile, *arguments]
    done = process.run(command, timeout=1800, check=False, cwd=folder)
    assert done.ok, done.describe()
    return json.loads((folder / "results/report.json").read_text())


@pytest.fixture(autouse=True)
def packages_only(monkeypatch):
    monkeypatch.setenv("BOOTGATE_IMAGE_SOURCE", "packages")


def test_smoke_passes_with_an_older_worker(tmp_path):
    report = run(tmp_path, "kind", "--suite", "smoke")

    assert [node["kubernetes"] for node in report["nodes"]] == ["1.34.3", "1.32.3"]
    assert report["components"]["kubelet"] == "v1.34.3, v1.32.3"


def test_a_test_joins_drains_and_removes_nodes(tmp_path):
    (tmp_path / "test_own.py").write_text(OWN_SCENARIO)

    report = run(tmp_path, "kubeadm", "--", "test_own.py")

    assert [test["outcome"] for test in report["tests"]] == ["passed", "passed"]
