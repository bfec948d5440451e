import dataclasses
import re
from pathlib import Path

import pytest

from bootgate.config import profile
from bootgate.config.profile.options import ClusterOptions
from bootgate.core.errors import UsageError

KIND = "provider: kind\ncni: flannel\n"
KUBEADM = "provider: kubeadm\ncni: flannel\n"
HOSTS = KUBEADM + "hosts:\n- {ssh: 'root@node1:2222', role: control-plane, disposable: true}\n"


@pytest.fixture
def load(tmp_path):
    def write_and_load(text):
        (tmp_path / "my lab.yaml").write_text(text)
        return profile.load(str(tmp_path / "my lab.yaml"))

    return write_and_load


@pytest.mark.parametrize("name", profile.names())
def test_built_in_profile_is_what_its_name_says(name):
    loaded = profile.load(name.upper())
    assert (loaded.name, loaded.origin) == (name, name)
    said = f"{loaded.provider}-{loaded.cni}-{loaded.ip_family}-{loaded.kube_proxy_mode}"
    plain = name.replace("-ha", "").replace("-no-proxy", "-none")
    assert plain == said.replace("-ipv4", "").replace("-iptables", "")


def test_spelling_is_forgiven(load):
    loaded = load("Provider: KIND\nCNI: Calico_IPIP\nkubernetes: 1.30\npod-subnet: 10.1.0.0/16\n")
    assert (loaded.provider, loaded.cni, loaded.kubernetes) == ("kind", "calico-ipip", "1.30")
    assert (loaded.name, loaded.pod_subnet) == ("my lab", "10.1.0.0/16")
    assert load(KIND + "kubernetes: v1.34.3").kubernetes == "1.34.3"


def test_counts_follow_from_hosts(load):
    loaded = load(HOSTS)
    assert (loaded.control_planes, loaded.workers) == (1, 0)
    assert loaded.hosts[0].target == ("root", "node1", 2222)


def test_paths_are_relative_to_the_profile_and_a_stored_profile_outlives_them(load, tmp_path):
    (tmp_path / "ssh config").touch()
    loaded = load(HOSTS + "sshConfig: ssh config")
    assert loaded.ssh_config == tmp_path / "ssh config"
    loaded.ssh_config.unlink()
    assert dict(profile.Profile.model_validate_json(loaded.model_dump_json())) == dict(loaded)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (KIND + "wokers: 2", ":3: wokers: unknown key; did you mean workers?"),
        ("provider: kind\ncni: flanel", ":2: cni: 'flanel' is not known; did you mean flannel?"),
        ("cni: flannel", ":1: provider: this key is required"),
        ("", ": provider: this key is required"),
        ("- kind", ":1: expected `key: value` lines"),
        (KIND + "workers: two", ":3: workers: expected a whole number, not 'two'"),
        (KIND + "workers: -1", ":3: workers: this cannot be below 0"),
        (KIND + "workers: 32", ":3: workers: that makes 33 nodes; the limit is 32"),
        (KIND + "controlPlanes: 3", ":3: controlPlanes: more than 1 needs"),
        (KIND + "podSubnet: 10.0.0.0/8", ":3: podSubnet: the pod range 10.0.0.0/8 overlaps"),
        (KIND + "podSubnet: 10.1.2.3/16", "did you mean 10.1.0.0/16?"),
        (KIND + "podSubnet: 10.1.0.0/24", "each node takes a /24"),
        (KIND + "podSubnet: fd00::/56", "or set `ipFamily: ipv6`"),
        (KIND + "podSubnet: 10.1.0.0/16\npod_subnet: 10.2.0.0/16", ":4: pod_subnet: this key is"),
        (KIND + "kubernetes: latest", ":3: kubernetes: 'latest' is not a Kubernetes version"),
        (KIND + "kubernetes: 1.30\nkubeProxyMode: nftables", ":4: kubeProxyMode: nftables mode"),
        (KIND + "kindConfig: gone.yaml", "gone.yaml is missing"),
        (KIND + "image: gone.tar", "gone.tar is missing"),
        ("provider: kind\ncni: custom", ":2: cni: custom needs cniManifest"),
        (KIND + "cniReady: pod/a/b", ":3: cniReady: 'pod/a/b' is not daemonset/"),
        (HOSTS.replace("kubeadm", "kind"), ":3: hosts: this needs `provider: kubeadm`"),
        (HOSTS + "- {ssh: node2, role: worker}", ":5: disposable: bootgate resets, reboots"),
        (HOSTS + "- {ssh: -v, role: worker}", ":5: ssh: '-v' is not [USER@]HOST[:PORT]"),
        (HOSTS + "- {ssh: me@-v, role: worker}", ":5: ssh: 'me@-v' is not"),
        (HOSTS + "- {ssh: 'node1:2222', role: worker, disposable: yes}", "is listed twice"),
        (HOSTS + "- {ssh: b, role: control-plane, disposable: yes}", "need controlPlaneEndpoint"),
        (HOSTS.replace("true", "true, late: true"), ":4: late: only one host, a worker"),
        (HOSTS + "workers: 2", ":5: workers: hosts lists 0"),
        (HOSTS.replace("control-plane", "worker"), ":3: hosts: one host needs"),
        (KUBEADM + "hosts: []", ":3: hosts: the list is empty"),
    ],
)
def test_mistake_is_refused_with_its_line(load, text, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        load(text)


def test_unknown_name_gets_a_suggestion():
    with pytest.raises(UsageError, match="did you mean kind-flannel"):
        profile.load("kind-flanel")


def test_named_image_drops_the_profiles_version(load):
    options = ClusterOptions(load(KIND + "kubernetes: 1.33.4").origin, image="node:test")
    assert (options.resolve().image, options.resolve().kubernetes) == ("node:test", None)
    assert dataclasses.replace(options, kubernetes="v1.34.3").resolve().kubernetes == "1.34.3"


def test_image_flag_does_not_fit_own_hosts(load):
    with pytest.raises(UsageError, match="already run their image"):
        ClusterOptions(load(HOSTS).origin, image="node:test").resolve()


def test_argv_repeats_the_options_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a b").touch()
    options = ClusterOptions(
        node_setup=Path("a b"), node_files=("a b:/opt/",), replace_images=("etcd=a b",)
    )
    assert options.argv() == [
        *("--profile", "kind-flannel", "--node-setup", f"{tmp_path}/a b"),
        *("--node-file", f"{tmp_path}/a b:/opt/a b", "--replace-image", f"etcd={tmp_path}/a b"),
    ]


@pytest.mark.parametrize(
    ("given", "flag"),
    [
        ({"image": ""}, "--image"),
        ({"image": "--privileged"}, "--image"),
        ({"kubernetes": "34"}, "--kubernetes"),
        ({"node_setup": Path("gone.sh")}, "--node-setup"),
        ({"node_files": (f"{__file__}:relative",)}, "--node-file"),
        ({"node_files": (f"{__file__}:/a", f"{__file__}://a")}, "--node-file"),
        ({"replace_images": ("etcd",)}, "--replace-image"),
        ({"assets": Path(__file__)}, "--assets"),
        ({"engine": "lxd"}, "--engine"),
        ({"engine": "Private"}, "--engine"),
    ],
)
def test_bad_flag_is_named(given, flag):
    with pytest.raises(UsageError, match=f"^{flag}: "):
        ClusterOptions(**given).resolve()
