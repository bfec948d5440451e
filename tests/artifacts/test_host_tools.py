import pytest
from loopback_http import serving

from bootgate.artifacts import conda, gomod, system, tools
from bootgate.config import versions
from bootgate.core import process
from bootgate.core.errors import HostError


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def put(name, script=""):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
        return tmp_path / name

    return put


@pytest.mark.real
def test_the_pinned_kind_wins_over_one_on_path(on_path):
    gomod.kind()
    on_path("kind", "echo kind v0.1.0")
    assert gomod.version("kind") in process.run([gomod.kind(), "version"], timeout=30).stdout


def test_a_platform_with_no_pin_uses_the_users_crane(on_path, monkeypatch, tmp_path):
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(conda, "host_subdir", lambda: "linux-riscv64")
    with serving(lambda _: (404, {}, b"")) as host:
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"http://{host}")
        with pytest.raises(HostError, match="put crane on PATH"):
            tools.crane()
    own = on_path("crane")
    assert tools.crane() == own


def test_only_a_new_enough_go_is_used(on_path, monkeypatch, tmp_path):
    monkeypatch.setattr(conda, "host_subdir", lambda: "linux-64")
    monkeypatch.setattr(conda, "package", lambda name: tmp_path / "pinned")
    new = on_path("go", "echo go1.100.0")
    assert tools.go() == new
    on_path("go", "echo go1.9.7")
    assert tools.go() == tmp_path / "pinned/go/bin/go"


def test_an_ordinary_user_is_told_what_to_install(on_path, monkeypatch, tmp_path):
    monkeypatch.setattr(system, "is_root", lambda: False)
    on_path("apt-get", f": > {tmp_path}/called")
    with pytest.raises(HostError, match=r"sudo apt-get install .* mmdebstrap"):
        system.require("mmdebstrap", purpose="This")
    assert not (tmp_path / "called").exists()


def test_root_installs_it_though_an_apt_source_fails(on_path, monkeypatch, tmp_path):
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(system, "is_root", lambda: True)
    install = f"/bin/ln -s apt-get {tmp_path}/mmdebstrap"
    on_path("apt-get", f'case "$*" in *update) exit 100;; *mmdebstrap) {install};; esac')
    system.require("mmdebstrap", purpose="This")
    assert system.missing(["mmdebstrap"]) == []


@pytest.mark.real
def test_the_channels_index_agrees_with_a_pin():
    pin = versions.pins()["conda"]["go"]
    assert conda.look_up("go", pin["version"], "linux-64") == pin["linux-64"]
