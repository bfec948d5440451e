"""One change to a healthy cluster's recording, and the finding that must come of it."""

import re
from datetime import datetime, timezone

import pytest
import recordings

from bootgate.core.failure import Failure
from bootgate.inspection import diagnose

WORKER, PLANE = "nodes/bootgate-lab-worker/", "nodes/bootgate-lab-control-plane/"
KUBELET = "files/var/lib/kubelet/config.yaml"
CONFLIST = "files/etc/cni/net.d/10-flannel.conflist"
MANIFESTS = "/etc/kubernetes/manifests"
POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {containers: [{name: a}]}\n"
# The finding, the file, and a pattern with its replacement.
FLANNEL = [
    ("disk-full", WORKER + "disks.txt", r"\d+( +\d+% /var)", r"0\1"),
    ("clock-wrong", WORKER + "facts.txt", r"time=17", "time=16"),
    ("module-missing", WORKER + "sysctls.txt", r"net/bridge.*\n", ""),
    ("unit-masked", WORKER + "units.txt", "LoadState=loaded", "LoadState=masked"),
    ("unit-invalid", WORKER + "units.txt", "LoadState=loaded", "LoadState=bad-setting"),
    ("process-stopped", WORKER + "processes.txt", r"\S+( \d+ /opt/bin/flanneld)", r"T\1"),
    ("kubelet-config-invalid", WORKER + KUBELET, "cgroupRoot", "\t["),
    ("static-pod-path-wrong", PLANE + KUBELET, "kubernetes/manifests", "kubelet.d"),
    ("kubelet-not-serving", WORKER + "net/listeners.txt", r".*kubelet.*\n", ""),
    ("node-full", "api/nodes.json", '"pods":"110"', '"pods":"4"'),
    ("node-pressure", "api/nodes.json", '(DiskPressure","status":)"False"', r'\1"True"'),
    ("manifest-missing", PLANE + "listing.txt", r".*kube-scheduler.yaml\n", ""),
    ("etcd-endpoint-wrong", f"{PLANE}files{MANIFESTS}/kube-apiserver.yaml", ":2379", ":2378"),
    ("certificate-invalid", PLANE + "certificates.txt", r"(apiserver.crt) 0 .*", r"\1 2 expired"),
    (
        "controller-not-leading",
        "api/leases.json",
        r'(renewTime":"2026)-12([^{]*Transitions)',
        r"\1-11\2",
    ),
    ("node-name-mismatch", WORKER + "facts.txt", "hostname=.*", "hostname=other"),
    ("kubelet-cannot-use-api", WORKER + "credentials.txt", " 0 ", " 1 x509: unknown authority"),
    ("node-address-wrong", WORKER + "processes.txt", r"node-ip=\S+", "node-ip=172.18.9.9"),
    ("node-cordoned", "api/nodes.json", '"podCIDR":', '"unschedulable":true,"podCIDR":'),
    ("pod-cidr-missing", "api/nodes.json", r'"podCIDR":"10.244.1.0/24",[^]]*],', ""),
    ("pod-range-mismatch", "api/configmaps.json", "10.244.0.0/16", "10.42.0.0/16"),
    ("cni-config-missing", WORKER + "listing.txt", r".*conflist\n", ""),
    ("cni-folder-mismatch", WORKER + "containerd-config.toml", "/etc/cni/net.d", "/etc/cni"),
    ("cni-version-unsupported", WORKER + CONFLIST, r"0\.3\.1", "1.0.0"),
    ("cni-plugin-missing", WORKER + CONFLIST, '"portmap"', '"firewall"'),
    ("cni-plugin-broken", WORKER + "plugins.txt", r"bridge 0 (\S+) .*", r"bridge 139 \1"),
    ("cni-state-wrong", WORKER + "files/run/flannel/subnet.env", r"244\.1\.1", "244.7.1"),
    ("bridge-address-wrong", WORKER + "net/links.json", r'"10\.244\.1\.1"', '"10.244.7.1"'),
    ("workload-missing", "api/daemonsets.json", '"name":"kube-proxy"', '"name":"other"'),
    ("workload-scaled-to-zero", "api/deployments.json", '"replicas":2', '"replicas":0'),
    ("tunnel-missing", WORKER + "net/links.json", r"flannel\.1", "other"),
    ("tunnel-mismatch", "api/nodes.json", 'public-ip":"172.18.0.3', 'public-ip":"172.18.9.9'),
    ("forwarding-off", WORKER + "sysctls.txt", "eth0/forwarding:1", "eth0/forwarding:0"),
    ("bridge-skips-iptables", WORKER + "sysctls.txt", "call-iptables:1", "call-iptables:0"),
    ("route-missing", WORKER + "net/routes.json", r'.*"gateway":"10.244.*\n', ""),
    ("tunnel-entry-wrong", WORKER + "net/neighbours.json", '(flannel.1","lladdr":")..', r"\g<1>00"),
    (
        *("overlay-port-blocked", WORKER + "firewall/iptables-legacy.txt", r"\A"),
        "*raw\n[9:900] -A OUTPUT -p udp -m udp --dport 8472 -j DROP\n",
    ),
    ("service-rules-missing", WORKER + "firewall/iptables-nft.txt", r".*-A KUBE-SERVICES.*\n", ""),
    ("dns-loop", WORKER + "files/etc/resolv.conf", "nameserver .*", "nameserver 127.0.0.53"),
    ("cluster-dns-wrong", WORKER + KUBELET, r"cluster\.local", "example.local"),
    ("corefile-wrong", "api/configmaps.json", r"\.:53 ", ".:5353 "),
    ("dns-service-broken", "api/services.json", '"targetPort":53', '"targetPort":54'),
]
CALICO = [
    ("static-pod-stale", f"{PLANE}files{MANIFESTS}/kube-scheduler.yaml", "elect=true", "elect=no"),
    ("cni-credentials-rejected", WORKER + "files/etc/cni/net.d/calico-kubeconfig", "REDACTED", ""),
    (
        "cni-credentials-rejected",
        WORKER + "credentials.txt",
        "kubeconfig 0",
        "kubeconfig 1 Unauthorized",
    ),
    ("cni-state-wrong", WORKER + "files/var/lib/calico/nodename", "worker", "other"),
    ("address-pool-unusable", "api/ippools.json", '"cidr"', '"disabled":true,"cidr"'),
    (
        "iptables-backends-split",
        WORKER + "firewall/iptables-legacy.txt",
        r"\A",
        "[0:0] -A cali-INPUT\n",
    ),
    ("enforcer-missing", WORKER + "processes.txt", r".*-felix.*\n", ""),
]
HARMLESS = [
    (WORKER + "firewall/iptables-legacy.txt", r"\A", "*filter\n:FORWARD DROP [7:700]\n"),
    (WORKER + "sysctls.txt", "all/rp_filter:0", "all/rp_filter:2"),
    (WORKER + "swaps.txt", r"\Z", "/swapfile file 1024 0 -2\n"),
    (WORKER + KUBELET, "cgroupDriver: systemd", "cgroupDriver: cgroupfs"),
]


