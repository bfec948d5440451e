"""A disk's files, read from outside: for diff, for cloud-init, and as a container."""

import os
import struct
import subprocess
import tarfile

import pytest
import yaml
from made_disks import ext4, folder, lvm, partitioned, xfs

from bootgate.artifacts.images import derived, shipped
from bootgate.artifacts.images.builder import ImageBuilder
from bootgate.artifacts.images.shipped import cloud_init, container, files
from bootgate.changes import compare, images
from bootgate.config.profile.options import ClusterOptions
from bootgate.core.errors import UsageError
from bootgate.machines.engine import open_engine
from bootgate.machines.qemu import programs
from bootgate.machines.qemu.disk import Disk

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(bool(programs.obstacle()), reason="no qemu-img here"),
]
OS = {"etc/os-release": "ID=test\n", "var/hidden": "", "boot/hidden": ""}
UUID = "11111111-2222-3333-4444-555555555555"
SETTINGS = "etc/cloud/cloud.cfg.d"


def plain(place, held):
    return partitioned(place / "disk", ext4(folder(place / "root", OS | held)))


def on_lvm(place, held, var="/dev/mapper/node--vg-var"):
    """As Rocky's installer lays a disk out."""
    fstab = f"# by hand\n/dev/node-vg/root / xfs defaults 0 0\nUUID={UUID} /boot ext4\n{var} /var"
    root = xfs(folder(place / "root", OS | held | {"etc/fstab": fstab}))
    data = ext4(folder(place / "var", {"lib/state": place.name}), "-L", "data")
    boot = ext4(folder(place / "boot", {"grub2/grub.cfg": "linux /k ds=vmware ro\n"}), "-U", UUID)
    return partitioned(place / "disk", boot, lvm(place / "pv", var=data, root=root))


def opened(path):
    return files.opened(shipped.at(str(path)).disk)


def test_diff_reads_xfs_on_lvm_with_the_other_file_systems_in_their_places(tmp_path):
    large = "".join(f"{number}\n" for number in range(900_000))
    old = on_lvm(tmp_path / "old", {"etc/a": "1\n", "large": large})
    new = on_lvm(tmp_path / "new", {"etc/a": "2\n", "large": large})

    given = {"old": str(old), "new": str(new)}
    with images.opened(given, ClusterOptions()) as pair, compare.comparing(*pair) as comparison:
        assert comparison.paths == ["/etc/a", "/var/lib/state"]
        assert "/var/hidden" not in comparison.new.entries
        assert "--as-container" in pair[1].why_not_editable
    with opened(new) as found:
        assert found.get("/large").read().decode() == large


@pytest.mark.parametrize(
    "source", ["LABEL=data", "/dev/disk/by-label/data", "/dev/disk/by-id/dm-uuid-LVM-vgidvarid"]
)
def test_fstab_may_name_a_volume_in_any_way(tmp_path, source):
    with opened(on_lvm(tmp_path, {}, source)) as found:
        assert sorted(found.mounts) == ["", "/boot", "/var"]


def test_a_file_system_that_cannot_be_read_does_not_hide_the_others(tmp_path):
    root, data = folder(tmp_path / "root", OS), folder(tmp_path / "data", {})

    with opened(partitioned(tmp_path / "disk", ext4(data, "-O", "large_dir"), ext4(root))) as found:
        assert found.mounts[""].name == "partition 2"


def after_opening(path):
    with opened(path) as found:
        opening = cloud_init.opening(found)
    shipped.at(str(path)).disk.overlay(overlay := path.with_name("overlay"), opening.patches)
    return opening, files.opened(Disk(overlay, "qcow2", "overlay"))


@pytest.mark.parametrize(
    "restriction",
    [
        "datasource_list: [ Ec2Kubernetes ]",
        "datasource_list: ['CloudStack']\r",
        "datasource_list:\n- Azure\n\n# not NoCloud\n- None",
        "datasource_list: [\n  VMware,\n]",
    ],
)
def test_cloud_init_loses_its_restriction_and_nothing_else(tmp_path, restriction):
    held = {
        "etc/cloud/cloud.cfg": "datasource_list: [NoCloud, Ec2]\n",
        f"{SETTINGS}/90_a.cfg": "datasource_list: [OVF]\n",
        f"{SETTINGS}/99_b.cfg": f"{'#' * 4090}\n{restriction}\nkept: 1\n",
        "etc/cloud/ds-identify.cfg": "datasource: VMware\npolicy: search\n",
    }

    opening, overlay = after_opening(plain(tmp_path, held))

    with overlay as found:
        read = [yaml.safe_load(found.get(path).read()) for path in held]
    assert read == [
        {"datasource_list": ["NoCloud", "Ec2"]},
        None,
        {"kept": 1},
        {"policy": "search"},
    ]
    assert len(opening.added) == 3
    assert opening.named["datasource"] == "VMware"
    assert opening.named["datasource_list"] in (
        "Ec2Kubernetes",
        "CloudStack",
        "Azure, None",
        "VMware",
    )


