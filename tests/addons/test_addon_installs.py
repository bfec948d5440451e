"""Installing and judging an add-on, against an API and a node that are held in memory."""

from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import yaml

from bootgate.addons import installed, readiness
from bootgate.addons.addon import State
from bootgate.addons.restarts import Restart
from bootgate.artifacts.images import PodImage
from bootgate.config.profile.addons import Addon
from bootgate.core.converge import Impossible, NotConverged, Overdue, Starved
from bootgate.core.errors import ClusterError, Explained, UsageError
from bootgate.kube.api import Api, ApiError

IMAGE = PodImage("localhost/bootgate/replaced/agent:1", "sha256:1", Path("agent.tar"), "named")
NOTE = {"apiVersion": "example.com/v1", "kind": "Note", "metadata": {"name": "first"}}


def workload(kind="StatefulSet", image="agent:1", **more):
    containers = [{"name": "main", "image": image, "imagePullPolicy": "Never"}]
    spec = {"template": {"spec": {"containers": containers}}, **more}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "agent"}, "spec": spec}


class Site(Api):
    """A cluster of one node, and its API. A pod is ready once the node has its image."""

    version = "1.34.3"
    probe = SimpleNamespace(image=PodImage("localhost/probe:1", "sha256:2", Path("p"), "packages"))

    def __init__(self, folder, *documents):
        (folder / "agent.yaml").write_text(yaml.safe_dump_all(documents))
        self.api, self.objects, self.names, self.ids = self, {}, [], []
        self.profile = SimpleNamespace(addons=[Addon(manifest=folder / "agent.yaml")])
        running = [SimpleNamespace(id="1", state="running")]
        runtime = SimpleNamespace(
            query=lambda _: self.ids, image_names=lambda: self.names, containers=lambda: running
        )
        self.nodes = [SimpleNamespace(name="worker", runtime=runtime)]
        self.addons = installed.Addons(self, {"agent": State(images={"agent:1": IMAGE})}, list)
        self.addon = self.addons["agent"]

    def health(self):
        return []

    def load_image(self, node, image, ref):
        self.ids.append(image.digest)
        self.names.append("docker.io/library/agent:1")

    def warnings(self, namespace):
        return []

    def _path(self, kind, name, namespace):
        if kind.endswith("/Note") and not self.names:
            raise ApiError(400, "the API has no Note in example.com/v1")
        return kind

    def get(self, kind, name, namespace=None):
        return self.objects.get(kind) or {"kind": kind}

    def apply(self, document):
        if document["kind"] == "Service":
            raise ApiError(422, 'Service "first" is invalid: spec.ports: Required value')
        document["metadata"] |= {"generation": 1, "uid": document["kind"]}
        none = {"desiredNumberScheduled": 0} if document["kind"] == "DaemonSet" else {}
        self.objects[document["kind"]] = document | {"status": {"observedGeneration": 1} | none}

    def items(self, kind, namespace=None, **_):
        if not (owner := self.objects.get("StatefulSet")):
            return []
        ready = bool(self.names)
        state = {"running": {}} if ready else {"waiting": {"reason": "ErrImageNeverPull"}}
        main = {"name": "main", "ready": ready, "restartCount": 0, "containerID": "containerd://1"}
        status = {
            "conditions": [{"type": "Ready", "status": str(ready)}],
            "containerStatuses": [main | {"state": state, "lastState": {}}],
        }
        about = owner["metadata"] | {"ownerReferences": [{"kind": "StatefulSet", "name": "agent"}]}
        spec = owner["spec"]["template"]["spec"] | {"nodeName": "worker"}
        return [{"metadata": about, "spec": spec, "status": status}]


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr("bootgate.addons.addon.SECONDS", 6)
    monkeypatch.setattr(readiness, "_REFUSED_SECONDS", -1)
    monkeypatch.setattr("bootgate.addons.causes.find", lambda *_, **__: "")


def test_object_may_wait_for_an_operator_in_the_same_manifest(tmp_path):
    site = Site(tmp_path, workload(), NOTE)

    site.addons.install()

    assert site.addon.failure is None
    assert "Note" in site.objects


def test_invalid_object_is_the_users_mistake_though_a_pod_is_still_starting(tmp_path):
    site = Site(tmp_path, workload(), NOTE | {"apiVersion": "v1", "kind": "Service"})

    with pytest.raises(UsageError, match="is invalid"):
        site.addons.install()


@pytest.mark.parametrize(
    "said",
    [
        r'spec.env[0].value: Invalid value: "a \"hunter2\"": may not be given',
        'spec.template: Invalid value: {"env":[{"name":"A","value":"hunter2"}]}: is immutable',
        'spec.template: Invalid value: core.PodSpec{Env:{Name:"A"}, Args:{"hunter2',
        "spec.env.value: expected string, got &value.valueUnstructured{Value:hunter2}",
    ],
)
def test_refusal_names_the_field_and_not_its_value(tmp_path, said):
    site = Site(tmp_path, NOTE | {"apiVersion": "v1", "kind": "ConfigMap"})
    site.apply = mock.Mock(side_effect=ApiError(422, f'ConfigMap "first" is invalid: {said}'))

    with pytest.raises(UsageError, match=said.partition(":")[0].partition("[")[0]) as refused:
        site.addons.install()

    assert "hunter2" not in str(refused.value)


def test_image_that_the_node_has_under_another_name_gets_this_one_too(tmp_path):
    site = Site(tmp_path, workload())
    site.ids.append(IMAGE.digest)
    site.addons.install()

    site.addon.is_ready().observe()

    assert site.addon.is_ready().observe().ok


def test_operators_pod_may_spell_its_image_otherwise_than_the_archive(tmp_path):
    site = Site(tmp_path, workload(image="docker.io/library/agent:1"))
    site.addons.install()

    site.addon.is_ready().observe()

    assert site.ids == [IMAGE.digest]


def test_daemonset_that_targets_no_node_fails_beside_a_ready_controller(tmp_path):
    site = Site(tmp_path, workload(), workload("DaemonSet"))
    site.load_image(None, IMAGE, "agent:1")
    site.addons.install()

    with pytest.raises(Impossible, match="targets no node"):
        site.addon.is_ready().observe()


def test_own_namespace_is_made_though_every_object_names_another(tmp_path, monkeypatch):
    """helm keeps its release there."""
    site = Site(tmp_path, workload() | {"metadata": {"name": "agent", "namespace": "other"}})
    asked = []
    monkeypatch.setattr(site, "find", lambda *what: asked.append(what))

    site.addons.install()

    assert ("Namespace", "default") in asked


@pytest.mark.parametrize("missed", [NotConverged, Overdue, Starved])
@pytest.mark.parametrize("by_load", [False, True])
def test_restart_that_load_cannot_cause_counts_on_a_busy_host_too(tmp_path, missed, by_load):
    site = Site(tmp_path, workload())
    site.addon._restarts = [Restart({"spec": {}}, "it was stopped", by_load)]

    with pytest.raises(ClusterError) as raised, site.addon.explaining():
        raise missed("it has restarted")

    assert isinstance(raised.value, Explained) != by_load
