"""Scenarios that break a real cluster and diagnose it. test_real_clusters.py runs them.

BOOTGATE_RECORD names a folder in which to keep each bundle, for `record.py`.
"""

import base64
import os
import secrets
import time
from pathlib import Path

import pytest

from bootgate.core import scope
from bootgate.core.converge import converge
from bootgate.inspection import bundle as bundles
from bootgate.inspection import diagnose
from bootgate.inspection.live.examine import examine
from bootgate.kube.status import DNS

KUBECTL = "kubectl --kubeconfig /etc/kubernetes/admin.conf --namespace kube-system"
COREFILE = f"{KUBECTL} get configmap coredns --output yaml"
IN_DNS_POD = "nsenter --net --target $(pidof -s coredns)"
CLIENT = "/var/lib/kubelet/pki/kubelet-client-current.pem"
FORWARDING = (
    "nft 'add chain inet guard out { type filter hook forward priority -10; policy drop; }'"
)
SLOW_PLUGIN = r"#!/bin/sh\n[ $CNI_COMMAND = ADD ] && sleep 25\nexec /root/portmap\n"
WEBHOOK = """{"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "gone"},
"kind": "ValidatingWebhookConfiguration", "webhooks": [{"name": "gone.example.com",
"sideEffects": "None", "admissionReviewVersions": ["v1"],
"clientConfig": {"service": {"namespace": "default", "name": "gone"}}, "rules": [
{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]}]}"""
NO_DNS = """{"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
"metadata": {"name": "shut"}, "spec": {"podSelector": {}, "policyTypes": ["Ingress"]}}"""


def rule(table, words, program="iptables"):
    return tuple(f"{program} -t {table} {verb} {words}" for verb in ("-I", "-D"))


# By name: the finding, the node, what breaks it and what fixes it.
BREAKAGES = {
    "fdb-entry-deleted": (
        *("tunnel-entry-wrong", "worker"),
        "bridge fdb show dev flannel.1 >/root/fdb; read m _ </root/fdb; "
        "bridge fdb del $m dev flannel.1",
        "read m _ to _ </root/fdb; bridge fdb add $m dev flannel.1 dst $to self permanent",
    ),
    "nftables-policy-drops": (
        *("firewall-drops", "worker"),
        f"nft add table inet guard; {FORWARDING}",
        "nft delete table inet guard",
    ),
    "legacy-rule-drops-dns": (
        *("firewall-drops", "worker"),
        *rule("mangle", "FORWARD -p udp --dport 53 -j DROP", "iptables-legacy"),
    ),
    "long-packets-dropped": (
        *("large-packets-lost", "worker"),
        *rule("raw", "PREROUTING -p udp -m length --length 1300:65535 -j DROP"),
    ),
    "api-port-refused": (
        *("firewall-drops", "worker"),
        *rule("filter", "OUTPUT -p tcp --dport 6443 -j REJECT"),
    ),
    "pod-loses-its-route": (
        *("pod-route-missing", "worker"),
        f"{IN_DNS_POD} ip route show default >/root/route; {IN_DNS_POD} ip route del default",
        f"{IN_DNS_POD} ip route add $(cat /root/route)",
    ),
    "routing-rule": (
        *("routing-rule-foreign", "worker"),
        "ip route add unreachable default table 77; ip rule add to 10.244.0.0/24 lookup 77",
        "ip rule del to 10.244.0.0/24 lookup 77; ip route flush table 77",
    ),
    "corefile-misspelt": (
        *("corefile-wrong", "control-plane"),
        f"{COREFILE} | sed s/loadbalance/loadbalanse/ | {KUBECTL} replace -f -",
        f"{COREFILE} | sed s/loadbalanse/loadbalance/ | {KUBECTL} replace -f -",
    ),
    "webhook-is-gone": (
        *("api-refuses-pods", "control-plane"),
        f"echo '{WEBHOOK}' | {KUBECTL} create -f -",
        f"{KUBECTL} delete validatingwebhookconfiguration gone",
    ),
    "policy-shuts-in-dns": (
        *("policy-blocks-system", "control-plane"),
        f"echo '{NO_DNS}' | {KUBECTL} create -f -",
        f"{KUBECTL} delete networkpolicy shut",
    ),
    "kubelet-certificate-foreign": (
        *("certificate-invalid", "worker"),
        f"cp -L {CLIENT} /root/client; "
        f"cd /var/lib/kubelet/pki; cat kubelet.crt kubelet.key >{CLIENT}",
        f"cat /root/client >{CLIENT}",
    ),
    "kubelet-masked": (
        *("unit-masked", "worker"),
        "cd /etc/systemd/system; mv kubelet.service /root; systemctl mask --now kubelet",
        "systemctl unmask kubelet; mv /root/kubelet.service /etc/systemd/system; "
        "systemctl daemon-reload; systemctl enable --now kubelet",
    ),
    "containerd-stopped": (
        *("process-stopped", "worker"),
        "kill -STOP $(pidof containerd)",
        "kill -CONT $(pidof containerd)",
    ),
    "tunnel-down": (
        *("link-down", "worker"),
        "ip link set flannel.1 down",
        "ip link set flannel.1 up; kill $(pidof flanneld); "
        "until ip route | grep -q flannel.1; do sleep 1; done",
    ),
    "plugin-hangs": (
        *("cni-plugin-", "worker"),
        f"cd /opt/cni/bin; mv portmap /root; printf '{SLOW_PLUGIN}' >portmap; chmod +x portmap",
        "mv /root/portmap /opt/cni/bin",
    ),
}


