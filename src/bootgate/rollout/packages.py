"""The new image's files, put on a running node as an upgrade of its packages would."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bootgate.artifacts.images import NodeImage, Request
from bootgate.artifacts.images.builder import ImageBuilder, scratch_folder
from bootgate.changes import compare, images
from bootgate.changes.images import layers
from bootgate.changes.images.container import ContainerImage
from bootgate.changes.tree import Edit, Image
from bootgate.cluster.model import Cluster
from bootgate.core.errors import HostError
from bootgate.workloads.node import Node

# State, and what belongs to one machine. No package replaces these.
_OWN = (
    *("(", "/var/", "/run/", "/tmp/", "/dev/", "/proc/", "/sys/", "/boot/", "/root/", "/home/"),
    *("/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/machine-id", "/etc/fstab"),
    *("/etc/ssh/ssh_host_", "/kind/product_"),
)
_ENABLED = "/etc/systemd/system/"
# A running program's file cannot be written to, but it can be replaced.
_UNPACK = (
    "tar",
    "--extract",
    "--overwrite-dir",
    "--xattrs",
    "--numeric-owner",
    "-C",
    "/",
    "-f",
    "-",
)
_RELOAD = "ldconfig; systemctl daemon-reload; systemctl try-restart systemd-sysctl; true"


@dataclass(frozen=True)
class Packages:
    kubeadm: Path
    rest: Path
    removed: list[str]
    # Units that only the new image enables. A package starts its own.
    started: list[str]

    def install_kubeadm(self, node: Node) -> None:
        node.shell.stream(self.kubeadm, *_UNPACK)

    def install_the_rest(self, node: Node) -> None:
        node.shell.run("xargs -0 -r rm -rf --", stdin="\0".join(self.removed).encode())
        node.shell.stream(self.rest, *_UNPACK)
        node.shell.run(_RELOAD)
        if self.started:
            node.shell.run('systemctl start -- "$@"', *self.started, timeout=120)


@contextmanager
def between(cluster: Cluster, old: NodeImage, new: NodeImage) -> Iterator[Packages]:
    with scratch_folder() as scratch:
        with _opened(cluster, old, new) as pair, compare.comparing(*pair) as comparison:
            differing = {*comparison.paths, *comparison.implied}
            paths = sorted(path for path in differing if not path.startswith(_OWN))
            comparison.new.fetch(paths, scratch)
            sides = {path: comparison.sides(path) for path in paths}
        edits = {
            path: Edit(entry, scratch / entry.digest if entry.digest else None)
            for path, (_, entry) in sides.items()
            if entry
        }
        first = {path: edits.pop(path) for path in list(edits) if path.endswith("/kubeadm")}
        added = (path for path, (before, after) in sides.items() if after and not before)
        yield Packages(
            layers.write(scratch / "kubeadm.tar", first),
            layers.write(scratch / "rest.tar", edits),
            # The node may have put files of its own in a folder.
            [p for p, (was, now) in sides.items() if not now and was and was.kind != "directory"],
            [posixpath.basename(p) for p in added if p.startswith(_ENABLED) and ".wants/" in p],
        )


@contextmanager
def _opened(cluster: Cluster, *both: NodeImage) -> Iterator[list[Image]]:
    if not (engine := cluster.provider.site.engine):
        given = {flag: each.ref for flag, each in zip(("--from", "--to"), both, strict=True)}
        with images.opened(given, cluster.record.options) as disks:
            yield disks
        return
    builder = ImageBuilder(engine)
    opened: list[Image] = []
    for each in both:
        if not (image := builder.find(each.boot_ref)):
            raise HostError(f"{each.ref} is no longer in {engine.name}")
        opened.append(ContainerImage(each.ref, each.digest, builder, image, Request()))
    yield opened