def test_cloud_init_is_opened_on_xfs_and_lvm_in_the_overlay_alone(tmp_path):
    disk = on_lvm(tmp_path, {f"{SETTINGS}/9.cfg": "a: 1\ndatasource_list: [Ec2]\n"})

    _, overlay = after_opening(disk)

    with overlay as found, opened(disk) as original:
        assert yaml.safe_load(found.get(f"{SETTINGS}/9.cfg").read()) == {"a": 1}
        assert found.get("/boot/grub2/grub.cfg").read().split() == [b"linux", b"/k", b"ro"]
        assert b"Ec2" in original.get(f"{SETTINGS}/9.cfg").read()


def test_cloud_init_that_reads_the_seed_is_left_alone(tmp_path):
    held = {
        f"{SETTINGS}/{n}.cfg": f"datasource_list: [{x}]" for n, x in enumerate(["Ec2", "NoCloud"])
    }

    assert after_opening(plain(tmp_path, held))[0] == cloud_init.Opening()


@pytest.fixture
def imported():
    with open_engine("auto") as engine:
        builder, made = ImageBuilder(engine), []

        def make(path):
            made.append(container.imported(shipped.at(str(path)), builder))
            return builder, made[-1]

        yield make
        for image in made:
            engine.run("rmi", image.ref, f"{image.ref}-files", check=False)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_a_container_keeps_owners_modes_links_times_and_capabilities(tmp_path, imported):
    fstab = "/swap none swap\nUUID=AB12-CD34 /boot/efi vfat\n/dev/sda1 / ext4 rw,nosuid\n"
    index = "var/lib/containerd/io.containerd.metadata.v1.bolt/meta.db"
    folder(tmp_path / "root", {index: "\0\1registry.k8s.io/etcd:3.6.5-0\0"})
    root = folder(tmp_path / "root", OS | {"etc/fstab": fstab, "swap": "x", "ping": "x", "su": "y"})
    script = "chown 7:70000 su; chmod 4750 su; ln su twin; ln -s /su link; touch -d @1000 su"
    subprocess.run(["sh", "-ec", script], cwd=root, check=True)
    net_raw = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)
    os.setxattr(root / "ping", "security.capability", net_raw)

    builder, image = imported(partitioned(tmp_path / "disk", ext4(root)))

    with builder.reading(image) as name:
        builder.run("export", name, stdout=tmp_path / "tar")
    with tarfile.open(tmp_path / "tar") as tar:
        su, twin, link, ping = map(tar.getmember, ("su", "twin", "link", "ping"))
        assert "swap" not in tar.getnames()
    assert (su.uid, su.gid, su.mode & 0o7777, su.mtime) == (7, 70000, 0o4750, 1000)
    assert (twin.islnk(), twin.linkname, link.linkname) == (True, "su", "/su")
    kept = ping.pax_headers["SCHILY.xattr.security.capability"]
    assert kept.encode(errors="surrogateescape") == net_raw
    facts = derived.of_a_disk(image)
    assert "an empty /boot/efi, in place of UUID=AB12-CD34" in facts.added
    assert (facts.restrictions, facts.image_names) == (
        {"/": "nosuid"},
        "registry.k8s.io/etcd:3.6.5-0",
    )


def test_a_container_is_not_made_of_part_of_a_disk(tmp_path, imported):
    with pytest.raises(UsageError, match="mounts /dev/sdb1 at /var"):
        imported(plain(tmp_path, {"etc/fstab": "/dev/sdb1 /var btrfs defaults\n"}))


def test_a_disk_for_another_processor_is_refused(tmp_path, imported):
    with pytest.raises(UsageError, match="built for s390x"):
        imported(plain(tmp_path, {"bin/sh": "\x7fELF\2\1".ljust(18, "\0") + "\x16\0"}))
