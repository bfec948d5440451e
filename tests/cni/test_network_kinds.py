"""The smoke suite with IPv6 or without the usual kube-proxy, and on images that break IPv6."""

import json

import pytest

from bootgate.core import paths
from bootgate.machines import doctor

pytestmark = pytest.mark.real
long = pytest.mark.long
SMOKE = ("run", "--suite", "smoke")
DROPS_IPV6 = """
cat >/etc/systemd/system/site-firewall.service <<'UNIT'
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=ip6tables -A INPUT ! -i lo -j DROP
[Install]
WantedBy=multi-user.target
UNIT
systemctl enable site-firewall.service
"""
BROKEN = {
    "forwarding-off": "echo net.ipv6.conf.all.forwarding=0 >/etc/sysctl.d/90-site.conf",
    "ipv6-disabled": "echo net.ipv6.conf.all.disable_ipv6=1 >/etc/sysctl.d/90-site.conf",
    "firewall-drops": DROPS_IPV6,
}


def profile(lab, **keys):
    return "--profile", lab.write(
        "p.yaml", json.dumps({"provider": "kind", "cni": "flannel"} | keys)
    )


@long
@pytest.mark.parametrize(
    "keys",
    [
        {"ipFamily": "dual", "kubeProxyMode": "nftables"},
        {"ipFamily": "ipv6", "provider": "kubeadm"},
    ],
    ids=["dual", "ipv6"],
)
def test_smoke_passes_over_ipv6(lab, keys):
    report = lab.start(*SMOKE, *profile(lab, **keys)).exits(0).report

    passed = [test["id"] for test in report["tests"] if test["outcome"] == "passed"]
    assert "test_node_ports.py::test_node_port_answers_on_every_node[ipv6]" in passed


@long
@pytest.mark.parametrize("cause", BROKEN)
def test_image_that_breaks_ipv6_passes_as_ipv4_and_is_named_as_dual_stack(lab, cause):
    image = "--node-setup", lab.write("setup.sh", f"#!/bin/sh\n{BROKEN[cause]}\n")
    lab.start(*SMOKE, *image).exits(0)

    dual = lab.start(*SMOKE, "--fail-fast", *image, *profile(lab, ipFamily="dual")).exits(1).report
    first = dual["findings"][0]
    assert dual["stopped_early"]

    assert first["id"] == cause
    assert "ipv6" in first["summary"].lower() or "ip6tables" in first["summary"]


@long
@pytest.mark.parametrize("provider", ["kind", "kubeadm"])
def test_smoke_passes_with_a_proxy_that_the_cni_brings(lab, provider):
    parts = ("own-network/routed.yaml", "own-proxy/proxy.yaml")
    whole = "\n---\n".join((paths.DATA / "examples" / part).read_text() for part in parts)
    keys = {"cni": "custom", "kubeProxyMode": "none", "cniManifest": lab.write("cni.yaml", whole)}
    keys["cniReady"] = [f"daemonset/kube-system/{name}" for name in ("routed", "routed-proxy")]

    lab.start(*SMOKE, *profile(lab, provider=provider, **keys)).exits(0)


def test_ipvs_is_refused_early_on_a_kernel_without_it(lab):
    if not doctor.kernel_lacks(["ipvs"]):
        pytest.skip("this kernel has IPVS")

    run = lab.start(*SMOKE, *profile(lab, kubeProxyMode="ipvs")).exits(3)

    assert "`kubeProxyMode: ipvs` needs ipvs" in run.output
    assert "engine:" not in run.output
