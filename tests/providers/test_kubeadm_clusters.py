"""Whole clusters from the kubeadm provider, through the command line."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest
from ssh_lab import ssh_lab

from bootgate.core import process

pytestmark = [pytest.mark.real, pytest.mark.long]
RUN = [sys.executable, "-m", "bootgate", "run"]
TOKEN = re.compile(r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b")
STATE = """
exec 2>&1
find /etc/kubernetes /etc/cni /opt /var/lib/kubelet /var/lib/etcd /var/lib/bootgate -type f | sort
crictl pods --quiet; ctr --namespace k8s.io images list --quiet
ip -o link | cut -d ' ' -f 2 | cut -d @ -f 1; ip route
ipset list -name; iptables-save | grep -ci 'kube\\|flannel'
systemctl is-active kubelet containerd; sha256sum /opt/cni/bin/*
"""
OWN_SCENARIO = """
import yaml

def test_settings_reached_the_cluster(cluster, control_plane, worker):
    manifest = control_plane.shell.read("/etc/kubernetes/manifests/kube-apiserver.yaml")
    server = yaml.safe_load(manifest)
    assert "--profiling=false" in server["spec"]["containers"][0]["command"]
    assert server["metadata"]["labels"]["patched"] == "yes"
    assert cluster.api.get("Node", worker.name)["status"]["capacity"]["pods"] == "77"
    assert "table ip kube-proxy" in worker.check_output("nft list tables")
"""


@pytest.fixture(autouse=True)
def packages_only(monkeypatch):
    monkeypatch.setenv("BOOTGATE_IMAGE_SOURCE", "packages")


def run(folder, *arguments, env=None):
    done = process.run(
        [*RUN, "--out", folder / "out", *arguments], timeout=1800, check=False, env=env
    )
    return done, json.loads((folder / "out/report.json").read_text())


def state_of(lab):
    said = {host: lab.run(host, STATE).stdout for host in lab.addresses}
    return [(host, line) for host in said for line in said[host].splitlines()]


def test_hosts_pass_over_ssh_alone_after_an_interrupt_and_are_put_back(tmp_path):
    with ssh_lab(tmp_path, 2) as lab:
        states = state_of(lab)
        # Any use of an engine would fail.
        options = ["--profile", lab.profile(tmp_path, *lab.addresses), "--engine=host"]
        env = {**os.environ, "DOCKER_HOST": f"unix://{tmp_path}/none", "CONTAINER_HOST": "none"}

        command = [*RUN, *options, "--out", tmp_path / "first", "--", "-k", "test_dns"]
        with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as first:
            assert any("kubeadm join" in line for line in first.stderr)
            first.send_signal(signal.SIGTERM)
            first.communicate()
        assert first.returncode == 143
        assert state_of(lab) == states

        done, report = run(tmp_path, *options, "--suite=smoke", env=env)

        assert (done.code, report["verdict"]) == (0, "pass"), done.describe()
        assert not TOKEN.search(done.stdout + done.stderr + json.dumps(report))
        assert state_of(lab) == states


def test_users_configuration_patches_and_proxy_mode_take_effect(tmp_path):
    (tmp_path / "patches").mkdir()
    for name, text in {
        "patches/kube-apiserver.yaml": "metadata: {labels: {patched: 'yes'}}",
        "own.yaml": "kind: ClusterConfiguration\napiServer: {extraArgs: {profiling: false}}\n"
        "---\nkind: KubeletConfiguration\nmaxPods: 77",
        "profile.yaml": "provider: kubeadm\ncni: flannel\nkubeProxyMode: nftables\n"
        "kubeadmConfig: own.yaml\nkubeadmPatches: patches",
        "test_own.py": OWN_SCENARIO,
    }.items():
        (tmp_path / name).write_text(text)

    done, _ = run(tmp_path, "--profile", tmp_path / "profile.yaml", "--", tmp_path / "test_own.py")

    assert done.code == 0, done.describe()


def test_preflight_error_is_named(tmp_path):
    (tmp_path / "setup").write_text("rm /usr/bin/kubelet")
    options = ["--profile=kubeadm-flannel", "--node-setup", tmp_path / "setup"]

    done, report = run(tmp_path, *options, "--", "-k", "runs_with_no_api_server")

    assert done.code == 1, done.describe()
    assert re.search(r"preflight refuses .*\nKubeletVersion: ", report["reason"])
