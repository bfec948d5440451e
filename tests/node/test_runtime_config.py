"""dumped/ holds one configuration, and what real releases of containerd made of it."""

import re
from pathlib import Path

import pytest

from bootgate.core import process
from bootgate.node.runtime_config import DEFAULT_PATH, FIND, RuntimeConfig

FOLDER = Path(__file__).with_name("dumped")
FILES = {
    f"/etc/containerd/{path.relative_to(FOLDER)}": path.read_text()
    for path in FOLDER.rglob("*.toml")
}
DUMPS = {path.stem: path.read_text() for path in FOLDER.glob("*.txt")} | {"no dump": ""}


@pytest.fixture(params=sorted(DUMPS))
def config(request):
    return RuntimeConfig(DUMPS[request.param], FILES)


def test_every_schema_gives_the_same_settings(config):
    assert config.sandbox_image == "example.test/pause:1"
    assert config.snapshotter == "native"
    assert config.plugin_folders == ["/usr/lib/cni"]
    assert config.network_folder == "/etc/cni/net.d"
    assert config.settings["grpc.address"] == "/run/other.sock"
    assert not config.cri_disabled


def test_another_runtime_listed_first_is_not_taken_for_the_default(config):
    assert config.cgroup_driver == "systemd"
    assert list(config.programs) == ["runc", "containerd-shim-runc-v2"]


def test_a_setting_is_traced_to_its_line_and_a_default_to_none(config):
    driver = config.runtime_key("options.SystemdCgroup")
    assert config.place(driver) == f"{DEFAULT_PATH}:20: SystemdCgroup = true"
    assert config.place("cri.cni.bin_dirs").startswith(f"{DEFAULT_PATH}:6: cni.bin_dir")
    assert config.place("oom_score") == "/etc/containerd/conf.d/socket.toml:2: oom_score = -500"
    assert config.place("cri.cni.conf_dir") == ""


def test_the_default_runtime_decides_the_driver_and_the_programs():
    text = FILES[DEFAULT_PATH].replace('snapshotter = "native"', 'default_runtime_name = "nvidia"')
    config = RuntimeConfig("", {DEFAULT_PATH: text})
    assert config.cgroup_driver == "cgroupfs"
    assert "/usr/bin/nvidia-container-runtime" in config.programs


def test_a_file_that_is_not_toml_gives_no_settings():
    config = RuntimeConfig("", {DEFAULT_PATH: "[plugins"}, "containerd: failed to load TOML")
    assert config.refused
    assert config.settings == {}


@pytest.mark.parametrize(
    ("release", "mirrors", "used"),
    [
        ("2.2.1", False, False),
        ("2.2.2", False, True),
        ("2.3.1", False, True),
        ("2.3.1", True, False),
    ],
)
def test_the_default_folders_count_where_the_dump_leaves_them_out(release, mirrors, used):
    dump = re.sub(r"config_path = '.*'", "config_path = ''", DUMPS["containerd-2.2"])
    dump += "[plugins.'io.containerd.cri.v1.images'.registry.mirrors.a]\nendpoint = ['b']" * mirrors
    heading = f"# {DEFAULT_PATH}\n# containerd github.com/containerd/containerd/v2 v{release} 1a\n"

    config = RuntimeConfig(heading + dump, FILES)

    assert config.sandbox_image
    assert config.hosts_folders == ["/etc/containerd/certs.d", "/etc/docker/certs.d"] * used


def test_what_containerd_has_taken_is_not_called_ignored(config):
    assert config.ignored == []


@pytest.mark.parametrize(
    ("dump", "schema", "table", "setting"),
    [
        ("containerd-1.7", 2, '"io.containerd.cri.v1.images".registry', "config_path"),
        ("containerd-1.7", 2, '"io.containerd.cri.v1.images".pinned_images', "sandbox"),
        ("containerd-1.7", 2, '"io.containerd.grpc.v1.crl".registry', "config_path"),
        ("containerd-1.7", 2, '"io.containerd.grpc.v1.cri".registry', "config-path"),
        ("containerd-2.2", 3, '"io.containerd.grpc.v1.cri".registry', "config_path"),
    ],
)
def test_a_setting_that_containerd_passes_over_is_named(dump, schema, table, setting):
    written = f'version = {schema}\n[plugins.{table}]\n{setting} = "/site"\n'

    (ignored,) = RuntimeConfig(DUMPS[dump], {DEFAULT_PATH: written}).ignored

    assert setting in ignored
    assert ignored.endswith(DEFAULT_PATH)


