"""A setting in a user's kind or kubeadm file takes effect, or is refused by name."""

import json
import os
import re
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import yaml

from bootgate.artifacts.images import NodeImage, releases
from bootgate.config import profile
from bootgate.config.versions import Version, pins
from bootgate.core import process
from bootgate.core.errors import ClusterError, HostError, UsageError
from bootgate.machines import containers
from bootgate.providers import honoured
from bootgate.providers.kind import KindContainers, config
from bootgate.providers.kind import own as kinds
from bootgate.providers.kubeadm import overrides, own

IMAGE = NodeImage("node", "sha256:0", "named", Version(1, 34, 3), "node")
INIT, JOIN = "kind: InitConfiguration\n", "kind: JoinConfiguration\n"
CLUSTER = "kind: ClusterConfiguration\n"
OLD = "group: kubeadm.k8s.io, version: v1beta2, kind: ClusterConfiguration, patch: '[]'"


@pytest.fixture
def check(tmp_path):
    def of(provider, text, **keys):
        (tmp_path / "own.yaml").write_text("kind: Cluster\n" * (provider == "kind") + text)
        keys |= {"provider": provider, "cni": "flannel", f"{provider}Config": "own.yaml"}
        (tmp_path / "p.yaml").write_text(json.dumps(keys))
        loaded, engine = profile.load(str(tmp_path / "p.yaml")), SimpleNamespace(cgroup_version=2)
        site = SimpleNamespace(profile=loaded, engine=None, require_engine=lambda: engine)
        if provider == "kind":
            config.check(site, IMAGE)
        else:
            overrides.refuse(site, own.read(loaded, IMAGE.kubernetes), IMAGE)

    return of


@pytest.mark.parametrize(
    ("provider", "text", "named"),
    [
        ("kind", "networking: {kubeProxyMode: ipvs}", "profile's `kubeProxyMode`"),
        ("kind", "networking: {podSubnet: 10.1.0.0/16}", "networking.podSubnet"),
        ("kind", "networking: {disableDefaultCNI: false}", "networking.disableDefaultCNI"),
        ("kind", "networking: {podsubnet: 10.1.0.0/16}", "did you mean podSubnet?"),
        (
            "kind",
            "nodes: [{}, {role: worker, extraMounts: [{hostPath: /dev/sdb, containerPath: /d}]}]",
            "/dev/sdb cannot be in extraMounts",
        ),
        ("kind", "name: mine", "`name`"),
        ("kind", "apiVersion: kind.x-k8s.io/v1alpha3", "apiVersion"),
        ("kind", "nodes: [{}, {role: worker, label: {a: b}}]", "nodes[1].label"),
        ("kind", "nodes: [control-plane, worker]", "`nodes` is a list of"),
        ("kind", "kubeadmConfigPatches: [{kind: InitConfiguration}]", "takes text"),
        ("kind", "kubeadmConfigPatches: ['kind: KubeletConfig']", "KubeletConfiguration?"),
        (
            "kind",
            f"kubeadmConfigPatchesJSON6902: [{{{OLD}}}]",
            "kind writes kubeadm.k8s.io/v1beta3",
        ),
        (
            "kind",
            "nodes: [{}, {role: worker, kubeadmConfigPatches: ['kind: KubeletConfiguration']}]",
            "a worker reads no KubeletConfiguration",
        ),
        ("kubeadm", INIT + "nodeRegistration: {name: a}", "nodeRegistration.name"),
        ("kubeadm", INIT + "localAPIEndpoint: {bindPort: 443}", "localAPIEndpoint.bindPort"),
        ("kubeadm", INIT + "skipPhases: [addon/coredns]", "skipPhases"),
        ("kubeadm", JOIN + "nodeRegistration: {criSocket: /run/crio.sock}", "criSocket"),
        ("kubeadm", JOIN + "nodeRegistration: {kubeletExtraArgs: {node-ip: '::'}}", "node-ip"),
        ("kubeadm", JOIN + "discovery: {file: {kubeConfigPath: /x}}", "discovery.file"),
        ("kubeadm", "kind: KubeProxyConfiguration\nconntrack: {maxPerCore: 9}", "maxPerCore"),
    ],
)
def test_what_would_not_take_effect_is_refused_by_name(check, provider, text, named):
    with pytest.raises(UsageError, match=re.escape(named)):
        check(provider, text)


def test_what_agrees_or_takes_effect_is_taken(check):
    agreeing = "networking: {kubeProxyMode: nftables, disableDefaultCNI: true, dnsSearch: []}\n"
    patch = "nodes: [{}, {role: worker, kubeadmConfigPatches: ['kind: JoinConfiguration']}]"
    check("kind", f"{agreeing}featureGates: {{A: false}}\n{patch}", kubeProxyMode="nftables")
    socket = "criSocket: /var/run/containerd/containerd.sock"
    check("kubeadm", INIT + f"nodeRegistration: {{{socket}, kubeletExtraArgs: {{v: 2}}}}")


