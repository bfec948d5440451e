"""The node image as a virtual machine's disk: the same recipe, on a root that has a kernel."""

import json
import os
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bootgate.artifacts import debian, store
from bootgate.artifacts.images import derived, layers, packaged_node, releases
from bootgate.artifacts.images.builder import Image, ImageBuilder, scratch_folder, short_hash
from bootgate.artifacts.images.model import Request
from bootgate.artifacts.images.packaged_pods import RECIPE
from bootgate.artifacts.images.references import LOCAL
from bootgate.core import events, process
from bootgate.core.errors import HostError
from bootgate.machines.engine import Engine
from bootgate.machines.qemu import programs

# What a container image says in its labels, a disk says in this file.
LABELS = "/etc/bootgate/labels.json"
_PACKAGES = (
    *("linux-image-cloud-amd64", "initramfs-tools", "zstd", "udev", "systemd-resolved"),
    *("cloud-init", "cloud-guest-utils", "e2fsprogs", "fdisk", "mtools"),
    *("grub-common", "grub-pc-bin", "grub-efi-amd64-bin"),
)
# With libarchive it reads a tar, so that files keep their owners without root or a mount.
MKE2FS = ("e2fsprogs", "libarchive13t64")
_HEAD = "bootgate-disk-head"
_ROOT_MIB, _END_MIB = 16, 20 * 1024
# The engine's own. With the first two, systemd would take the machine for a container.
_ENGINES = (".dockerenv", "run/.containerenv", "etc/hostname", "etc/hosts", "etc/resolv.conf")
_IN_THEIR_PLACE: layers.Files = {
    "etc/hostname": b"localhost\n",
    "etc/hosts": b"127.0.0.1 localhost\n::1 localhost ip6-localhost\n",
    "etc/resolv.conf": layers.Link("../run/systemd/resolve/stub-resolv.conf"),
}
_SECONDS = 1800


def plain(engine: Engine, kubernetes: str, containerd: str | None = None) -> Path:
    """The disk with nothing changed, in the cache."""
    builder = ImageBuilder(engine)
    image = _bootable(builder, kubernetes, containerd)
    folder = store.cached("disks", image.id, lambda into: _write(builder, image, into / "disk"))
    return folder / "disk"


def build(
    engine: Engine,
    kubernetes: str,
    setup: Path | None,
    target: Path,
    containerd: str | None = None,
    files: tuple[tuple[Path, str], ...] = (),
) -> None:
    builder = ImageBuilder(engine)
    changes = derived.Changes(Request(node_setup=setup, node_files=files), engine.arch)
    with _replacing(target) as partial:
        if changes.files:
            image = _bootable(builder, kubernetes, containerd)
            _write(builder, changes.apply(builder, image, to_boot=False), partial)
        else:
            shutil.copyfile(plain(engine, kubernetes, containerd), partial)


@contextmanager
def _replacing(target: Path) -> Iterator[Path]:
    """Half a disk never bears the name, and a place that cannot be written is found out first."""
    partial = target.absolute().with_name(f".{target.name}.{os.getpid()}")
    try:
        partial.touch()
        try:
            yield partial
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise HostError(f"cannot write {target}: {error.strerror}") from error


def _bootable(builder: ImageBuilder, kubernetes: str, containerd: str | None) -> Image:
    version = releases.choose(kubernetes, releases.in_packages(), "from packages")
    node = packaged_node.build(
        builder, version, packaged_node.Recipe(containerd, packages=_PACKAGES)
    )
    tree, script = RECIPE / "disk", (RECIPE / "disk.sh").read_text()
    files = {str(path.relative_to(tree)): path for path in tree.rglob("*") if path.is_file()}
    command = ["sh", "-c", script, "disk", f"/{_HEAD}", str(_ROOT_MIB), str(_END_MIB)]
    ref = (
        f"{LOCAL}/node-disk:v{version}-{short_hash([node.id, layers.fingerprint(files), command])}"
    )

    def make() -> None:
        with builder.draft(ref, node, command) as draft:
            draft.put(files)
            draft.start()
            draft.commit(node.entrypoint)

    return builder.ensure(ref, make)


def _write(builder: ImageBuilder, image: Image, target: Path) -> None:
    tools = debian.unpacked(MKE2FS)
    with events.span("step", "write the disk"), scratch_folder() as scratch:
        exported, root, raw = scratch / "exported.tar", scratch / "root.tar", scratch / "raw"
        with builder.reading(image) as container:
            builder.run("export", container, stdout=exported)
        own = {**_IN_THEIR_PLACE, LABELS[1:]: json.dumps(image.labels).encode()}
        _split(exported, layers.write(root, own, parents=True), raw)
        exported.unlink()
        os.truncate(raw, _END_MIB << 20)
        process.run(
            [
                *(*debian.launcher(tools, "usr/sbin/mke2fs"), "-q", "-F", "-t", "ext4"),
                *("-L", "node-root", "-d", root),
                *("-E", f"offset={_ROOT_MIB << 20},assume_storage_prezeroed=1,nodiscard"),
                *(raw, f"{_END_MIB - _ROOT_MIB}M"),
            ],
            timeout=_SECONDS,
            env={"MKE2FS_CONFIG": str(tools / "etc/mke2fs.conf"), "LC_ALL": "C.UTF-8"},
        )
        programs.image_tool("convert", "-f", "raw", "-O", "qcow2", raw, target, timeout=_SECONDS)


def _split(exported: Path, root: Path, head: Path) -> None:
    """Add the container's files to `root`, but for the start of the disk, which goes to `head`."""
    with (
        tarfile.open(exported) as source,
        tarfile.TarFile(root, "a", format=tarfile.GNU_FORMAT, copybufsize=1 << 20) as rest,
    ):
        for member in source:
            content = source.extractfile(member) if member.isreg() else None
            if content and member.name == _HEAD:
                head.write_bytes(content.read())
            elif member.name not in (*_ENGINES, LABELS[1:]):
                rest.addfile(member, content)