def examined(cluster, name):
    began = time.monotonic()
    bundle = examine(cluster)
    print(f"examined in {time.monotonic() - began:.1f} s")
    if folder := os.environ.get("BOOTGATE_RECORD"):
        bundles.save(bundle, Path(folder, f"{name}.tar.gz"))
    return bundle


def test_healthy_cluster_has_no_finding(cluster):
    bundle = examined(cluster, f"healthy-{cluster.profile.name}")

    assert '"policy"' in bundle.files["probes.json"]
    assert diagnose(bundle) == []


@pytest.mark.disruptive
@pytest.mark.needs("flannel", "worker")
@pytest.mark.parametrize("name", BREAKAGES)
def test_breakage_is_named_first(cluster, name):
    id_, role, breaking, fixing = BREAKAGES[name]
    node = cluster.node(role)
    if "coredns)" in breaking:
        node = cluster.node(DNS.pods(cluster.api)[0]["spec"]["nodeName"])
    scope.defer(lambda: node.shell.run(fixing, timeout=90))
    node.shell.run(breaking)

    first, *_ = diagnose(examined(cluster, name))

    assert first.id.startswith(id_), first
    assert first.node in (node.name, None), first


def test_planted_secrets_stay_out_of_the_bundle(cluster, worker):
    names = ("secret", "proxy", "registry", "journal", "static", "variable", "argument")
    planted = {name: f"p{secrets.token_hex(6)}" for name in names}
    files = {
        "/etc/systemd/system/containerd.service.d/proxy.conf": (
            f'[Service]\nEnvironment="HTTPS_PROXY=http://me:{planted["proxy"]}@proxy.invalid:3128"\n'
        ),
        "/etc/containerd/conf.d/auth.toml": f'password = "{planted["registry"]}"\n',
    }
    for path, content in files.items():
        scope.defer(lambda path=path: worker.shell.run('rm -f "$1"', path))
        worker.shell.write(path, content)
    about = {"name": "planted", "namespace": cluster.namespace}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": about}
    cluster.api.apply({**secret, "stringData": {"any": planted["secret"]}})
    said = f"it leaks {planted['secret']}; token={planted['journal']}; planted here"
    worker.shell.run('echo "$1" | systemd-cat --priority=err', said)

    def having(name, value):
        return {"spec": {"containers": [{"name": "echo", "env": [{"name": name, "value": value}]}]}}

    static = worker.static_pods.drop("echo-host.yaml", having("DB_PASSWORD", planted["static"]))
    pod = cluster.start_pod("echo-host.yaml", worker, having("ANY", planted["variable"]))
    converge(static.answers(), pod.answers())
    real = cluster.control_plane.shell.run(
        "sed -n 2p /etc/kubernetes/pki/ca.key; sed -n 's/.*key-data: //p' /etc/kubernetes/*.conf; "
        "cat /var/lib/kubelet/pods/*/volumes/*projected/*/token | tail -c 60"
    ).stdout.split()
    tokens = cluster.api.items("Secret", "kube-system", fields="type=bootstrap.kubernetes.io/token")
    real += [base64.b64decode(each["data"]["token-secret"]).decode() for each in tokens]

    bundle = examine(cluster, f"a test failed with password={planted['argument']}", probe=False)

    everything = "\n".join((bundle.about.model_dump_json(), *bundle.files.values()))
    for sign in ("HTTPS_PROXY", "password = ", "planted here", "DB_PASSWORD", '"ANY"'):
        assert sign in everything
    assert len(real) > 3
    assert [value for value in (*planted.values(), *real) if value[-40:] in everything] == []
