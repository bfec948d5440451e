"""What is published of a node's files, whatever a secret looks like."""

from types import SimpleNamespace

import pytest
import yaml

from bootgate.inspection import withheld
from bootgate.inspection.subjects import journal

UNIT = "/etc/systemd/system/kubelet.service.d/site.conf"
POD = """\
apiVersion: v1
kind: Pod  # HIDDEN
metadata: {name: %s, annotations: {HIDDEN: HIDDEN}}
spec:
  containers:
    - image: site/agent:1
      args: [HIDDEN, --zone=HIDDEN, "--secure-port=6444"]
      env:
        - name: ZONE
          value: |
            HIDDEN: HIDDEN
        - {name: PIN, value: 4711}
  serviceAccountName: agent
"""
# The path, the text, and a line that must be kept where it is.
PRIVATE = [
    (UNIT, "# HIDDEN\n[Service]\nExecStartPre=/bin/a HIDDEN \\\n HIDDEN\nUMask=0027", "UMask=0027"),
    ("/etc/default/kubelet", "HIDDEN=x\nKUBELET_ARGS=--max-pods=9 --a=HIDDEN", "--max-pods=9"),
    ("/etc/sysctl.d/9.conf", "# HIDDEN\nkernel.core_pattern=|a HIDDEN\nvm.a = 1", "vm.a = 1"),
    ("/etc/fstab", "//a/b /b cifs pw=HIDDEN 0 0\n/swap none swap sw 0 0", "/swap none swap"),
    ("/etc/containerd/a.toml", '[a]\nb = "HIDDEN"\n[a.env]\nHIDDEN = 1\n[c]\nd = true', "d = true"),
    ("/etc/kubernetes/kubelet.conf", "a:\n- any: HIDDEN\n  server: https://a:1", "https://a:1"),
    ("/etc/cni/net.d/1.conflist", '{\n\t"key": "HIDDEN",\n\t"type": "ptp"}', '"type": "ptp"'),
    ("/etc/containerd/certs.d/a/hosts.toml", 'server = "https://HIDDEN"', ""),
    ("/usr/local/bin/enrol", "#!/bin/sh\nrm /HIDDEN", ""),
    ("/etc/containerd/b.toml", "HIDDEN is not TOML", ""),
]


@pytest.mark.parametrize(("path", "text", "kept"), PRIVATE)
def test_private_file_keeps_only_known_fields_on_their_lines(path, text, kept):
    shown = withheld.file(path, text, public=False)

    assert "HIDDEN" not in shown
    assert kept in shown.splitlines()[text.count("\n")] if kept else shown == ""


@pytest.mark.parametrize("public", [True, False])
def test_environment_is_never_shown(public):
    unit = withheld.file(UNIT, 'Environment=A=HIDDEN \\\n "B=HIDDEN c"\n', public=public)
    named = withheld.file("/etc/site/any", "A=HIDDEN\n", public=public, environment=True)

    assert "HIDDEN" not in unit + named


@pytest.mark.parametrize(("name", "port"), [("agent", False), ("kube-apiserver", True)])
def test_static_pod_keeps_its_form_and_only_kubeadms_keeps_flags(name, port):
    shown = withheld.file("/etc/kubernetes/manifests/a.yaml", POD % name, public=True)

    assert "HIDDEN" not in shown
    assert "4711" not in shown
    assert ("--secure-port=6444" in shown) == port
    assert yaml.safe_load(shown)["spec"]["containers"][0]["image"] == "site/agent:1"
    assert shown.splitlines()[12] == "  serviceAccountName: agent"


def test_manifest_that_does_not_parse_still_does_not():
    shown = withheld.file("/etc/kubernetes/manifests/a.yaml", "a: b\nc: HIDDEN: d", public=True)

    assert "HIDDEN" not in shown
    with pytest.raises(yaml.YAMLError, match="line 2"):
        yaml.safe_load(shown)


@pytest.fixture
def own():
    profile = SimpleNamespace(cni_ready=["DaemonSet/net/agent"])
    return withheld.own_pods(
        SimpleNamespace(profile=profile, nodes=[SimpleNamespace(name="plane")])
    )


def test_a_pod_in_kube_system_may_be_a_users(own):
    clusters = ["etcd-plane", "kube-proxy-k4r47", "coredns-7fc8d48fc8-mbwrr"]
    users = [
        "etcd-backup-plane",
        "kube-proxy-exporter-k4r47",
        "coredns-autoscaler-7fc8d48fc8-mbwrr",
    ]

    assert [name for name in clusters + users if own.fullmatch(f"kube-system/{name}")] == clusters
    assert own.fullmatch("net/agent-k4r47")


@pytest.mark.parametrize(
    "said",
    [
        '"Probe failed" probeType="Readiness" pod="kube-system/site-1" output="HIDDEN"',
        '"Error syncing pod, skipping" err="HIDDEN" pod="kube-system/site-1"',
        "container &Container{Name:a,Args:[HIDDEN],} start failed in pod site-1_default(1): no",
        r'"ExecSync failed" err="exec: \"/HIDDEN\": stat /HIDDEN: no such file" cmd=["/HIDDEN"]',
    ],
)
def test_journal_repeats_nothing_of_a_users_pod(own, said):
    head = "1.5 kubelet[9]: E1231 22:14:20.877203 9 log.go:32] "
    ours = f'{head}"Error syncing pod" err="why" pod="kube-system/etcd-plane"\n'

    shown = journal.published(SimpleNamespace(own_pods=own), f"{head}{said}\n{ours}")

    assert "HIDDEN" not in shown
    assert shown.startswith(head)
    assert shown.endswith(ours)
