"""The configuration that kubeadm is given, and the user's part in it."""

import json
import re
from contextlib import nullcontext

import pytest
import yaml

from bootgate.artifacts.images import NodeImage, releases
from bootgate.config import profile
from bootgate.config.versions import Version, pins
from bootgate.core import converge, process
from bootgate.core.errors import UsageError
from bootgate.providers.kubeadm import own, preflight, program
from bootgate.providers.kubeadm.config import Config, Invitation, Member
from bootgate.providers.kubeadm.facts import Facts

LEADER, WORKER = Member("one", "192.0.2.1", "control-plane"), Member("two", "192.0.2.2", "worker")
TOKEN, KEY = "abcdef.0123456789abcdef", "5" * 64
INVITATION = Invitation("192.0.2.9:6443", TOKEN, f"sha256:{'a' * 64}")
CLUSTER = "kind: ClusterConfiguration\n"


@pytest.fixture
def configure(tmp_path):
    def make(release="1.34.3", users=None, patches=(), facts=None, **keys):
        if users is not None:
            (tmp_path / "own.yaml").write_text(users)
            keys["kubeadmConfig"] = "own.yaml"
        for name in patches:
            (tmp_path / "patches").mkdir(exist_ok=True)
            (tmp_path / "patches" / name).write_text("metadata: {labels: {patched: 'yes'}}")
            keys["kubeadmPatches"] = "patches"
        (tmp_path / "p.yaml").write_text(
            json.dumps({"provider": "kubeadm", "cni": "flannel"} | keys)
        )
        loaded, version = profile.load(str(tmp_path / "p.yaml")), Version.parse(release)
        image = NodeImage("node", "sha256:0", "named", version, "node")
        return Config(loaded, image, own.read(loaded, version), Facts(f"v{release}", **facts or {}))

    return make


def by_kind(text):
    return {each["kind"].removesuffix("Configuration"): each for each in yaml.safe_load_all(text)}


@pytest.mark.parametrize(
    ("release", "form"),
    [
        *(("1.21.0", "v1beta2"), ("1.22.0", "v1beta3"), ("1.30.9", "v1beta3")),
        *(("1.31.0", "v1beta4"), ("1.37.0", "v1beta4")),
    ],
)
def test_each_release_gets_its_format(configure, release, form):
    cluster = by_kind(configure(release).init(LEADER, pod_cidrs=False))["Cluster"]

    assert cluster["apiVersion"] == f"kubeadm.k8s.io/{form}"
    off = ("leader-elect", "allocate-node-cidrs")
    assert cluster["controllerManager"]["extraArgs"] == (
        [{"name": name, "value": "false"} for name in off]
        if form == "v1beta4"
        else dict.fromkeys(off, "false")
    )


@pytest.mark.real
@pytest.mark.parametrize(
    "release",
    [
        str(pins()["default_kubernetes"]),
        *(
            pytest.param(v, marks=pytest.mark.long)
            for v in ("1.21.2", "1.22.4", "1.30.3", "1.31.4")
        ),
    ],
)
def test_real_kubeadm_knows_every_field(configure, tmp_path, release):
    """It only warns of a field that it does not know, and goes on without it."""
    kubeadm = releases.binaries(Version.parse(release), "node") / "kubeadm"
    facts = {"container": True, "for_kind": True, "user_namespace": release != "1.21.2"}
    config, file = configure(release, patches=["etcd.yaml"], facts=facts, workers=0), tmp_path / "c"
    for text, command in (
        (config.init(LEADER, pod_cidrs=False, certificate_key=KEY), "images list --config"),
        (config.join(LEADER, INVITATION, KEY), "migrate --old-config"),
        (config.join(WORKER, INVITATION), "migrate --old-config"),
    ):
        file.write_text(text)

        done = process.run([kubeadm, "config", *command.split(), file], timeout=60)

        assert not re.search("unknown|unmarshal|deprecated API", done.stderr), done.stderr


def test_machine_of_its_own_gets_kubeadms_defaults(configure):
    written = by_kind(configure().init(LEADER))

    assert set(written["Kubelet"]) == {"apiVersion", "kind"}
    assert "conntrack" not in written["KubeProxy"]


def test_container_cannot_be_made_to_resize_the_hosts_conntrack_table(configure):
    users = "kind: KubeProxyConfiguration\nconntrack: {maxPerCore: 9}"

    written = by_kind(configure(users=users, facts={"container": True}).init(LEADER))

    assert written["KubeProxy"]["conntrack"] == {"maxPerCore": 0}
    assert "cgroupRoot" not in written["Kubelet"]


