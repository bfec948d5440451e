"""Whole runs with the user's own CNI, files and image repository."""

import json

import local_registry
import pytest
import yaml

from bootgate.artifacts import store, tools
from bootgate.artifacts.images import ImageResolver, Request, packaged_pods, releases, upstream
from bootgate.artifacts.images.references import last_part
from bootgate.config.versions import Version, pins
from bootgate.core import process
from bootgate.kube import manifests

pytestmark = [pytest.mark.real, pytest.mark.long]
KUBERNETES = Version.parse(pins()["default_kubernetes"])
KUBELET = "/usr/bin/kubelet"
CUSTOM = """
provider: kind
cni: custom
workers: 0
cniManifest: cni.yaml
cniReady: [daemonset/kube-flannel/kube-flannel-ds]
"""
# The resource comes ahead of its definition, as in a file that was put together from several.
CUSTOM_RESOURCE = """
{apiVersion: example.com/v1, kind: Pool, metadata: {name: pods}, spec: {cidr: "${pod_subnet}"}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Pool, plural: pools}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""
SCENARIO = """
from bootgate.testing import converge

def test_own_parts(cluster, worker):
    assert cluster.api.get("example.com/v1/Pool", "pods")["spec"] == {"cidr": "10.244.0.0/16"}
    assert worker.runtime.query("inspecti", "example.com/flannel:v2")
    assert worker.run("crictl pull localhost/absent:1").failed
    converge(cluster.resident(worker).reaches(cluster.start_pod("echo.yaml", worker)))
"""


@pytest.fixture
def kubelet(tmp_path):
    """It works as the image's own does, and has another hash."""
    own = tmp_path / "kubelet"
    own.write_bytes((releases.binaries(KUBERNETES, "node") / "kubelet").read_bytes() + b"own")
    return own


def own_flannel(*more):
    values = {
        "image": upstream("flannel"),
        "plugin_image": upstream("flannel-cni-plugin"),
        "network": json.dumps({"Network": "${pod_subnet}", "Backend": {"Type": "vxlan"}}),
    }
    return yaml.safe_dump_all([*manifests.load("cni/flannel.yaml", values), *more])


def probe_image():
    return ImageResolver(Request(), None, tools.host_arch()).probe().image


def push_control_plane(repository):
    for image in packaged_pods.control_plane(KUBERNETES):
        name, tag = last_part(image.ref), image.ref.rpartition(":")[2]
        for alias in ("3.10", "3.10.1") if name == "pause" else (tag,):
            target = f"{repository}/{name}:{alias}"
            process.run([str(tools.crane()), "push", str(image.archive), target], timeout=600)


def test_own_cni_kubelet_and_repository_run_and_are_reported(lab, kubelet, tmp_path):
    flannel = packaged_pods.image("flannel", tools.host_arch())
    lab.write("cni.yaml", f"{own_flannel()}---{CUSTOM_RESOURCE}")
    with local_registry.running(tmp_path) as host:
        push_control_plane(f"{host}/own")
        keys = f"imageRepository: {host}/own\ncniImages: [example.com/flannel:v2]\n"
        run = lab.start(
            *("run", "--profile", lab.write("own.yaml", CUSTOM + keys)),
            *(f"--node-file={kubelet}:{KUBELET}", f"--replace-image=flannel={flannel.archive}"),
            *("--", lab.write("test_own.py", SCENARIO)),
        ).exits(0)

    components = run.report["components"]
    assert components[f"file {KUBELET}"] == f"sha256:{store.file_digest(kubelet)}"
    assert components[f"image {upstream('flannel').partition('@')[0]}"] == flannel.digest
    assert f"image {host}/own/kube-apiserver:v{KUBERNETES}" in components
    [pull] = [warning for warning in run.report["warnings"] if "asked a registry" in warning]
    assert "localhost/absent:1" in pull


def test_a_kubelet_in_the_wrong_place_is_an_error(lab, kubelet):
    run = lab.start(
        *("run", "--suite=smoke", "--profile=one-node.yaml"),
        f"--node-file={kubelet}:/usr/local/bin/kubelet",
    ).exits(3)

    assert f"runs {KUBELET}, not /usr/local/bin/kubelet" in run.report["reason"]


def test_a_replacement_that_never_starts_is_an_error(lab):
    idle = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "idle", "namespace": "kube-system"},
        "spec": {"nodeSelector": {"no": "node"}, "containers": [{"name": "a", "image": "idle:1"}]},
    }
    lab.write("cni.yaml", own_flannel(idle))

    run = lab.start(
        *("run", "--profile", lab.write("own.yaml", CUSTOM)),
        *(f"--replace-image=idle={probe_image().archive}", "--", "test_dns.py"),
    ).exits(3)

    assert "--replace-image went unused" in run.report["reason"]
