"""Whole runs on disks. Under software emulation each takes minutes."""

import json
import signal
import subprocess

import pytest

from bootgate.artifacts import debian, store
from bootgate.artifacts.images import disks
from bootgate.config.versions import pins
from bootgate.core import paths
from bootgate.machines.engine import open_engine
from bootgate.machines.qemu import programs

pytestmark = [
    *(pytest.mark.real, pytest.mark.long, pytest.mark.vm),
    pytest.mark.skipif(bool(programs.obstacle()), reason="no virtual machines here"),
]
VERSION = str(pins()["default_kubernetes"])
ONE_NODE = "provider: kubeadm\ncni: flannel\nworkers: 0\n"
NO_CLOUD_INIT = "touch /etc/cloud/cloud-init.disabled\n"
FOR_VSPHERE = """
echo 'datasource: VMware' >/etc/cloud/ds-identify.cfg
echo 'datasource_list: [VMware]' >/etc/cloud/cloud.cfg.d/99-site.cfg
sed -i 's/ ro / ro modprobe.blacklist=virtio_blk /' /boot/grub/grub.cfg
rm -r /var/lib/containerd/*
"""
# Ignition's own stages, on the root and not from an initramfs. Its sshd takes FIPS keys alone.
IGNITION_AND_FIPS = f"""{NO_CLOUD_INIT}
sed -i 's/ ro / ro fips=1 /' /boot/grub/grub.cfg
echo 'PubkeyAcceptedAlgorithms ecdsa-sha2-nistp256' >/etc/ssh/sshd_config.d/fips.conf
echo 'AuthorizedKeysFile .ssh/authorized_keys.d/ignition' >/etc/ssh/sshd_config.d/ignition.conf
cat >/etc/systemd/system/ignition.service <<UNIT
[Unit]
Before=ssh.service
[Service]
Type=oneshot
StandardOutput=journal+console
ExecStart=/usr/bin/ignition -log-to-stdout -platform=qemu -root=/ -stage=fetch
# Its last step, which labels the files for SELinux, fails on a disk with no policy.
ExecStart=-/usr/bin/ignition -log-to-stdout -platform=qemu -root=/ -stage=files
[Install]
WantedBy=multi-user.target
UNIT
systemctl enable ignition.service
rm -r /var/lib/containerd/*
"""
IN_FIPS_MODE = """
def test_fips(worker):
    assert worker.shell.read("/proc/sys/crypto/fips_enabled") == b"1\\n"
"""
POWER_CUT = """
import pytest
from bootgate.testing import converge, faults

@pytest.mark.stage("standalone")
@pytest.mark.disruptive
def test_it(cluster, control_plane, worker):
    assert control_plane != worker
    assert control_plane.run("ip route get 192.0.2.77").stdout.split()[1:3] == ["dev", "ens4"]
    pod = control_plane.static_pods.drop("echo-host.yaml")
    converge(pod.answers(), worker.reaches(pod))
    worker.shell.run("echo kept >/root/synced; sync; sysctl vm.dirty_writeback_centisecs=0")
    worker.shell.run("echo lost >/root/unsynced")

    faults.reboot(cluster, [worker], "power-cut")

    assert worker.shell.read("/root/synced") == b"kept\\n"
    assert not worker.shell.read("/root/unsynced")
    converge(worker.reaches(pod))
"""


@pytest.fixture
def built(tmp_path):
    def build(script, *files):
        (tmp_path / "setup.sh").write_text(script)
        with open_engine("auto") as engine:
            disks.build(engine, VERSION, tmp_path / "setup.sh", tmp_path / "node", files=files)
        return tmp_path / "node"

    yield build
    (tmp_path / "node").unlink(missing_ok=True)


@pytest.fixture
def blank(tmp_path):
    programs.image_tool("create", "-f", "qcow2", tmp_path / "bl,ank", "1G")
    return tmp_path / "bl,ank"


def is_booting(lab):
    return lambda: any(
        b"Linux" in log.read_bytes() for log in lab.cache.glob("*/*/*/*/console.log")
    )


@pytest.mark.parametrize(("firmware", "hint"), [("bios", "uefi"), ("uefi", "bios")])
def test_a_disk_that_does_not_boot_exits_1_with_its_console(lab, blank, firmware, hint):
    lab.write("one.yaml", f"{ONE_NODE}vm: {{firmware: {firmware}}}")

    (finding,) = (
        lab.start("run", "--profile=one.yaml", "--image", blank).exits(1).report["findings"]
    )

    assert finding["id"] == "disk-does-not-boot"
    assert f"firmware: {hint}" in finding["summary"]
    assert (lab.folder / "results/console.log").read_text().strip()


