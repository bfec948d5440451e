"""Disks as they are shipped, through the real qemu-img."""

import bz2
import gzip
import hashlib
import io
import lzma
import os
import random
import tarfile
import zipfile

import made_disks
import pytest
import zstandard

from bootgate.artifacts.images import shipped
from bootgate.config.profile import disks
from bootgate.core.errors import HostError, UsageError
from bootgate.machines.qemu import programs

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(bool(programs.obstacle()), reason="no qemu-img here"),
]
FORMATS = {
    "raw": ("raw",),
    "qcow2": ("qcow2",),
    "vmdk": ("vmdk",),
    "streamed vmdk": ("vmdk", "-o", "subformat=streamOptimized"),
    "vhd": ("vpc", "-o", "force_size=on"),
    "fixed vhd": ("vpc", "-o", "subformat=fixed,force_size=on"),
    "vhdx": ("vhdx", "-o", "block_size=1M"),
    "vdi": ("vdi",),
}
OVF = """<?xml version="1.0"?>
<Envelope xmlns="http://schemas.dmtf.org/ovf/envelope/1"
 xmlns:ovf="http://schemas.dmtf.org/ovf/envelope/1">
<References><File ovf:id="1" ovf:href="{}" ovf:size="{}"/></References></Envelope>"""


def tar(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                archive.addfile(member)
            else:
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def zipped(disk, name="out/node"):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, disk)
    return packed.getvalue()


def ova(disk, href="my%20disk.vmdk", **more):
    manifest = f"SHA256(my disk.vmdk)= {hashlib.sha256(disk).hexdigest()}\r\n"
    described = OVF.format(href, len(disk))
    return tar(
        {"a.ovf": described.encode(), "a.mf": manifest.encode(), "my disk.vmdk": disk} | more
    )


PACKINGS = {
    "gzip": gzip.compress,
    "xz": lambda disk: lzma.compress(disk, preset=0),
    "bzip2": bz2.compress,
    "zstd": zstandard.compress,
    "zip": zipped,
    "tar.gz": lambda disk: gzip.compress(tar({"./._disk.raw": b"x", "./disk.raw": disk})),
    "ova": ova,
    "zipped ova": lambda disk: zipped(ova(disk), "a.ova"),
    "ova from PowerShell": lambda disk: ova(
        disk, **{"a.mf": f"{hashlib.sha256(disk).hexdigest()} *my disk.vmdk\r\n".encode("utf-16")}
    ),
    "ova of a gzip": lambda disk: ova(gzip.compress(disk)),
}


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    place = tmp_path_factory.mktemp("disk")
    (place / "part").write_bytes(bytes((2 << 20) - 400_000) + random.Random(0).randbytes(400_000))
    return made_disks.partitioned(place / "raw", place / "part")


@pytest.fixture
def converted(raw, tmp_path):
    def convert(*how):
        programs.image_tool("convert", "-f", "raw", "-O", *how, raw, tmp_path / "converted")
        return (tmp_path / "converted").read_bytes()

    return convert


@pytest.fixture
def take(tmp_path, monkeypatch):
    programs.root()
    monkeypatch.setenv("BOOTGATE_CACHE", str(tmp_path / "cache"))

    def take(content, name="no, ending"):
        (file := tmp_path / name).write_bytes(content)
        assert disks.is_disk(str(file))
        disk = shipped.at(str(file)).disk
        assert file.read_bytes() == content
        return disk

    return take


def holds(disk, raw):
    return programs.image_tool(
        "compare", "-f", disk.format, "-F", "raw", disk.path, raw, check=False
    )