def changed(recording, path, pattern, replacement):
    bundle = recordings.load(recording)
    # They were sent before the change.
    bundle.files.pop("probes.json", None)
    bundle.files[path], count = re.subn(pattern, replacement, bundle.files[path])
    assert count
    return bundle


def with_manifests(**texts):
    bundle = recordings.load("healthy-kind-flannel")
    for name, text in texts.items():
        path = f"{MANIFESTS}/{name.replace('_', '-')}"
        bundle.files[f"{WORKER}files{path}"] = text
        bundle.files[f"{WORKER}listing.txt"] += (
            f"f {len(text)} 644 {bundle.about.taken - 9} {path}\n"
        )
    return bundle


@pytest.mark.parametrize(
    ("cni", "case"),
    [*(("flannel", case) for case in FLANNEL), *(("calico", case) for case in CALICO)],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_change_is_named_first(cni, case):
    id_, *change = case

    found = diagnose(changed(f"healthy-kind-{cni}", *change))

    assert [each.id for each in found][:1] == [id_]


@pytest.mark.parametrize("change", HARMLESS)
def test_oddity_with_no_symptom_is_no_finding(change):
    assert diagnose(changed("healthy-kind-flannel", *change)) == []


def test_backup_copy_is_named_and_stops_no_run():
    (only,) = diagnose(with_manifests(web=POD, web_backup=POD))

    assert (only.id, only.permanent, only.ends_the_wait) == ("manifest-duplicated", True, False)


def test_invalid_manifest_counts_unless_it_is_a_tests():
    assert [each.id for each in diagnose(with_manifests(web="a: ["))] == ["manifest-invalid"]
    assert diagnose(with_manifests(bootgate_web="a: [")) == []


def test_cni_that_waits_for_ready_nodes_is_a_cycle():
    bundle = changed("healthy-kind-flannel", "api/daemonsets.json", '"tolerations"', '"dropped"')
    taint = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}
    recordings.edit_json(bundle, "api/nodes.json", lambda n: n[1]["spec"].update(taints=[taint]))
    recordings.edit_json(bundle, "api/pods.json", list.clear)
    recordings.edit_json(
        bundle,
        WORKER + "cri/info.json",
        lambda info: info["status"]["conditions"][1].update(status=False),
    )

    first, *_ = diagnose(bundle)

    assert (first.id, first.ends_the_wait, first.summary.count("->")) == ("cni-deadlock", True, 2)