@pytest.mark.parametrize("beside", ["", "SystemdCgroup = false\nBinaryName = ''\n"])
def test_options_count_as_kubespray_spells_them(beside):
    """containerd 2 dumps its defaults beside them."""
    table = 'plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc'
    text = (
        f"version = 2\n[{table}]\nruntime_type = 'io.containerd.runc.v2'\n[{table}.options]\n"
        "systemdCgroup = true\nbinaryName = '/opt/bin/runc'\n"
    )

    config = RuntimeConfig(text + beside, {DEFAULT_PATH: text})

    assert config.cgroup_driver == "systemd"
    assert "/opt/bin/runc" in config.programs
    assert config.place(config.runtime_key("options.SystemdCgroup")).endswith("Cgroup = true")


def test_the_deprecated_default_runtime_wins_where_containerd_still_has_it():
    old = "[plugins.cri.containerd.default_runtime]\nruntime_type = 'io.containerd.runc.v2'\n"
    text = old + "options = {SystemdCgroup = true, BinaryName = 'crun'}"

    config = RuntimeConfig(text, {DEFAULT_PATH: text})

    assert config.cgroup_driver == "systemd"
    assert "crun" in config.programs


@pytest.mark.parametrize(
    ("settings", "flags", "path"),
    [
        ("", "--config=/own.toml", "/own.toml"),
        ("Environment=FILE=/old.toml\nEnvironment=FILE=/own.toml", "--config ${FILE}", "/own.toml"),
        ('Environment=A=1 "DIR=/own" DIR_2=/no', "-c $DIR/a.toml", "/own/a.toml"),
        ("Environment=OPTS=\nEnvironmentFile=-FOLDER/options", "$OPTS", "/own.toml"),
        ("#Environment=FILE=/no.toml\nEnvironmentFile=-/absent", "$FILE", DEFAULT_PATH),
    ],
)
def test_the_file_is_the_one_that_the_unit_names(tmp_path, settings, flags, path):
    (tmp_path / "options").write_text('OPTS="--log-level info --config /own.toml"\n')

    assert found(tmp_path, f"{settings}\nExecStart=/usr/bin/containerd {flags}") == path


@pytest.mark.parametrize(
    ("start", "script", "path"),
    [
        ("FOLDER/start", "exec /usr/bin/containerd --config /own.toml", "/own.toml"),
        ("/bin/sh FOLDER/start", "exec containerd \\\n  -c '/own.toml'", "/own.toml"),
        ("-FOLDER/start", 'D=/own\nF="$D/a.toml"\ncontainerd --config="$F"', "/own/a.toml"),
        ("FOLDER/start", 'exec "$PROGRAM" --config "${F:-/own.toml}"', "/own.toml"),
        ("FOLDER/start\nEnvironment=F=/own.toml", "F=${F:-/no}\ncontainerd -c $F", "/own.toml"),
        ("FOLDER/start --config /own.toml", 'exec containerd "$@"', "/own.toml"),
        ("FOLDER/start", "tool -c /no\n# containerd -c /no\nexec containerd", DEFAULT_PATH),
        ("/usr/bin/containerd \\\n  --config /own.toml", "", "/own.toml"),
    ],
)
def test_a_script_may_name_the_file(tmp_path, start, script, path):
    (tmp_path / "start").write_text(f"#!/bin/sh\n{script}\n")

    assert found(tmp_path, f"ExecStart={start}") == path


def found(folder, settings):
    unit = f"[Service]\n{settings}\n".replace("FOLDER", str(folder))
    (folder / "containerd.service").write_text(unit)
    script = FIND.replace("$folder/systemd/system", str(folder)).replace("systemctl", "false")
    return process.run(["sh", "-euc", f'{script}echo "$config"'], timeout=30).stdout.strip()
