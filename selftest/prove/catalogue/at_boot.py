"""Field failures that a cluster is born with. One node is enough for most."""

import json

from bootgate.artifacts.images import upstream
from bootgate.cluster import bootstrap
from bootgate.cluster.model import Cluster
from bootgate.core import paths
from bootgate.core.converge import Condition, Seen
from bootgate.kube import manifests
from bootgate.kube.manifests import Object
from bootgate.kube.status import node_is_registered
from selftest.prove.model import Boot, fault
from selftest.prove.sabotage import signs

_ALONE = {"workers": 0}
_BOOTS = "test_bootstrap_reaches_every_node"
_CONTAINERD = "/etc/containerd/config.toml"


def _cluster_patch(**settings: object) -> Boot:
    return Boot(_ALONE, kubeadm_patches=[{"kind": "ClusterConfiguration", **settings}])


@fault(
    "field",
    _BOOTS,
    report="containerd#8139",
    causes=["cri-disabled"],
    boot=Boot(
        _ALONE, f"""sed -i '1i disabled_plugins = ["io.containerd.grpc.v1.cri"]' {_CONTAINERD}"""
    ),
)
def cri_plugin_off(cluster: Cluster) -> Condition:
    """containerd's CRI plugin is disabled."""
    script = "crictl version 2>&1 | grep -o 'unknown service runtime[A-Za-z0-9.]*'"
    return signs.prints("crictl says", cluster.control_plane, script)


@fault(
    "field",
    _BOOTS,
    report="containerd#7276",
    causes=["cgroup-driver-mismatch"],
    boot=Boot(
        _ALONE, kubeadm_patches=[{"kind": "KubeletConfiguration", "cgroupDriver": "cgroupfs"}]
    ),
    harmless="from containerd 2, the kubelet takes its driver from the runtime",
)
def kubelet_on_cgroupfs(cluster: Cluster) -> Condition:
    """The kubelet uses cgroupfs, and the runtime systemd."""
    return signs.journal_says(cluster.control_plane, "containerd", "expected cgroupsPath")


@fault(
    "field",
    _BOOTS,
    report="seen with etcd 3.5 tagged as 3.6",
    causes=["static-pod-exits"],
    boot=_cluster_patch(etcd={"local": {"extraArgs": {"snapshot-interval": "5s"}}}),
)
def etcd_given_unknown_flag(cluster: Cluster) -> Condition:
    """A control-plane container exits on a flag that it does not know."""
    return signs.log_says(cluster.control_plane, "etcd", "flag provided but not defined")


@fault(
    "field",
    _BOOTS,
    report="eks-anywhere#940",
    causes=["machine-id-shared"],
    by_node_check=True,
    boot=Boot(script="echo 5f0c3b1e9a7d4c62b8e1d0a4c7f39b26 >/etc/machine-id"),
    harmless="kindest/node makes a new id at every start",
)
def machine_id_in_image(cluster: Cluster) -> Condition:
    """The image holds a machine id."""

    def look() -> Seen:
        ids = [node.shell.run("cat /etc/machine-id").stdout.strip() for node in cluster.nodes]
        return Seen(len(set(ids)) == 1, ", ".join(ids))

    return Condition("the nodes have one machine id", look)


@fault(
    "field",
    _BOOTS,
    report="flannel#728",
    causes=["pod-cidr-missing"],
    boot=_cluster_patch(networking={"podSubnet": ""}),
)
def init_without_pod_subnet(cluster: Cluster) -> Condition:
    """kubeadm is given no pod subnet, so nodes get no pod CIDR."""
    return node_is_registered(cluster.api, cluster.control_plane.name, with_pod_cidr=False)


@fault(
    "field",
    _BOOTS,
    report="flannel#1983",
    causes=["pod-range-mismatch"],
    boot=_cluster_patch(networking={"podSubnet": "10.200.0.0/16"}),
)
def ranges_differ(cluster: Cluster) -> Condition:
    """The cluster's pod range is not flannel's."""
    return signs.log_says(cluster.control_plane, "kube-flannel", "subnet .* doesn't contain")


def _intolerant_flannel() -> list[Object]:
    values = {
        "image": upstream("flannel"),
        "plugin_image": upstream("flannel-cni-plugin"),
        "network": json.dumps({"Network": "10.244.0.0/16", "Backend": {"Type": "vxlan"}}),
    }
    documents = manifests.load(paths.MANIFESTS / "cni/flannel.yaml", values)
    (daemons,) = (each for each in documents if each["kind"] == "DaemonSet")
    del daemons["spec"]["template"]["spec"]["tolerations"]
    policy = {"image": upstream("kube-router"), "service_subnet": "10.96.0.0/16"}
    return [*documents, *manifests.load(paths.MANIFESTS / "cni/kube-router.yaml", policy)]


@fault(
    "field",
    "test_cni_is_scheduled_on_nodes_that_are_not_ready",
    report="kube-aws#494",
    causes=["cni-deadlock"],
    boot=Boot(_ALONE, cni_manifest=_intolerant_flannel),
)
def toleration_dropped(cluster: Cluster) -> Condition:
    """The CNI's pods do not tolerate nodes that are not ready."""

    def look() -> Seen:
        agent = cluster.cni.agent
        assert agent
        pods, node = agent.pods(cluster.api), cluster.api.get("Node", cluster.control_plane.name)
        taints = [taint["key"] for taint in node["spec"].get("taints", [])]
        return Seen(bool(taints) and not pods, f"{len(pods)} pods; taints {', '.join(taints)}")

    return Condition("flannel is applied, and has no pod", look)


@fault(
    "field",
    "test_dns_finds_a_new_service",
    report="coredns#2087",
    causes=["dns-loop"],
    boot=Boot(
        _ALONE,
        "echo 'nameserver 127.0.0.1' >/etc/resolv.local.conf",
        [{"kind": "KubeletConfiguration", "resolvConf": "/etc/resolv.local.conf"}],
    ),
)
def loopback_resolver(cluster: Cluster) -> Condition:
    """The kubelet hands CoreDNS a loopback resolver, so it forwards to itself."""
    # The run may have named the cause and stopped before CoreDNS could start.
    bootstrap.gather(cluster)
    cluster.cni.install(cluster.api, cluster.nodes)
    return signs.log_says(cluster.control_plane, "coredns", "plugin/loop")
