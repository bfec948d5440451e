"""A manifest as a CNI's makers ship it works as it is, or is refused before anything waits."""

import json
from types import SimpleNamespace

import pytest
import yaml

from bootgate.cni import CNIS, manifest
from bootgate.config import profile
from bootgate.config.versions import Version
from bootgate.core.errors import UsageError


def daemons(name, namespace, container, **keys):
    pod = {"containers": [{"name": container, "image": "example.invalid/any:1", **keys}]}
    about = {"name": name, "namespace": namespace}
    spec = {"template": {"spec": pod}}
    return {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": about, "spec": spec}


def settings(name, data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def flannel(network="10.244.0.0/16", **backend):
    conf = json.dumps({"Network": network, "Backend": {"Type": "vxlan"} | backend})
    agent = daemons("net", "kube-system", "main", command=["/opt/bin/flanneld"])
    return [settings("cfg", {"net-conf.json": conf}), agent]


def calico(data=(), **variables):
    env = [{"name": name, "value": value} for name, value in variables.items()]
    node = daemons("calico-node", "kube-system", "calico-node", env=env)
    controllers = daemons("calico-kube-controllers", "kube-system", "c") | {"kind": "Deployment"}
    return [settings("calico-config", dict(data)), node, controllers]


@pytest.fixture
def cni(tmp_path):
    def of(name, documents, **keys):
        (tmp_path / "cni.yaml").write_text(yaml.safe_dump_all(documents))
        keys |= {"provider": "kind", "cni": name, "cniManifest": "cni.yaml"}
        (tmp_path / "p.yaml").write_text(json.dumps(keys))
        return CNIS[name](
            profile.load(str(tmp_path / "p.yaml")),
            SimpleNamespace(kubernetes=Version(1, 34, 3)),
            None,
        )

    return of


@pytest.mark.parametrize("router", [[], [daemons("policy", "own", "r", command=["kube-router"])]])
def test_all_that_flannel_is_waited_for_is_installed_once(cni, router):
    made = cni("flannel", [*flannel(), *router])
    installed = [each["metadata"] for each in made.manifest if each["kind"] == "DaemonSet"]
    assert [(w.namespace, w.name) for w in made.workloads()] == [
        (about["namespace"], about["name"]) for about in installed
    ]
    assert made.container_of(made.agent) == "main"
    assert "policy" in made.features


@pytest.mark.parametrize(
    ("given", "used"), [("10.244.0.0/16", "10.50.0.0/16"), ("10.50.0.0/15", "10.50.0.0/15")]
)
def test_only_the_stock_range_gives_way_to_the_profiles(cni, given, used):
    made = cni("flannel", flannel(given), podSubnet="10.50.0.0/16")
    data = manifest.find(made.manifest, "ConfigMap", "cfg")["data"]
    assert json.loads(data["net-conf.json"])["Network"] == used


@pytest.mark.parametrize(
    ("backend", "port"), [({}, 8472), ({"Port": 4789}, 4789), ({"Type": "host-gw"}, None)]
)
def test_the_tunnel_is_the_manifests(cni, backend, port):
    made = cni("flannel", flannel(**backend))
    assert (made.overlay_port, "overlay" in made.features) == (port, bool(port))


@pytest.mark.parametrize(
    ("name", "documents", "said"),
    [
        ("flannel", calico(), "no DaemonSet that runs flanneld"),
        ("flannel", [daemons("canal", "kube-system", "f", command=["flanneld"])], "cni: canal"),
        (
            "flannel",
            [*flannel(), settings("a", {}) | {"apiVersion": "policy/v1beta1"}],
            "no longer",
        ),
        ("calico", calico()[:2], "no Deployment calico-kube-controllers"),
        ("calico", calico({"etcd_endpoints": "http://<ETCD_IP>:2379"}), "no etcd"),
        ("calico", calico(CALICO_NETWORKING_BACKEND="none"), "only policy"),
        ("calico-ipip", calico({"calico_backend": "vxlan"}), "set `cni: calico`"),
    ],
)
def test_a_manifest_that_cannot_work_on_any_image_is_refused(cni, name, documents, said):
    with pytest.raises(UsageError, match=said):
        _ = cni(name, documents).images
