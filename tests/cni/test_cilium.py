"""What Cilium's chart is given, what its values rule out, and how it is kept inside a node."""

import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from bootgate.artifacts.images import ImageResolver, Request
from bootgate.cni import CNIS, cilium_chart, manifest
from bootgate.cni.cilium_containment import contain
from bootgate.config.profile import Profile
from bootgate.config.versions import Version
from bootgate.core.errors import HostError, UsageError

ALL = "000001ffffffffff"
NO_SYS_RESOURCE = "000001fffeffffff"


def daemons(**rights):
    agent = {
        "name": "cilium-agent",
        "image": "example.com/cilium:v1.20.1",
        "securityContext": {"capabilities": {"add": ["NET_ADMIN", "SYS_RESOURCE"]}, **rights},
        "volumeMounts": [{"name": "net"}, {"name": "kernel"}],
    }
    volumes = [{"name": n, "hostPath": {"path": f"/proc/sys/{n}"}} for n in ("net", "kernel")]
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": "cilium", "namespace": "networking"},
        "spec": {"template": {"spec": {"containers": [agent], "volumes": volumes}}},
    }


@pytest.fixture
def own(tmp_path):
    def make(settings, **keys):
        config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "cilium-config"}}
        file = tmp_path / "own.yaml"
        file.write_text(yaml.safe_dump_all([config | {"data": settings}, daemons()]))
        profile = Profile(provider="kind", cni="cilium", cni_manifest=file, **keys)
        return CNIS["cilium"](profile, SimpleNamespace(kubernetes=None), None)

    return make


def node(survey):
    return SimpleNamespace(shell=SimpleNamespace(run=lambda _: SimpleNamespace(stdout=survey)))


def read_only(agent):
    mounts = (each for c in manifest.containers(agent) for each in c.get("volumeMounts", ()))
    return [each["name"] for each in mounts if each.get("readOnly")]


@pytest.mark.parametrize(
    ("settings", "lost", "gaps"),
    [
        ({"cni-chaining-mode": "portmap"}, set(), set()),
        ({"cni-exclusive": "true"}, {"host-port"}, {"cni-config"}),
        ({"kube-proxy-replacement": "true"}, set(), {"kept-sockets"}),
        ({"kube-proxy-replacement": "true", "bpf-lb-sock-hostns-only": "true"}, set(), set()),
        (
            {"routing-mode": "native", "enable-policy": "never"},
            {"overlay", "policy", "host-port"},
            set(),
        ),
    ],
)
def test_what_a_users_values_rule_out_is_not_covered(own, settings, lost, gaps):
    cni = own(settings)

    assert (CNIS["cilium"].features - cni.features, set(cni.gaps)) == (lost, gaps)
    assert {each.namespace for each in cni.workloads()} == {"networking"}


def test_a_users_pool_becomes_the_pod_subnet(own):
    cni = own({"cluster-pool-ipv4-cidr": "10.0.0.0/8"}, pod_subnet="10.50.0.0/16")

    assert cni.manifest[0]["data"] == {"cluster-pool-ipv4-cidr": "10.50.0.0/16"}


@pytest.mark.parametrize(
    ("settings", "keys", "said"),
    [
        ({}, {"kube_proxy_mode": "none"}, "kubeProxyReplacement: true"),
        ({"enable-ipv6": "false"}, {"ip_family": "dual"}, "ipv6.enabled: true"),
    ],
)
def test_values_that_contradict_the_profile_are_refused(own, settings, keys, said):
    with pytest.raises(UsageError, match=said):
        _ = own(settings, **keys).manifest


def test_only_a_container_node_gets_the_machine_wide_sysctls_read_only():
    on_machine, in_container = daemons(privileged=True), daemons()

    contain(on_machine, True, [node("")])
    contain(in_container, True, [node(f"{ALL}\nown-cgroup\n")])

    assert (read_only(on_machine), read_only(in_container)) == ([], ["kernel"])


@pytest.mark.parametrize(
    ("agent", "survey", "error", "said"),
    [
        (daemons(), ALL, HostError, "only on a host with cgroup v2"),
        (daemons(), f"{NO_SYS_RESOURCE} own-cgroup", HostError, "CAP_SYS_RESOURCE"),
        (daemons(privileged=True), f"{ALL} own-cgroup", UsageError, "this host's sysctls"),
    ],
)
def test_what_would_reach_the_host_or_cannot_start_is_refused(agent, survey, error, said):
    with pytest.raises(error, match=said):
        contain(agent, True, [node(survey)])


def test_a_chart_in_the_assets_folder_is_found_by_its_checksum_and_is_no_image(tmp_path):
    (tmp_path / "cilium").mkdir()
    (tmp_path / "cilium/Chart.yaml").write_text("name: cilium\n")
    release = cilium_chart.fitting(Version.parse("1.34.3"))
    packed = tmp_path / f"cilium-{release}.tgz"
    subprocess.run(["tar", "-czf", packed, "-C", tmp_path, "cilium/Chart.yaml"], check=True)
    resolver = ImageResolver(Request(assets=tmp_path), None, "amd64")

    assert resolver.unused_archives() == []
    with pytest.raises(UsageError, match=r"its SHA-256 is .* `cniChart`"):
        CNIS["cilium"].require_supplies(Profile(provider="kind", cni="cilium"), resolver)


@pytest.mark.parametrize("kubernetes", ["1.30.0", "1.34.3"])
@pytest.mark.parametrize("keys", [{}, {"kube_proxy_mode": "none"}, {"ip_family": "ipv6"}])
def test_the_pinned_charts_take_the_values(kubernetes, keys, monkeypatch):
    if not (folder := os.environ.get("CILIUM_ASSETS")):
        pytest.skip("set CILIUM_ASSETS to a folder with Cilium's pinned charts")
    resolver = ImageResolver(Request(assets=Path(folder)), None, "amd64")
    monkeypatch.setattr(resolver, "has_source_for", lambda _: True)
    profile = Profile(provider="kind", cni="cilium", **keys)
    cni = CNIS["cilium"](profile, SimpleNamespace(kubernetes=Version.parse(kubernetes)), resolver)

    documents = cni.manifest

    manifest.require_workable(Path(folder), documents, cni.workloads(), cni.image.kubernetes)
    images = {each["image"] for one in documents for each in manifest.containers(one)}
    assert [("@sha256:" in each) for each in images] == [True, True]
    settings = manifest.find(documents, "ConfigMap", "cilium-config")["data"]
    assert settings["kube-proxy-replacement"] == str("kube_proxy_mode" in keys).lower()
    assert "true" not in (settings["cni-exclusive"], settings.get("set-cilium-node-taints"))
    # The values leave nothing uncovered that the release does not.
    before = cni.features, dict(cni.gaps)
    cni._follow(documents)
    assert (cni.features, cni.gaps) == before
    contain(agent := manifest.find(documents, "DaemonSet", "cilium"), False, [node(ALL)])
    assert "host-proc-sys-kernel" in read_only(agent)
