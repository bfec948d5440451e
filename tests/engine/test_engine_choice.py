"""Choosing an engine, with scripts on PATH that answer `info` as the clients do."""

import json
import os
import re
import shlex

import pytest

from bootgate.artifacts import system
from bootgate.cluster import lifecycle
from bootgate.config.profile.options import ClusterOptions
from bootgate.core.converge import patience
from bootgate.core.errors import HostError
from bootgate.machines import doctor
from bootgate.machines.engine import client, kernel, open_engine

DESKTOP = {
    "ServerVersion": "28.0.4",
    "Architecture": "aarch64",
    "KernelVersion": "6.10.14-linuxkit",
    "CgroupVersion": "2",
    "OSType": "linux",
}
NO_DAEMON = {"ServerVersion": "", "ServerErrors": ["Cannot connect to the Docker daemon"]}
PODMAN = {
    "host": {
        "arch": "amd64",
        "os": "linux",
        "kernel": "6.8.0",
        "cgroupVersion": "v2",
        "security": {"rootless": True},
    },
    "version": {"Version": "5.8.4"},
}


@pytest.fixture(autouse=True)
def clients(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.delenv("KIND_EXPERIMENTAL_PROVIDER", raising=False)
    monkeypatch.setattr(system, "is_root", lambda: False)

    def install(**infos):
        for name, info in infos.items():
            (tmp_path / name).write_text(f"#!/bin/sh\necho {shlex.quote(json.dumps(info))}\n")
            (tmp_path / name).chmod(0o755)

    return install


@pytest.mark.parametrize("docker", [NO_DAEMON, PODMAN, "nonsense"])
def test_podman_is_used_when_docker_is_only_a_client(clients, docker):
    clients(docker=docker, podman=PODMAN)
    with open_engine("auto") as engine:
        assert (engine.name, engine.cgroup_version, engine.rootless) == ("podman", 2, True)
        assert engine.env["KIND_EXPERIMENTAL_PROVIDER"] == "podman"


def test_no_proxy_reaches_kind_and_no_login_reaches_the_cache(clients, monkeypatch, tmp_path):
    clients(docker=DESKTOP)
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:9")
    config = {"proxies": {"default": {}}, "currentContext": "desktop", "auths": {"a": "secret"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "contexts").mkdir()
    with open_engine("host") as engine:
        twin = tmp_path / engine.env["DOCKER_CONFIG"]
        assert "HTTPS_PROXY" not in engine.env
    assert json.loads((twin / "config.json").read_text()) == {"currentContext": "desktop"}
    assert (twin / "contexts").samefile(tmp_path / "contexts")


def test_with_no_engine_every_reason_is_given(clients):
    clients(docker=NO_DAEMON)
    reasons = r"(?s)Cannot connect.*podman: not on PATH.*private engine needs"
    with pytest.raises(HostError, match=reasons), open_engine("auto"):
        pass


def test_doctor_gives_a_command_for_all_that_is_wrong(clients):
    clients(docker={"ServerErrors": ["permission denied while trying to connect"]})
    failed = {check.name: check for check in doctor.examine() if not check.ok}
    assert "usermod -aG docker" in failed["engine"].fix
    assert "mmdebstrap" in failed["system packages"].fix
    assert all(check.fix for check in failed.values())


def test_another_machines_kernel_is_not_judged_by_this_one(clients, monkeypatch):
    clients(docker=DESKTOP)
    monkeypatch.setattr(kernel, "probe", lambda _: {"ipip": False, "vxlan": True, "ipset": None})
    assert doctor.kernel_lacks(["ipip", "vxlan", "ipset"]) == ["ipip"]
    with open_engine("host") as engine:
        assert engine.arch == "arm64"
        assert doctor.kernel_lacks(["ipip"], engine) == []
    assert not [check for check in doctor.examine() if check.name.startswith("kernel")]


def test_a_slow_engine_is_given_the_timeout_scale(monkeypatch, tmp_path):
    answer = shlex.quote(json.dumps(DESKTOP))
    (tmp_path / "docker").write_text(f"#!/bin/sh\n/bin/sleep 0.2\necho {answer}\n")
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setattr(client, "_ANSWER_TIMEOUT", 0.05)

    with pytest.raises(HostError, match="did not finish"), open_engine("docker"):
        pass
    with patience(scale=1000), open_engine("docker") as engine:
        engine.require_alive()


def stock_laptop(monkeypatch, tmp_path, instances):
    monkeypatch.setattr(kernel, "probe", lambda names: {n: n != "br_netfilter" for n in names})
    monkeypatch.setattr(doctor, "_INOTIFY_FOLDER", tmp_path)
    monkeypatch.setenv("BOOTGATE_IMAGE_SOURCE", "packages")
    (tmp_path / "max_user_instances").write_text(str(instances))
    with pytest.raises(HostError) as refusal, lifecycle.new(ClusterOptions()):
        pass
    assert not (tmp_path / "cache/downloads").exists()
    return str(refusal.value)


@pytest.mark.parametrize(
    ("cgroups", "instances", "too_few"), [("2", 128, True), ("2", 512, False), ("1", 128, False)]
)
def test_one_message_has_all_that_a_host_lacks(
    clients, monkeypatch, tmp_path, cgroups, instances, too_few
):
    clients(docker={**DESKTOP, "KernelVersion": os.uname().release, "CgroupVersion": cgroups})

    said = stock_laptop(monkeypatch, tmp_path, instances)

    assert "sudo modprobe -a br_netfilter" in said
    assert re.search("install .*mmdebstrap.*uidmap", said)
    assert ("sudo sysctl -w fs.inotify.max_user_instances=512" in said) == too_few


def test_a_missing_engine_is_in_that_message_too(monkeypatch, tmp_path):
    assert re.search(
        "(?s)no container engine.*br_netfilter", stock_laptop(monkeypatch, tmp_path, 512)
    )


def test_doctor_lists_a_cache_that_cannot_be_made_with_the_rest(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "file/cache"))
    checks = {check.name: check for check in doctor.examine()}
    assert "engine" in checks
    assert not checks["cache"].ok
