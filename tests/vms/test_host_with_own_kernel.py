"""A virtual machine as one of the user's own hosts, which bootgate knows only through SSH."""

import json

import pytest

from bootgate.artifacts.images import derived, disks
from bootgate.machines.qemu import programs

pytestmark = [
    *(pytest.mark.real, pytest.mark.long, pytest.mark.vm),
    pytest.mark.skipif(bool(programs.obstacle()), reason="no virtual machines here"),
]
AS_INSTALLED = """
rm /etc/systemd/system/kubelet.service.d/99-bootgate-standalone.conf
systemctl daemon-reload
systemctl start containerd
kubeadm reset --force
"""
CHOSEN = (
    "test_kernel.py or nothing_behind or killed_shim or finds_a_new_service"
    " or (test_reboot.py and control-plane and not policy)"
)


def test_its_kernel_and_leaks_are_read_and_it_is_rebooted_and_reset(lab, inside):
    inside("sh", "-ec", AS_INSTALLED)
    first_boot = inside("cat", "/proc/sys/kernel/random/boot_id")
    (ssh_config,) = lab.cache.glob("clusters/host/vms/control-plane/ssh_config")
    host = {"ssh": "vm", "role": "control-plane", "address": "192.0.2.10", "disposable": True}
    profile = {"provider": "kubeadm", "cni": "flannel", "kubeProxyMode": "ipvs", "hosts": [host]}
    images = json.loads(json.loads(inside("cat", disks.LABELS))[derived.KUBEADM_LABEL])
    kubeadm = lab.write("kubeadm.yaml", json.dumps({"kind": "ClusterConfiguration", **images}))
    files = {"sshConfig": str(ssh_config), "kubeadmConfig": kubeadm}
    lab.write("own.yaml", json.dumps(profile | files))
    scale = f"--timeout-scale={10 if programs.kvm_lacks() else 1}"

    run = lab.start("run", "--profile=own.yaml", "--suite=full", scale, "--", "-k", CHOSEN)

    report = run.exits(0, patience=5400).report
    assert {each["outcome"] for each in report["tests"]} == {"passed"}
    for ability in ("clean-up.killed-shim", "kernel.link.wireguard"):
        assert report["tried"][ability]["value"] == "works"
    assert inside("cat", "/proc/sys/kernel/random/boot_id") != first_boot
    assert not inside("find", "/etc/kubernetes", "/var/lib/kubelet", "-name", "*.conf")