@pytest.mark.parametrize(
    ("release", "expected"),
    [("1.23.5", {"cgroupDriver": "cgroupfs"}), ("1.35.0", {"failCgroupV1": False})],
)
def test_kinds_own_image_gets_what_it_needs(configure, release, expected):
    facts = {"container": True, "for_kind": True, "kindest": True, "cgroup_version": 1}

    kubelet = by_kind(configure(release, facts=facts).init(LEADER))["Kubelet"]

    assert kubelet.items() >= {"cgroupRoot": "/kubelet", "failSwapOn": False, **expected}.items()


def test_users_arguments_are_added_in_the_releases_form(configure):
    users = CLUSTER + "apiServer: {extraArgs: {v: 4, profiling: false}}"

    arguments = by_kind(configure(users=users).init(LEADER))["Cluster"]["apiServer"]["extraArgs"]

    assert {each["name"]: each["value"] for each in arguments} == {
        "shutdown-watch-termination-grace-period": "2s",
        "v": "4",
        "profiling": "false",
    }


@pytest.mark.parametrize(
    "users",
    [
        CLUSTER + "apiServer:\n  extraArgs:\n    # v: 4",
        CLUSTER + "apiServer:",
        # As `kubeadm config print init-defaults` has it.
        "kind: InitConfiguration\nnodeRegistration: {taints: null}",
    ],
)
def test_key_with_nothing_after_it_sets_nothing(configure, users):
    with_key, without = (configure(users=text, workers=0) for text in (users, CLUSTER))

    assert with_key.init(LEADER) == without.init(LEADER)


def test_argument_with_no_value_is_empty(configure):
    users = CLUSTER + "apiServer:\n  extraArgs:\n    runtime-config:"

    arguments = by_kind(configure(users=users).init(LEADER))["Cluster"]["apiServer"]["extraArgs"]

    assert {"name": "runtime-config", "value": ""} in arguments


def test_users_older_format_is_kept_while_the_release_reads_it(configure):
    config = configure(users=CLUSTER + "apiVersion: kubeadm.k8s.io/v1beta3")

    joining = yaml.safe_load(config.join(WORKER, INVITATION))

    assert joining["apiVersion"] == "kubeadm.k8s.io/v1beta3"
    assert "timeouts" not in joining


def test_what_names_one_machine_is_replaced_and_the_rest_kept(configure):
    users = (
        "kind: JoinConfiguration\ndiscovery: {file: {kubeConfigPath: /x}}\ncontrolPlane: {}\n"
        "nodeRegistration: {name: node, ignorePreflightErrors: [Swap]}"
    )

    joining = yaml.safe_load(configure(users=users).join(WORKER, INVITATION))

    assert list(joining["discovery"]) == ["bootstrapToken"]
    assert "controlPlane" not in joining
    assert joining["nodeRegistration"]["name"] == "two"
    assert joining["nodeRegistration"]["ignorePreflightErrors"] == ["Swap"]


