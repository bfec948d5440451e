"""The new image's files, put on a running node as an upgrade of its packages would."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bootgate.artifacts.images import NodeImage, Request
from bootgate.artifacts.images.builder import ImageBuilder, scratch_folder
from bootgate.changes import compare, images
from bootgate.changes.images import layers
from bootgate.changes.images.container import ContainerImage
from bootgate.changes.tree import Edit, Image, folders_above
from bootgate.cluster.model import Cluster
from bootgate.core.errors import HostError
from bootgate.workloads.node import Node

# State, and what belongs to one machine. No package replaces these.
_OWN = re.compile(
    r"\(|/(var|run|tmp|dev|proc|sys|boot|root|home)/|/etc/ssh/ssh_host_|/kind/product_"
    r"|/etc/(hosts|hostname|resolv\.conf|machine-id|fstab)$"
)
_ENABLED = "/etc/systemd/system/"
# A running program's file cannot be written to, but it can be replaced.
_UNPACK = (
    "tar",
    "--extract",
    "--overwrite-dir",
    "--xattrs",
    # Unasked, it restores only user.*.
    "--xattrs-include=user.*",
    "--xattrs-include=security.capability",
    "--numeric-owner",
    "-C",
    "/",
    "-f",
    "-",
)
# No package removes an account, and the one that bootgate logs in with may be cloud-init's. It is
# one command, since none could follow while that is gone.
_KEEPING_ACCOUNTS = """set -e; cd "$1"; shift; kept=$(mktemp -d); trap 'rm -r "$kept"' EXIT
for file in passwd shadow group gshadow; do [ ! -f etc/$file ] || cp etc/$file "$kept"; done
"$@"
for file in $(ls "$kept"); do
    awk -F: 'NR == FNR { has[$1]; next } !($1 in has)' etc/$file "$kept/$file" >>etc/$file
done"""
_RELOAD = "ldconfig; systemctl daemon-reexec; systemctl try-restart systemd-sysctl; true"


@dataclass(frozen=True)
class Packages:
    kubeadm: Path
    rest: Path
    # Folders in whose place the new image has a file or a link.
    in_the_way: list[str]
    removed: list[str]
    # Units that only the new image enables. A package starts its own.
    started: list[str]

    def install_kubeadm(self, node: Node) -> None:
        node.shell.stream(self.kubeadm, *_UNPACK)

    def install_the_rest(self, node: Node) -> None:
        _remove(node, self.in_the_way)
        node.shell.stream(self.rest, "sh", "-c", _KEEPING_ACCOUNTS, "sh", "/", *_UNPACK)
        # Only now, since the old tar may need any of them.
        _remove(node, self.removed)
        node.shell.run(_RELOAD)
        if self.started:
            node.shell.run('systemctl start -- "$@"', *self.started, timeout=120)


@contextmanager
def between(cluster: Cluster, old: NodeImage, new: NodeImage) -> Iterator[Packages]:
    with scratch_folder() as scratch:
        with _opened(cluster, old, new) as pair, compare.comparing(*pair) as comparison:
            found = of(comparison, scratch)
        yield found


def of(comparison: compare.Comparison, scratch: Path) -> Packages:
    differing = {*comparison.paths, *comparison.implied}
    paths = sorted(path for path in differing if not _OWN.match(path))
    comparison.new.fetch(paths, scratch)
    before, after = comparison.old.entries, comparison.new.entries
    edits = {
        path: Edit(entry, scratch / entry.digest if entry.digest else None)
        for path in paths
        if (entry := after.get(path))
    }
    folders = {path for path in paths if path in before and before[path].kind == "directory"}
    in_the_way = {path for path in folders & edits.keys() if after[path].kind != "directory"}
    # Other folders stay, since the node may have put files of its own in them.
    gone = (path for path in paths if path not in after and path not in folders)
    added = (path for path in paths if path not in before)
    first = {path: edits.pop(path) for path in list(edits) if path.endswith("/kubeadm")}
    return Packages(
        layers.write(scratch / "kubeadm.tar", first),
        layers.write(scratch / "rest.tar", edits),
        sorted(in_the_way),
        # Through a new link, an old path would lead to a new file.
        [path for path in gone if in_the_way.isdisjoint(folders_above(path))],
        [posixpath.basename(p) for p in added if p.startswith(_ENABLED) and ".wants/" in p],
    )


def _remove(node: Node, paths: list[str]) -> None:
    node.shell.run("xargs -0 -r rm -rf --", stdin=b"\0".join(map(os.fsencode, paths)), timeout=120)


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