def test_an_empty_list_of_kinds_patches_is_taken(check):
    check("kind", "kubeadmConfigPatches:\n# - 'kind: InitConfiguration'")


@pytest.mark.real
@pytest.mark.parametrize("kind", ["Init", "Cluster", "Join", "Kubelet", "KubeProxy"])
def test_a_field_that_the_real_kubeadm_does_not_know_is_refused(kind):
    version = Version.parse(str(pins()["default_kubernetes"]))
    env = {"PATH": f"{releases.binaries(version, 'node')}:{os.defpath}"}

    def ask(document):
        honoured.require_known_fields(
            *("own.yaml", {f"{kind}Configuration": document}, "v1beta4", version),
            lambda script, stdin: process.run(
                ["sh", "-c", script], stdin=stdin, env=env, timeout=60
            ),
        )

    ask({})
    with pytest.raises(UsageError, match="kubeadm has no misspelt"):
        ask({"misspelt": 1})


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (INIT + "skipPhases: 3", "skipPhases takes a list"),
        (INIT + "skipPhases: addon/kube-proxy", "skipPhases takes a list"),
        (INIT + "skipPhases: [{addon: kube-proxy}]", "skipPhases[0] takes text"),
        (CLUSTER + "dns: coredns", "dns takes `key: value` lines"),
        (CLUSTER + "etcd: [local]", "etcd takes `key: value` lines"),
        (CLUSTER + "etcd: {local: true}", "etcd.local takes `key: value` lines"),
        (CLUSTER + "imageRepository: [a]", "imageRepository takes text"),
        (CLUSTER + "apiServer: {extraArgs: {enable-admission-plugins: [A, B]}}", "a single value"),
        (JOIN + "nodeRegistration: {kubeletExtraArgs: {node-labels: {a: b}}}", "a single value"),
        (CLUSTER + "apiServer: {extraArgs: [{name: [v], value: 4}]}", "a single value"),
    ],
)
def test_a_key_of_a_wrong_type_is_refused_by_name(check, text, named):
    with pytest.raises(UsageError, match=re.escape(named)):
        check("kubeadm", text)


@pytest.mark.real
@pytest.mark.parametrize(
    ("kind", "document", "named"),
    [
        ("Kubelet", {"maxPods": "50"}, "maxPods"),
        ("Kubelet", {"shutdownGracePeriod": "1d"}, '"1d"'),
        ("Cluster", {"apiServer": {"certSANs": "a"}}, "certSANs"),
        ("Cluster", {"featureGates": {"IPv6DualStack": True}}, "IPv6DualStack"),
        ("Join", {"nodeRegistration": {"taints": "a"}}, "taints"),
        ("Init", {"bootstrapTokens": [{"token": "abcdef.too-short"}]}, "token [secret] was not"),
    ],
)
def test_a_value_that_the_real_kubeadm_would_stop_at_is_refused(kind, document, named):
    version = Version.parse(str(pins()["default_kubernetes"]))
    env = {"PATH": f"{releases.binaries(version, 'node')}:{os.defpath}"}

    with pytest.raises(UsageError, match=f"own.yaml: kubeadm .* refuses it: .*{re.escape(named)}"):
        honoured.require_known_fields(
            *("own.yaml", {f"{kind}Configuration": document}, "v1beta4", version),
            lambda script, stdin: process.run(
                ["sh", "-c", script], stdin=stdin, env=env, timeout=60
            ),
        )


def patch(text):
    return f"kubeadmConfigPatches: [{json.dumps(text)}]"


def test_the_name_that_kind_once_wanted_in_a_patch_is_not_shown_to_kubeadm():
    text = patch(CLUSTER + "metadata: {name: config}\nclusterName: a")

    patched = kinds.patched("own.yaml", yaml.safe_load(text), IMAGE.kubernetes)

    assert patched == {"ClusterConfiguration": {"kind": "ClusterConfiguration", "clusterName": "a"}}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("kind: KubeProxyConfiguration\nmode: ipvs", "profile's `kubeProxyMode`"),
        ("kind: KubeProxyConfiguration\nconntrack: {maxPerCore: 9}", "conntrack.maxPerCore"),
        (CLUSTER + "networking: {serviceSubnet: 10.1.0.0/16}", "profile's `serviceSubnet`"),
        (CLUSTER + "networking: {dnsDomain: example.test}", "remove dnsDomain"),
        (CLUSTER + "controlPlaneEndpoint: lb:6443", "controlPlaneEndpoint"),
        (INIT + "skipPhases: [addon/kube-proxy]", "`kubeProxyMode: none`"),
        (JOIN + "nodeRegistration: {name: mine}", "nodeRegistration.name"),
    ],
)
def test_a_patch_of_kinds_cannot_make_another_cluster_than_the_profiles(check, text, named):
    with pytest.raises(UsageError, match=f"own.yaml: .*{re.escape(named)}"):
        check("kind", patch(text))