def test_refusal_by_kubeadms_preflight_is_named():
    bundle = recordings.load("healthy-standalone")
    bundle.about.failed = Failure("preflight", ("bootgate-lab-worker",), seen="Port-10250: x")

    assert [(each.id, each.node) for each in diagnose(bundle)] == [
        ("preflight-failed", "bootgate-lab-worker")
    ]


@pytest.mark.parametrize(
    ("reason", "state", "stamp", "found"),
    [
        ("Evicted", "terminated", "creation", ["pod-rejected"]),
        ("", "waiting", "creation", ["pod-rejected"]),
        ("", "waiting", "deletion", []),
        ("", "terminated", "creation", []),
        ("DeadlineExceeded", "waiting", "creation", []),
    ],
)
def test_failed_pod_was_rejected_unless_it_ended_by_itself(reason, state, stamp, found):
    bundle = recordings.load("healthy-kind-flannel")
    made = datetime.fromtimestamp(bundle.about.taken, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
    containers = [{"name": "echo", "state": {state: {}}, "restartCount": 0}]
    pod = {
        "metadata": {"name": "echo", "namespace": "bootgate-1", "creationTimestamp": made},
        "spec": {"nodeName": "bootgate-lab-worker", "containers": []},
        "status": {"phase": "Failed", "reason": reason, "containerStatuses": containers},
    }
    pod["metadata"] |= {"uid": "1", f"{stamp}Timestamp": made}
    recordings.edit_json(bundle, "api/pods.json", lambda pods: pods.append(pod))

    assert [each.id for each in diagnose(bundle)] == found


@pytest.mark.parametrize(
    ("said", "is_cause"),
    [
        ("The connection to the server api:6443 was refused - did you specify the right", False),
        ("Unable to connect to the server: dial tcp 10.0.0.1:6443: i/o timeout", False),
        ("error: You must be logged in to the server (Unauthorized)", True),
    ],
)
def test_the_kubelets_credentials_are_blamed_only_if_the_server_has_seen_them(said, is_cause):
    change = WORKER + "credentials.txt", "kubelet.conf 0", f"kubelet.conf 1 {said}"

    (only,) = diagnose(changed("healthy-kind-flannel", *change))

    assert only.id == "kubelet-cannot-use-api"
    assert only.is_cause == only.ends_the_wait == is_cause
