"""Images that lose an ability, and images that offer one which does not work."""

from bootgate.cluster.model import Cluster
from bootgate.core.converge import Condition
from selftest.prove.model import Boot, fault
from selftest.prove.sabotage import nodes, signs

_ALONE = {"workers": 0}
_CONTAINERD = "/etc/containerd/config.toml"
_COMMON_IMAGES = "test_odd_images_are_pulled_and_run[common]"
_SYSTEM_CA = "test_private_ca_in_the_systems_store_is_trusted"
_CARELESS_RUNC = nodes.script("image-runc-ignores-extras")
_NO_VOLUMES = f"sed -i '/sandbox_image/a ignore_image_defined_volumes = true' {_CONTAINERD}"
_OWN_TRUST = """
mkdir -p /etc/systemd/system/containerd.service.d
printf '[Service]\\nEnvironment=SSL_CERT_DIR=/etc/containerd/trusted\\n' \\
    >/etc/systemd/system/containerd.service.d/trust.conf
"""
_OOM_SCORE = """
mkdir -p /etc/systemd/system/containerd.service.d
printf '[Service]\\nOOMScoreAdjust=500\\n' >/etc/systemd/system/containerd.service.d/oom.conf
"""
_MIRROR = """
mkdir -p /etc/containerd/certs.d/localhost:5000
printf '[host."http://127.0.0.1:5001"]\\n' >/etc/containerd/certs.d/localhost:5000/hosts.toml
"""
_IMAGE_VOLUMES = [
    {"kind": "KubeletConfiguration", "featureGates": {"ImageVolume": True}},
    {
        "kind": "ClusterConfiguration",
        "apiServer": {"extraArgs": {"feature-gates": "ImageVolume=true"}},
    },
]
_RUNTIME = "/proc/$(systemctl show --property=MainPID --value containerd)"


def _runs_2_2_0(cluster: Cluster) -> Condition:
    return signs.prints("the node runs", cluster.worker, "containerd --version | grep -F 2.2.0")


def _has_careless_runc(cluster: Cluster) -> Condition:
    return signs.prints("runc is", cluster.worker, 'grep -l unused "$(command -v runc)"')


@fault(
    "behaviour",
    _COMMON_IMAGES,
    behaviour=["ability.image.passwd-absolute-link", "ability.image.group-absolute-link"],
    report="containerd#12683",
    boot=Boot(_ALONE, containerd="2.2.0"),
)
def passwd_link_refused(cluster: Cluster) -> Condition:
    """containerd 2.2.0 cannot start an image whose /etc/passwd is an absolute link."""
    return signs.journal_says(cluster.worker, "containerd", "path escapes from parent")


@fault(
    "behaviour",
    _COMMON_IMAGES,
    behaviour=["ability.image.declared-volume"],
    boot=Boot(_ALONE, _NO_VOLUMES),
)
def declared_volumes_ignored(cluster: Cluster) -> Condition:
    """containerd makes no volume for a folder that an image declares as one."""
    script = "containerd config dump | grep 'ignore_image_defined_volumes = true'"
    return signs.prints("containerd runs with", cluster.worker, script)


@fault("behaviour", _SYSTEM_CA, behaviour=["ability.pull.system-ca"], boot=Boot(_ALONE, _OWN_TRUST))
def system_certificates_unread(cluster: Cluster) -> Condition:
    """containerd looks for certificates in a folder of its own, and not in the system's."""
    script = f"tr '\\0' '\\n' <{_RUNTIME}/environ | grep SSL_CERT_DIR"
    return signs.prints("containerd runs with", cluster.worker, script)


@fault(
    "behaviour",
    "test_oom_scores_follow_the_pods_classes",
    behaviour=["ability.oom-score.guaranteed"],
    boot=Boot(_ALONE, _OOM_SCORE),
)
def guaranteed_pods_unprotected(cluster: Cluster) -> Condition:
    """No container's OOM score is below containerd's own, which is high."""
    return signs.prints("containerd has", cluster.worker, f"grep -x 500 {_RUNTIME}/oom_score_adj")


@fault(
    "saboteur",
    _COMMON_IMAGES,
    "test_pod_runs_in_a_user_namespace_if_the_node_offers_it",
    "test_oom_scores_follow_the_pods_classes",
    boot=Boot(_ALONE, _CARELESS_RUNC, containerd="2.2.0"),
)
def runc_passes_over_extras(cluster: Cluster) -> Condition:
    """runc drops user namespaces, OOM scores and a pulled image's entrypoint."""
    return _has_careless_runc(cluster)


@fault(
    "saboteur",
    "test_container_is_resized_in_place_if_the_node_offers_it",
    "test_device_plugin_registers_and_survives_a_new_kubelet",
)
def resizes_and_devices_ignored(cluster: Cluster) -> Condition:
    """runc sets no new limit on a running container, and misnames a plugin's device."""
    nodes.wrap_runc(cluster.worker, "runc-ignores-resizes")
    return nodes.has_acted("a request was passed over", cluster.worker)


@fault(
    "saboteur",
    "test_pod_gets_the_huge_pages_that_the_node_advertises",
    "test_pod_gets_a_huge_page_that_is_reserved_later",
    profile="kubeadm-flannel",
    boot=Boot(_ALONE, disk=f"{_CARELESS_RUNC}echo vm.nr_hugepages=2 >/etc/sysctl.d/60-pages.conf"),
)
def pages_not_mounted(cluster: Cluster) -> Condition:
    """A volume of huge pages reaches its container as an ordinary folder."""
    return _has_careless_runc(cluster)


@fault(
    "saboteur",
    "test_image_is_mounted_as_a_volume_if_the_node_offers_it",
    boot=Boot(_ALONE, kubeadm_patches=_IMAGE_VOLUMES),
)
def image_volumes_unknown_to_runtime(cluster: Cluster) -> Condition:
    """Image volumes are switched on, and containerd 1.7 has none."""
    script = "grep 'ImageVolume: true' /var/lib/kubelet/config.yaml"
    return signs.prints("the kubelet runs with", cluster.worker, script)


@fault(
    "release",
    "test_hosts_file_gives_a_private_ca_a_client_certificate_and_a_mirror",
    report="containerd#12415",
    boot=Boot(_ALONE, _MIRROR, containerd="2.2.0"),
)
def hosts_files_unread(cluster: Cluster) -> Condition:
    """containerd 2.2.0 reads no hosts.toml from its default folders, and the image has one."""
    return _runs_2_2_0(cluster)


@fault("saboteur", _SYSTEM_CA)
def own_address_filtered(cluster: Cluster) -> Condition:
    """The firewall drops what a node sends to a high port of its own address."""
    node = cluster.worker
    rule = f"INPUT -i lo -d {node.address} -p tcp --syn --dport 32768:60999 -j DROP"
    nodes.add_rule(node, "filter", rule)
    script = "iptables -w -nvL INPUT | awk '/dpts:32768/ && $1 > 0'"
    return signs.prints("the rule has dropped packets", node, script)