def test_the_gate_blocks_a_disk_that_does_not_boot(lab, blank):
    lab.start("gate", "--candidate", blank).exits(1)

    (regression,) = json.loads((lab.folder / "results/gate.json").read_text())["regressions"]
    assert "the disk does not boot" in regression["detail"]


def test_a_cut_short_or_dependent_disk_exits_2(lab, plain, blank):
    with plain.open("rb") as whole:
        (lab.folder / "short").write_bytes(whole.read(8 << 20))
    programs.image_tool("create", "-f", "qcow2", "-b", blank, "-F", "qcow2", lab.folder / "child")

    assert "cut short" in lab.start("run", "--image=short").exits(2).output
    assert "would not cover" in lab.start("run", "--image=child").exits(2).output


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_during_a_boot(lab, plain, number, code):
    run = lab.start("run", "--image", plain).until(is_booting(lab))

    run.process.send_signal(number)

    run.exits(code)


def test_clean_ends_the_machines_of_a_killed_run(lab, plain):
    run = lab.start("run", "--image", plain).until(is_booting(lab))
    run.process.kill()
    run.exits(-signal.SIGKILL)
    assert any("qemu-system" in str(each) for each in lab.left())

    lab.start("clean").exits(0)


def test_two_uefi_machines_reach_each_other_and_a_power_cut_loses_what_was_not_synced(lab, plain):
    before = store.file_digest(plain)
    lab.write("two.yaml", "provider: kubeadm\ncni: flannel\nvm: {firmware: uefi, memory: 2G}")
    test = lab.write("test_own.py", POWER_CUT)

    report = lab.start("run", "--profile=two.yaml", "--image", plain, "--", test).exits(0).report

    assert report["setting"]["kubernetes"] == VERSION
    assert report["image"]["digest"] == f"sha256:{before}" == f"sha256:{store.file_digest(plain)}"


def test_an_ova_for_one_cloud_with_no_virtio_driver_and_no_images_runs(lab, built):
    disk = built(FOR_VSPHERE)
    streamed = ("-O", "vmdk", "-o", "subformat=streamOptimized")
    programs.image_tool("convert", *streamed, disk, lab.folder / "node.vmdk", timeout=1800)
    subprocess.run(
        ["tar", "--remove-files", "-cf", "node.ova", "node.vmdk"], cwd=lab.folder, check=True
    )
    chosen = ("--", "-k", "comes_up_from_static_pods")

    for flags, added in (((), "without its `datasource`"), (("--as-container",), "a container in")):
        run = lab.start("run", "--image=node.ova", "--profile=one.yaml", *flags, *chosen)

        listed = "\n".join(run.exits(0).report["added"])
        assert added in listed
        assert "kube-apiserver" in listed


def test_a_raw_disk_without_cloud_init_is_entered_with_the_profiles_key_alone(lab, built):
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", lab.folder / "k"], check=True)
    key = (lab.folder / "k.pub").read_text()
    disk = built(f"{NO_CLOUD_INIT}mkdir -p /root/.ssh; echo '{key}' >/root/.ssh/authorized_keys")
    programs.image_tool("convert", "-O", "raw", disk, lab.folder / "raw", timeout=600)
    lab.write("key.yaml", f"{ONE_NODE}vm: {{user: root, identityFile: k}}")
    reboot = f"{paths.SCENARIOS}/test_own_kernel.py"

    refused = lab.start("run", "--image=raw", "--timeout-scale=0.3").exits(3).report
    assert "boots, but cannot be entered: sshd refuses" in refused["reason"]
    assert "login:" in (lab.folder / "results/console.log").read_text()

    entered = lab.start("run", "--image=raw", "--profile=key.yaml", "--", reboot).exits(0).report
    assert any("no cloud-init" in each for each in entered["added"])
    (lab.folder / "raw").unlink()


def test_a_fips_disk_that_takes_ignition_and_has_no_images_carries_a_cluster(lab, built):
    (ignition,) = debian.unpacked(["ignition"]).glob("usr/lib/dracut/modules.d/*/ignition")
    disk = built(IGNITION_AND_FIPS, (ignition, "/usr/bin/ignition"))
    tests = (lab.write("test_own.py", IN_FIPS_MODE), f"{paths.SCENARIOS}/test_dns.py")

    run = lab.start(
        "run", "--image", disk, "--profile=one.yaml", "--", *tests, "-k", "fips or new_service"
    )

    report = run.exits(0, patience=3600).report
    assert [each["outcome"] for each in report["tests"]] == ["passed"] * 2
    assert "kube-apiserver" in "\n".join(report["added"])
