"""Calico's scenarios fail when what they promise is broken."""

import pytest

from bootgate.core import paths

pytestmark = [pytest.mark.real, pytest.mark.long]
BROKEN = """
import pytest
import test_calico
import test_policy

from bootgate.testing import ApiPod, Condition, Seen, converge, defer, faults

pytestmark = pytest.mark.disruptive


def test_label_change(cluster, worker, monkeypatch):
    set_labels = ApiPod.set_labels

    def with_felix_stopped(pod, labels):
        # Until the test is over: the kubelet would replace a Felix that does not answer.
        faults.stop_unit(worker.kubelet)
        faults.freeze(worker, *test_calico.FELIX)
        set_labels(pod, labels)

    monkeypatch.setattr(ApiPod, "set_labels", with_felix_stopped)
    test_policy.test_label_change_takes_effect(cluster, worker)


def test_controllers(cluster, worker):
    controllers = cluster.cni.controllers

    def scale(replicas):
        patch = {"spec": {"replicas": replicas}}
        cluster.api.patch(controllers.kind, controllers.name, patch, controllers.namespace)

    def look():
        everything = [each for node in cluster.nodes for each in node.runtime.containers()]
        left = [c for c in everything if c.name == controllers.name and c.state == "running"]
        return Seen(not left, f"{len(left)} run")

    defer(lambda: scale(1))
    scale(0)
    converge(Condition("kube-controllers has stopped", look))
    test_calico.test_kube_controllers_frees_the_addresses_of_a_deleted_node(cluster, worker)
"""


def test_without_felix_and_without_kube_controllers_their_tests_fail(lab, calico):
    lab.env["PYTHONPATH"] = str(paths.SCENARIOS)

    run = lab.start(
        *("run", "--profile=kind-calico", f"--assets={calico}"),
        *("--", lab.write("test_broken.py", BROKEN)),
    ).exits(1)

    label, controllers = run.report["tests"]
    assert (label["outcome"], controllers["outcome"]) == ("failed", "failed")
    assert "timed out" in label["message"]
    assert "reaches" in label["message"]
    assert "holds no address and block" in controllers["message"]