def test_a_patch_of_kinds_may_repeat_the_profiles_settings(check):
    check("kind", patch("kind: KubeProxyConfiguration\nmode: iptables\nconntrack: {maxPerCore: 0}"))


@pytest.mark.parametrize(
    ("release", "head", "arguments", "taken"),
    [
        ("1.34.3", "", "{v: '4', profiling: null}", True),
        ("1.34.3", "", "{v: 4}", False),
        ("1.34.3", "", "[{name: v, value: '4'}]", False),
        ("1.36.1", "", "{v: '4'}", True),
        ("1.36.1", "", "[{name: v, value: '4'}]", True),
        ("1.36.1", "", "[{name: profiling, value: false}]", False),
        ("1.36.1", "apiVersion: kubeadm.k8s.io/v1beta4\n", "[{name: v, value: '4'}]", True),
        ("1.36.1", "apiVersion: kubeadm.k8s.io/v1beta4\n", "{v: '4'}", False),
    ],
)
def test_arguments_in_a_patch_must_be_as_kind_passes_them_on(release, head, arguments, taken):
    given = yaml.safe_load(patch(f"{CLUSTER}{head}apiServer: {{extraArgs: {arguments}}}"))

    with nullcontext() if taken else pytest.raises(UsageError, match=r"own\.yaml: .*extraArgs"):
        kinds.patched("own.yaml", given, Version.parse(release))


@pytest.mark.parametrize(
    ("said", "error"),
    [
        (
            'command "docker run --name a" failed with error: exit status 125\n'
            "Command Output: Bind for 0.0.0.0:80 failed: port is already allocated",
            HostError,
        ),
        (
            'command "podman run --name a" failed with error: exit status 126\n'
            "Command Output: listen tcp 0.0.0.0:80: bind: address already in use",
            HostError,
        ),
        ("failed to generate kubeadm config content: failed to apply JSON 6902 patch", UsageError),
        ("failed to generate kubeadm config content: failed to parse JSON 6902 patch", UsageError),
        ("failed to init node with kubeadm: bind: address already in use", ClusterError),
        ("failed to generate kubeadm config content: failed to get kubernetes", ClusterError),
    ],
)
def test_a_taken_port_or_a_patch_that_kind_fails_at_is_not_the_images_fault(
    monkeypatch, tmp_path, said, error
):
    engine = SimpleNamespace(
        name="docker", program="false", env={}, in_network=list, require_alive=lambda: None
    )
    group = KindContainers.__new__(KindContainers)
    group.site = SimpleNamespace(name="a", folder=tmp_path, require_engine=lambda: engine)
    monkeypatch.setattr(containers, "names", lambda *_: ["a"])

    with pytest.raises(error, match="kind create cluster failed"):
        group._create(["sh", "-c", 'echo "ERROR: $1" >&2; exit 1', "sh", said])


def test_a_patch_for_containerd_must_be_toml(check):
    table = '[plugins."io.containerd.grpc.v1.cri".registry]\n'
    good, bad = (json.dumps([f"{table}config_path = {path}"]) for path in ('"/a"', "/a"))

    check("kind", f"containerdConfigPatches: {good}")
    with pytest.raises(UsageError, match=r"own.yaml: containerdConfigPatches\[0\] .*line 2"):
        check("kind", f"containerdConfigPatches: {bad}")


@pytest.mark.parametrize(
    ("images", "patches", "refusal"),
    [
        ("version = 2", ["oom_score = 1", "version = 2"], None),
        ("# mine\nversion=3", ["version = 2", "version = 3"], None),
        ("version = 3", ["oom_score = 1", "version = 2"], "has `version = 3`"),
        ("oom_score = 0", ["oom_score = 1"], "has no `version`"),
        ("oom_score = 0", [], None),
    ],
)
def test_patches_for_containerd_must_fit_the_images_schema(images, patches, refusal):
    def shell(script, stdin):
        return process.Result(script, 0, images.encode(), b"")

    with pytest.raises(UsageError, match=refusal) if refusal else nullcontext():
        kinds.require_containerds_schema("own.yaml", {"containerdConfigPatches": patches}, shell)


@pytest.mark.parametrize("subnet", ["''", "10.200.0.0/16"])
def test_the_self_tests_faults_can_patch_the_pod_range(check, subnet):
    check("kind", patch(f"{CLUSTER}networking: {{podSubnet: {subnet}}}"))