def test_oldest_release_takes_patches_by_flag(configure):
    old, new = (configure(release, patches=["etcd+merge.yaml"]) for release in ("1.21.2", "1.22.4"))

    assert old.patch_flags == ["--experimental-patches=/var/lib/bootgate/patches"]
    assert "patches" not in by_kind(old.init(LEADER))["Init"]
    assert (new.patch_flags, by_kind(new.init(LEADER))["Init"]["patches"]) == (
        [],
        {"directory": "/var/lib/bootgate/patches"},
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"release": "1.20.1"}, "needs Kubernetes 1.21 or later"),
        ({"users": ""}, "own.yaml: it has none of InitConfiguration"),
        ({"users": "kind: ClusterConfig"}, "did you mean ClusterConfiguration?"),
        ({"users": f"{CLUSTER}---\n{CLUSTER}"}, "two documents"),
        ({"users": CLUSTER + "networking: {podSubnet: 10.0.0.0/16}"}, "profile's `podSubnet`"),
        ({"users": CLUSTER + "kubernetesVersion: v1.34.30"}, "the nodes have 1.34.3"),
        ({"users": CLUSTER + "apiServer: {extraArgs: [--v=4]}"}, "a list of `name` and `value`"),
        ({"users": "kind: KubeProxyConfiguration\nmode: ipvs"}, "profile's `kubeProxyMode`"),
        (
            {"release": "1.37.0", "users": CLUSTER + "apiVersion: kubeadm.k8s.io/v1beta3"},
            "needs kubeadm.k8s.io/v1beta4, not v1beta3",
        ),
        ({"patches": ["apiserver.yaml"]}, "apiserver.yaml: kubeadm 1.34.3 takes TARGET"),
        ({"patches": ["etcd.yml"]}, "etcd.yml: kubeadm 1.34.3 takes TARGET"),
        ({"patches": ["README"]}, "it holds no .yaml or .json patch"),
        ({"release": "1.24.3", "patches": ["kubeletconfiguration.yaml"]}, "takes TARGET"),
    ],
)
def test_mistake_is_refused_with_its_cause(configure, given, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        configure(**given)


def test_secrets_are_kept_out_of_messages_and_digests_are_not():
    said = program.redact(f"--token {TOKEN} --certificate-key {KEY} {INVITATION.ca_hash}")

    assert said == f"--token [secret] --certificate-key [secret] {INVITATION.ca_hash}"
    assert TOKEN not in repr(INVITATION)


def test_dual_stack_node_has_both_addresses_and_advertises_the_first(configure):
    users = CLUSTER + "networking: {podSubnet: '10.244.0.0/16, FD00:10:244:0::/56'}"
    leader = Member("one", "192.0.2.1", "control-plane", "fd01::1")

    written = by_kind(configure(users=users, ipFamily="dual").init(leader))

    node_ip = {"name": "node-ip", "value": "192.0.2.1,fd01::1"}
    assert node_ip in written["Init"]["nodeRegistration"]["kubeletExtraArgs"]
    assert written["Init"]["localAPIEndpoint"]["advertiseAddress"] == "192.0.2.1"
    assert written["Cluster"]["networking"]["podSubnet"] == "10.244.0.0/16,fd00:10:244::/56"


def test_users_file_and_profile_agree_on_whether_there_is_a_kube_proxy(configure):
    without = {"kubeProxyMode": "none", "cniManifest": "p.yaml"}
    disabled = CLUSTER + "proxy: {disabled: true}"

    assert "KubeProxy" not in by_kind(configure(users=disabled, **without).init(LEADER))
    for users in (disabled, "kind: InitConfiguration\nskipPhases: [addon/kube-proxy]"):
        with pytest.raises(UsageError, match="set the profile's `kubeProxyMode: none`"):
            configure(users=users)
    with pytest.raises(UsageError, match="nothing reads a KubeProxyConfiguration"):
        configure(users="kind: KubeProxyConfiguration\nsyncPeriod: 5s", **without)


@pytest.mark.parametrize(
    ("keys", "elects"), [({}, False), ({"controlPlanes": 3}, True), ({"loadBalancer": True}, True)]
)
def test_a_leader_is_elected_only_where_a_second_control_plane_can_join(configure, keys, elects):
    cluster = by_kind(configure(**keys).init(LEADER))["Cluster"]

    for part in ("controllerManager", "scheduler"):
        arguments = cluster.get(part, {}).get("extraArgs", [])
        assert ({"name": "leader-elect", "value": "false"} not in arguments) is elects


@pytest.mark.parametrize(("release", "syncs"), [("1.21.0", True), ("1.34.0", False)])
def test_etcd_in_a_container_does_not_wait_for_the_disk(configure, release, syncs):
    assert ("unsafe-no-fsync" not in configure(release).init(LEADER)) is syncs


@pytest.mark.parametrize(("scale", "waits"), [(0.5, False), (1, False), (3, True)])
def test_longer_deadlines_reach_the_api_servers_own_checks(configure, scale, waits):
    with converge.patience(scale=scale):
        assert ("etcd-healthcheck-timeout" in configure().init(LEADER)) is waits


@pytest.mark.parametrize(
    "users",
    [
        CLUSTER + "apiVersion: v1beta4",
        "kind: KubeletConfiguration\napiVersion: kubelet.config.k8s.io/v1",
    ],
)
def test_api_version_that_kubeadm_lacks_is_refused(configure, users):
    with pytest.raises(UsageError, match=r"needs `apiVersion: \S+k8s.io/v1beta"):
        configure(users=users)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("etcd.yaml", "spec:\n\tpriority: 1", "etcd.yaml:2: not valid YAML"),
        ("etcd.json", '[{"op": "remove", "path": "/spec/priority"}]', "+json"),
        ("etcd+json.yaml", "spec: {priority: 1}", "+json"),
        ("etcd+json.json", '[\n\t{"op": "remove", "path": "/spec/priority"}\n]', None),
        ("etcd.yaml", "---\nspec: {priority: 1}\n---\n# nothing\n", None),
    ],
)
def test_patch_that_kubeadm_cannot_read_is_refused(configure, tmp_path, name, text, message):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / name).write_text(text)

    with pytest.raises(UsageError, match=re.escape(message)) if message else nullcontext():
        assert configure(kubeadmPatches="mine").own.patches == {name: text}


@pytest.mark.parametrize(
    ("ignored", "adds"), [("[Swap]", True), ("[all]", False), ("[All]", False)]
)
def test_no_check_is_named_beside_the_users_all(configure, monkeypatch, ignored, adds):
    """kubeadm refuses that."""
    users = f"kind: InitConfiguration\nnodeRegistration: {{ignorePreflightErrors: {ignored}}}"
    config, flags = configure(users=users, facts={"container": True}), []
    monkeypatch.setattr(program, "run", lambda *words: flags.extend(words[3:]) or "")

    preflight.Checks(config.facts).run(LEADER, "init phase preflight", config.init(LEADER))

    assert ("--ignore-preflight-errors=Mem" in flags) is adds
