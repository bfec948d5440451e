"""The rules that apply before boot, on a recorded node that is changed in one way."""

import json

import pytest
import recordings

from bootgate.core.errors import HostError
from bootgate.core.process import Result
from bootgate.inspection import snapshot
from bootgate.inspection.live import node_checks
from bootgate.inspection.subject import Target
from bootgate.inspection.subjects.programs import Programs

DUAL = "10.96.0.0/16,fd00::/112"
SWAP = {"files/etc/fstab": "/swapfile none swap sw 0 0\n"}
NO_FORWARDING = {"files/etc/sysctl.d/10-cis.conf": "net.ipv6.conf.all.forwarding = 0\n"}
FLAGS, LATER = "files/etc/default/kubelet", "files/etc/sysctl.d/90-own.conf"
CGROUPFS = {
    "containerd-config.toml": 'version = 2\n[plugins."io.containerd.grpc.v1.cri".containerd.'
    'runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\n'
}


def versions(kubelet):
    answers = {"kubelet": [True, f"Kubernetes v1.{kubelet}.0"], "kubeadm": [True, "v1.34.3"]}
    return {"programs.json": json.dumps(answers)}


def failing(changes, before_boot="machine", **about):
    bundle = recordings.load("healthy-kind-flannel")
    worker = bundle.about.nodes[-1]
    root = f"nodes/{worker.name}/"
    kept = ("containerd-config.toml", "facts.txt", "sysctls.txt", "files/etc/sysctl.d")
    bundle.files = {p: x for p, x in bundle.files.items() if p.removeprefix(root).startswith(kept)}
    bundle.files |= {root + name: text for name, text in changes.items()}
    about |= {"before_boot": before_boot, "nodes": [worker]}
    bundle.about = bundle.about.model_copy(update=about)
    problems = node_checks.judge(bundle).problems.items()
    return [(check, each.finding.id) for check, found in problems for each in found if each.fails]


@pytest.mark.parametrize(
    ("changes", "found"),
    [
        ({}, None),
        ({"installed.txt": "kubelet=masked"}, ("units", "unit-masked")),
        ({"installed.txt": "containerd=not-found"}, ("units", "unit-invalid")),
        ({"installed.txt": "kubelet=disabled"}, ("units", "unit-not-enabled")),
        ({"installed.txt": "kubelet=indirect"}, None),
        (versions(35), ("programs", "version-skew")),
        (versions(32), None),
        ({"programs.json": '{"runc": [false, "no libc"]}'}, ("programs", "program-missing")),
        ({"listing.txt": "d 1 700 1 /var/lib/etcd/member"}, ("leftovers", "leftover-state")),
        ({"listing.txt": "f 1 644 1 /etc/cni/net.d/a.conf"}, ("cni_folders", "cni-config-foreign")),
        (SWAP, ("kernel", "swap-on")),
        (SWAP | {"installed.txt": "swap.target=masked"}, None),
        (SWAP | {"installed.txt": "swapoff=enabled"}, None),
        (SWAP | {FLAGS: "KUBELET_EXTRA_ARGS=--fail-swap-on=false"}, None),
        (CGROUPFS, ("runtime", "cgroup-driver-mismatch")),
        (CGROUPFS | {FLAGS: "KUBELET_EXTRA_ARGS=--cgroup-driver=cgroupfs"}, None),
        ({"files/var/lib/kubelet/config.yaml": "cgroupDriver: cgroupfs"}, None),
    ],
)
def test_what_is_sure_to_do_harm_fails_its_check(changes, found):
    assert failing(changes) == ([found] if found else [])


def test_what_the_profile_chooses_is_not_held_against_the_image():
    assert failing(SWAP | CGROUPFS, chosen=["failSwapOn", "cgroupDriver"]) == []


def test_an_image_has_no_kernel_to_judge_and_must_have_no_machine_id():
    assert failing(SWAP, "image") == [("machine_id", "machine-id-shared")]


@pytest.mark.parametrize(
    ("later", "found"),
    [
        ("", ["forwarding-off"]),
        ("net.ipv6.conf.all.forwarding=1", []),
        ("net.ipv6.conf.*.forwarding=1", []),
        ("# net.ipv6.conf.all.forwarding=1", ["forwarding-off"]),
        ("net.ipv6.conf.eth0.forwarding = 1", ["forwarding-off"]),
        ("-net/ipv6/conf/default/disable_ipv6 = 1", ["ipv6-disabled", "forwarding-off"]),
        ("net.ipv6.conf.docker0.disable_ipv6 = 1", ["forwarding-off"]),
    ],
)
def test_the_last_ipv6_setting_counts(later, found):
    changes = NO_FORWARDING | {LATER: later}

    assert failing(changes, service_subnet=DUAL) == [("ipv6", id_) for id_ in found]
    assert failing(changes) == []


def test_a_program_that_is_slow_is_not_called_missing():
    class Slow:
        def run(self, script, *_, **__):
            return Result(script, 124, b"", b"")

    with pytest.raises(HostError, match="kubelet gave no version"):
        snapshot.take(Target("node", Slow()), [Programs])


@pytest.mark.parametrize(
    ("line", "fails"),
    [
        ("ExecStartPre=/sbin/swapoff -a", False),
        ("ExecStartPre=-/bin/sh -c 'swapoff --all'", False),
        ("#ExecStartPre=/sbin/swapoff -a", True),
        ("ExecStartPre=/sbin/swapoff /other", True),
        ("ExecStopPost=/sbin/swapoff -a", True),
    ],
)
def test_swap_in_fstab_does_no_harm_if_the_kubelet_starts_with_swapoff(line, fails):
    drop_in = {"files/etc/systemd/system/kubelet.service.d/20-swap.conf": f"[Service]\n{line}\n"}

    assert failing(SWAP | drop_in) == [("kernel", "swap-on")] * fails
