"""A disk's files as a container image, for --as-container."""

import json
import posixpath
import re
import stat
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bootgate.artifacts.images import derived
from bootgate.artifacts.images.builder import Image, ImageBuilder, scratch_folder, short_hash
from bootgate.artifacts.images.disks import LABELS
from bootgate.artifacts.images.references import LOCAL
from bootgate.artifacts.images.shipped import Shipped, files
from bootgate.artifacts.images.shipped.files import Files
from bootgate.core import events, interrupts
from bootgate.core.errors import HostError, UsageError

# Raise it when the same disk would give another image.
_REVISION = 2
_TYPES = {
    stat.S_IFREG: tarfile.REGTYPE,
    stat.S_IFDIR: tarfile.DIRTYPE,
    stat.S_IFLNK: tarfile.SYMTYPE,
    stat.S_IFCHR: tarfile.CHRTYPE,
    stat.S_IFBLK: tarfile.BLKTYPE,
    stat.S_IFIFO: tarfile.FIFOTYPE,
}
_ENGINES_FOLDERS = ("/dev/", "/proc/", "/run/", "/sys/")
_CAPABILITIES = "security.capability"
_ENVIRONMENT = "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_CONTAINERDS_INDEX = "/io.containerd.metadata.v1.bolt/meta.db"
_IMAGE_NAME = re.compile(rb"[\w./:-]{0,99}/(?:kube-[a-z-]+|etcd|coredns):[\w.+-]{1,40}")
_RESTRICTIONS = {"ro", "noexec", "nosuid", "nodev"}


def imported(shipped: Shipped, builder: ImageBuilder) -> Image:
    ref = f"{LOCAL}/disk:{short_hash([shipped.digest, _REVISION])}"

    def make() -> None:
        disk, root = shipped.disk, f"{ref}-files"
        with events.span("step", f"read the files of {shipped.path.name}"), scratch_folder() as tmp:
            with files.opened(disk) as found:
                files.require_arch(found, disk.name, builder.engine.arch)
                labels = _own_labels(found, disk.name)
                facts = _facts(found, disk.name)
                try:
                    _write(found, tmp / "root.tar", facts)
                except OSError as error:
                    if not error.errno:
                        raise
                    raise HostError(f"cannot copy {disk.name} to the cache: {error}") from None
            shipped.require_unchanged()
            builder.run("import", f"--change={_ENVIRONMENT}", "-", root, stdin=tmp / "root.tar")
        parent = builder.ensure(root, lambda: None)
        labels[derived.DISK_LABEL] = facts.model_dump_json()
        options = [f"--label={key}={value}" for key, value in labels.items()]
        with builder.draft(ref, parent, ["true"], options) as draft:
            draft.commit(())

    return builder.ensure(ref, make)


def _own_labels(found: Files, name: str) -> dict[str, str]:
    """Those of a disk that `bootgate image build` made."""
    kept = (derived.KUBEADM_LABEL, derived.PLUGINS_LABEL, derived.REMOVED_LABEL)
    try:
        labels = json.loads(file.read()) if (file := found.get(LABELS)) else {}
        return {key: str(value) for key, value in labels.items() if key in kept}
    except (ValueError, AttributeError):
        raise UsageError(f"{LABELS} in {name} is damaged") from None


def _facts(found: Files, name: str) -> derived.OfADisk:
    mounts = ", ".join(sorted(point or "/" for point in found.mounts))
    whole = f"a container in place of a machine, with the disk's files of {mounts}"
    facts = derived.OfADisk(added=[whole, *_unread(found, name)])
    for line in found.fstab():
        options = sorted(_RESTRICTIONS.intersection(line.options.split(",")))
        if options and line.target.startswith("/") and found.resolve(line.target) in found.mounts:
            facts.restrictions[line.target] = ",".join(options)
    return facts


def _unread(found: Files, name: str) -> Iterator[str]:
    if found.other_roots:
        roots = ", ".join(each.name for each in (found.mounts[""], *found.other_roots))
        raise UsageError(f"{name} has several roots ({roots}); run it without --as-container")
    for line in found.unread:
        if not ("nofail" in line.options or line.target.startswith(("/boot", "/efi"))):
            raise UsageError(
                f"{name} mounts {line.source} at {line.target}, which is not on the disk or cannot "
                f"be read; {files.READABLE}. Without --as-container it runs as a virtual machine"
            )
        yield f"an empty {line.target}, in place of {line.source}"


def _write(found: Files, target: Path, facts: derived.OfADisk) -> None:
    swap = [found.resolve(line.source) for line in found.fstab() if line.kind == "swap"]
    first_names: dict[object, str] = {}
    left_out, names = [], set()
    with tarfile.TarFile(target, "w", copybufsize=1 << 20) as tar:
        for path, file in found.walk():
            if interrupts.received():
                raise interrupts.Interrupted("reading a disk")
            kind, volume = _TYPES.get(stat.S_IFMT(file.file_mode)), found.place(path)[0]
            if not kind or path in derived.ENGINES_FILES or path.startswith(_ENGINES_FOLDERS):
                continue
            member = _member(path, kind, file)
            # The engine would take these for orders to delete.
            is_whiteout = posixpath.basename(path).startswith(".wh.") or (
                member.ischr() and (member.devmajor, member.devminor) == (0, 0)
            )
            # A tar would fill in the holes of a file such as lastlog.
            if is_whiteout or path in swap or member.size > volume.window.size:
                left_out.append(path)
                continue
            if member.isreg() and file.number_of_links > 1:
                first = first_names.setdefault((volume, file.inode_number), member.name)
                if first != member.name:
                    member.type, member.linkname, member.size = tarfile.LNKTYPE, first, 0
            tar.addfile(member, file if member.size else None)
            tar.members.clear()  # type: ignore[attr-defined]
            if member.size and path.endswith(_CONTAINERDS_INDEX):
                names.update(_IMAGE_NAME.findall(found.get(path).read()))
    if left_out:
        facts.added.append(
            f"no copy of {len(left_out)} swap, sparse or whiteout file(s): {left_out[0]}"
        )
    facts.image_names = b" ".join(sorted(names)).decode()


def _member(path: str, kind: bytes, file: Any) -> tarfile.TarInfo:
    member = tarfile.TarInfo(path[1:])
    member.type, member.mode = kind, stat.S_IMODE(file.file_mode)
    member.uid, member.gid = file.owner_identifier, file.group_identifier
    # Python compiles a module again if its source has another time.
    member.mtime = max(0, file.get_modification_time_as_integer() // 10**9)
    if member.isreg():
        member.size = file.size
    elif member.issym():
        member.linkname = file.symbolic_link_target
    elif member.ischr() or member.isblk():
        member.devmajor, member.devminor = file.device_number
    member.pax_headers = {
        f"SCHILY.xattr.{each.name}": each.read().decode(errors="surrogateescape")
        for each in file.extended_attributes
        if each.name == _CAPABILITIES or each.name.startswith("user.")
    }
    return member