@pytest.mark.parametrize("format_", FORMATS)
def test_a_format_is_read_whole_and_refused_when_cut_short(take, converted, raw, format_):
    content = converted(*FORMATS[format_])

    disk = take(content)

    # The footer of a fixed one stays, behind the last partition.
    assert holds(disk, raw).ok or disk.path.read_bytes()[:-512] == raw.read_bytes()
    with pytest.raises(UsageError, match="damaged or cut short"):
        take(content[: len(content.rstrip(b"\0")) - 200_000], "short")


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_packed_disk_is_read_whole_and_refused_when_cut_short(take, raw, packing):
    content = PACKINGS[packing](raw.read_bytes())

    assert holds(take(content), raw).ok
    with pytest.raises((UsageError, disks.Damaged), match="damaged or cut short"):
        take(content[:-100_000], "short.img")


def test_the_same_content_is_unpacked_once(take, converted):
    content = ova(converted(*FORMATS["streamed vmdk"]))
    first = take(content, "one.ova")
    made = first.path.stat().st_mtime_ns

    assert take(content, "two.ova").path.stat().st_mtime_ns == made
    assert shipped.at(first.name).format == "vmdk"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda disk: ova(disk, href="../other.vmdk"), "refers to '../other.vmdk'"),
        (lambda disk: ova(disk, href="file:///other.vmdk"), "refers to"),
        (lambda disk: ova(disk, **{"../beside": b"x"}), "lies outside"),
        (lambda disk: ova(disk, **{"my disk.vmdk": "other.vmdk"}), "is a link"),
        (lambda disk: ova(disk, **{"my disk.vmdk": disk[:-1] + b"?"}), "lacks the checksum"),
        (lambda disk: ova(disk, **{"my disk.vmdk": disk[:-1]}), "and a.ovf says"),
        (lambda disk: ova(disk, **{"a.ovf": b"<Envelope"}), "a.ovf in .* is damaged"),
        (
            lambda disk: ova(disk, **{"a.ovf": b'<?xml version="1.0" encoding="x"?><a/>'}),
            "a.ovf in",
        ),
        (lambda disk: ova(disk, **{"a.mf": b"0" * 64 + b"  my disk.vmdk"}), "lacks the checksum"),
        (lambda disk: ova(disk, **{"a.mf": b"Manifest-Version: 1"}), "no checksum"),
        (lambda disk: ova(disk, second=disk), "several disks"),
        (lambda disk: tar({"a.vmdk": b"# Disk DescriptorFile\n"}), "in other files"),
    ],
)
def test_an_archive_that_is_not_one_whole_disk_is_refused(take, raw, tmp_path, make, message):
    with pytest.raises(UsageError, match=message):
        take(make(raw.read_bytes()))

    assert {each.name for each in tmp_path.iterdir()} == {"cache", "no, ending"}


@pytest.mark.parametrize("pack", [bytes, gzip.compress, ova])
@pytest.mark.parametrize("how", ["qcow2 backing", "qcow2 data", "vmdk backing", "vmdk extent"])
def test_a_disk_that_needs_another_file_is_refused(take, tmp_path, pack, how):
    format_, need = how.split()
    other, made = tmp_path / "other", tmp_path / "made"
    programs.image_tool("create", "-f", format_, other, "1M")
    options = {
        "backing": ("-b", other, "-F", format_),
        "data": ("-o", f"data_file={other}"),
        "extent": ("-o", "subformat=twoGbMaxExtentSparse"),
    }
    programs.image_tool("create", "-f", format_, *options[need], made, "1M")

    with pytest.raises(UsageError, match="keeps part of its content"):
        take(pack((tmp_path / "made-s001" if need == "extent" else made).read_bytes()))


def test_a_differencing_vhd_is_refused(take, converted):
    content = converted(*FORMATS["vhd"])

    with pytest.raises(UsageError, match="its parent"):
        take(content[:63] + b"\4" + content[64:])


def test_a_disk_that_changes_during_a_run_is_noticed(take, raw):
    name = take(raw.read_bytes()).name
    stamp = shipped.at(name).stamp
    os.utime(name, (0, 0))

    with pytest.raises(HostError, match="has changed"):
        shipped.at(name, stamp)
