import pytest

pytestmark = [pytest.mark.real, pytest.mark.long]
CORDONED = """
import pytest

@pytest.mark.stage("no-cni", until="networked")
def test_it(cluster, control_plane, worker, together):
    cluster.api.patch("Node", worker.name, {"spec": {"unschedulable": True}})

    together.advance("networked")

    assert cluster.api.get("Node", worker.name)["spec"]["unschedulable"]
    assert "unschedulable" not in cluster.api.get("Node", control_plane.name)["spec"]
"""
CUT_OFF = """
import pytest
from bootgate.testing import faults

@pytest.mark.stage("no-cni", until="networked")
def test_it(cluster, worker, together):
    with faults.stop_unit(worker.containerd):
        assert cluster.cni_loading.exception()

    together.advance("networked")
"""


def test_flannels_head_start_leaves_each_node_as_it_was(lab):
    lab.start("run", "--", lab.write("test_own.py", CORDONED)).exits(0)


def test_images_whose_loading_a_test_cut_off_are_loaded_again(lab):
    lab.start("run", "--", lab.write("test_own.py", CUT_OFF)).exits(0)


def test_a_cluster_that_stays_has_its_images_when_up_returns(lab):
    name = ("--name", "before-its-cni")
    lab.start("up", *name, "--stage=no-cni").exits(0)
    try:
        listed = "crictl images | grep kube-router"
        lab.start("exec", *name, "worker", "--", "sh", "-c", listed).exits(0)
    finally:
        lab.start("down", *name).exits(0)


def test_a_shard_starts_the_policy_controller_only_when_a_test_needs_it(lab):
    first = ["test_dns_answers_again_after_its_pods_are_killed"]
    first += ["test_denial_survives_a_restart_of_the_kubelet"]
    # These fill the second shard, which then records behaviour and so boots with the controller.
    second = ["test_policy_selects_namespaces", "test_no_pod_cidr.py"]
    options = "--profile=one-node.yaml", "--shard=1/2", "--jobs=1"

    report = lab.start("run", *options, "--", "-k", " or ".join(first + second)).exits(0).report

    outcomes = {each["id"].partition("::")[2]: each["outcome"] for each in report["tests"]}
    assert outcomes == dict.fromkeys(first, "passed")
    names = [each["name"] for each in report["timeline"]]
    assert "start the policy controller" in names
    assert "policy" not in names
