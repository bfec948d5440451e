"""The real control plane, which is static pods too."""

import secrets

import pytest
import yaml

from bootgate.testing import Condition, Seen, converge, each, families, faults, static

MANIFEST = f"{static.FOLDER}/kube-apiserver.yaml"


def show_control_plane_works(cluster):
    """A write is stored, the controller manager acts on it, and the scheduler places the pod."""
    label = secrets.token_hex(4)

    def store():
        return Seen(True, str(cluster.apply("replica.yaml", label=label, image=cluster.kit.image)))

    def look():
        pods = cluster.api.items("Pod", cluster.namespace, labels=f"replica={label}")
        nodes = [pod["spec"].get("nodeName") for pod in pods]
        return Seen(any(nodes), "it is on no node" if pods else "there is no pod")

    converge(Condition("the API server stores a ReplicaSet", store), timeout=120)
    # A leader's lease outlives it by 15 s, and the kubelet's back-off may come on top.
    converge(Condition("the ReplicaSet's pod is made and scheduled", look), timeout=120)


@pytest.mark.stage("no-cni")
@pytest.mark.disruptive
def test_api_server_comes_back_from_an_edit_before_the_cni(cluster, control_plane):
    """The API server comes back from an edit of its manifest before any CNI is installed.

    This very edit, by `sed -i`, once left it down (kubernetes#43397).
    """
    server = control_plane.component("kube-apiserver")
    old, manifest = server.sandbox(), yaml.safe_load(control_plane.shell.read(MANIFEST))
    # A cluster that stays may have had the edit already.
    policy = manifest["spec"].pop("dnsPolicy", None)
    manifest["spec"].update({} if policy else {"dnsPolicy": "ClusterFirstWithHostNet"})

    faults.edit_static_pod(control_plane, MANIFEST, yaml.safe_dump(manifest), "sed")

    converge(
        server.has_one_live_sandbox(uid_other_than=old.uid),
        server.is_running(),
        cluster.access.api(control_plane).is_ready(),
        timeout=150,
        recovery="API server edited",
    )
    show_control_plane_works(cluster)


@pytest.mark.disruptive
@pytest.mark.overlap("control plane")
@pytest.mark.parametrize(
    "name", ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"]
)
def test_killed_component_comes_back(cluster, control_plane, together, name):
    """Each control plane component comes back after its container is killed."""
    component = control_plane.component(name)
    converge(component.is_running())
    together.wait()

    dead = faults.kill_container(component)

    converge(component.is_running(other_than=dead.id), timeout=120)
    together.wait()
    show_control_plane_works(cluster)


@pytest.mark.overlap
def test_every_api_endpoint_answers_nodes_and_pods(cluster):
    """Every endpoint of the API server answers nodes and pods.

    One closed port makes only some calls to the Service hang (kube-aws#494).
    """
    authority = cluster.control_plane.shell.read("/etc/kubernetes/pki/ca.crt")
    service = cluster.api.get("Service", "kubernetes", "default")["spec"]["clusterIP"]
    addresses = [
        families.with_port(service, 443),
        *(families.with_port(node.address, 6443) for node in cluster.control_planes),
    ]
    clients = [*cluster.nodes, *each(cluster.resident, cluster.nodes)]

    each(lambda c: converge(*(c.reaches_api(to, authority) for to in addresses)), clients)
