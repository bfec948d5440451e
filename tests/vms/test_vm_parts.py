"""The parts around QEMU, without it."""

import io
import json
import os
import subprocess
import sys
from ipaddress import IPv4Network

import pycdlib
import pytest
import yaml

from bootgate.cluster import lifecycle, record
from bootgate.core import converge
from bootgate.core.errors import HostError, UsageError
from bootgate.machines.qemu import console, network, programs, seed
from bootgate.machines.qemu.daemon import Daemon

(PORT,) = network.ports(1, [])


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        ("Boot failed: not a bootable disk\nNo bootable device.", "firmware: uefi"),
        ("BdsDxe: No bootable option or device was found.", "firmware: bios"),
        ("error: file `/vmlinuz' not found.\ngrub> ", "`/vmlinuz' not found"),
        ("[    2.1] Kernel panic - not syncing: VFS: Unable to mount root fs", "Unable to mount"),
        ("ALERT!  LABEL=gone does not exist.  Dropping to a shell!", "LABEL=gone"),
        ("[ TIME ] Timed out waiting for device /dev/sdz.\nYou are in emergency mode.", "/dev/sdz"),
    ],
)
def test_a_dead_end_is_named_in_the_consoles_own_words(said, reason):
    assert reason in console.dead_end(said)


def test_a_failed_unit_is_no_dead_end():
    said = "[FAILED] Failed to start ssh.service.\nDebian GNU/Linux 13\n\nnode login: "

    assert console.dead_end(said) is None
    assert console.is_up(said)


def test_an_earlier_boot_and_colours_are_left_out(tmp_path):
    file = tmp_path / "console.log"
    file.write_text("Kernel panic - not syncing\n")
    log = console.Console(file)
    log.begin_boot()
    with file.open("ab") as serial:
        serial.write(b"\x1bc[\x1b[0;32m  OK  \x1b[0m] \xff\r\n")

    assert log.this_boot() == "[  OK  ] \ufffd\n"
    assert "panic" in log.text()


def test_the_networks_avoid_the_clusters_ranges_and_let_nothing_out():
    avoided = ["192.0.0.0/8", "203.0.113.0/25"]

    first, second = network.ports(2, avoided)

    assert first.address != second.address
    for own in (first.cluster, first.ssh):
        assert not any(own.overlaps(IPv4Network(each)) for each in avoided)
    (outward,) = (word for word in first.options(2222) if word.startswith("user,"))
    assert {"restrict=on", f"hostfwd=tcp:127.0.0.1:2222-{first.ssh_address}:22"} < {
        *outward.split(",")
    }


@pytest.mark.parametrize(("keys", "accounts"), [(["ssh-ed25519 AAAA"], 1), ([], 0)])
def test_the_seed_is_a_nocloud_volume(tmp_path, keys, accounts):
    seed.write(tmp_path / "seed", "node-1", PORT, keys)

    volume, files = pycdlib.PyCdlib(), {}
    volume.open(str(tmp_path / "seed"))
    for name in ("meta-data", "user-data", "network-config"):
        volume.get_file_from_iso_fp(content := io.BytesIO(), rr_path=f"/{name}")
        files[name] = content.getvalue().decode()
    assert volume.pvd.volume_identifier.strip() == b"CIDATA"
    volume.close()
    assert files["user-data"].startswith("#cloud-config\n")
    assert len(yaml.safe_load(files["user-data"])["users"]) == accounts
    assert yaml.safe_load(files["meta-data"])["local-hostname"] == "node-1"
    assert f"{PORT.address}/24" in files["network-config"]


def test_ignition_makes_an_account_only_when_it_is_given_a_key():
    asked, unasked = (json.loads(seed.ignition("node-1", keys)) for keys in (["ssh-rsa A"], []))

    assert [user["sshAuthorizedKeys"] for user in asked["passwd"]["users"]] == [["ssh-rsa A"]]
    assert [file["contents"]["source"] for file in unasked["storage"]["files"]] == [
        "data:,node-1%0A"
    ]
    assert not unasked["passwd"]["users"]


@pytest.mark.parametrize(
    ("said", "may"),
    [("Dropping to a shell!", True), ("Booting from Hard Disk", True), ("grub rescue>", False)],
)
def test_another_controller_is_tried_only_if_a_driver_may_be_missing(said, may):
    assert console.may_lack_driver(said) == may


def test_a_machine_that_a_killed_run_left_without_a_record_is_ended(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path))
    folder = record.folder("dead") / "vms/survey"
    folder.mkdir(parents=True)
    start = f"import pathlib, os, {Daemon.__module__} as d\n"
    start += "d.Daemon(pathlib.Path.cwd()).start(['sleep', '60'], os.environ)"
    subprocess.run([sys.executable, "-c", start], cwd=folder, check=True)
    assert Daemon(folder).runs()
    held = folder.joinpath("daemon.lock").rename(tmp_path / "daemon.lock")
    os.link(held, folder / "daemon.lock")

    lifecycle.sweep(None)

    assert not Daemon(tmp_path).runs()
    assert not folder.exists()


@pytest.mark.parametrize(
    ("script", "own_doing"),
    [("true", True), ("kill -9 $$", False), ("echo terminating on signal 15", False)],
)
def test_a_killed_qemu_is_not_taken_for_a_machine_that_shut_down(tmp_path, script, own_doing):
    daemon = Daemon(tmp_path)

    daemon.start(["sh", "-c", script], os.environ)

    converge.converge(converge.Condition("it ends", lambda: converge.Seen(not daemon.runs(), "")))
    assert daemon.ended_by_itself() == own_doing


@pytest.mark.skipif(bool(programs.obstacle()), reason="no virtual machines here")
def test_kvm_that_was_asked_for_is_never_swapped_for_emulation(monkeypatch):
    monkeypatch.setattr(programs, "kvm_lacks", lambda: "there is none")
    monkeypatch.delenv("BOOTGATE_ACCELERATOR", raising=False)
    assert programs.why_emulated() == "there is none"
    for choice, error in (("kvm", HostError), ("fast", UsageError)):
        monkeypatch.setenv("BOOTGATE_ACCELERATOR", choice)
        with pytest.raises(error, match=choice):
            programs.why_emulated()


def test_a_slowdown_multiplies_the_users_scale_once():
    with converge.patience(scale=2), converge.slowed(10), converge.slowed(10):
        assert converge.scaled(1) == 20
        with converge.stretched(0.5):
            assert converge.scaled(1) == 10
    assert converge.scaled(1) == 1
