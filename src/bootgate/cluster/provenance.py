"""What really ran, read from the nodes: the user's builds, the CNI's images, and any pull."""

import contextlib
from pathlib import PurePosixPath

from bootgate.artifacts import store
from bootgate.artifacts.reference import Reference
from bootgate.cluster.model import Cluster
from bootgate.cluster.record import NodeFile
from bootgate.core import events, scope
from bootgate.core.converge import Condition, NotConverged, Seen, converge
from bootgate.core.errors import BootgateError, HostError
from bootgate.kube.stages import Stage
from bootgate.workloads import registry
from bootgate.workloads.node import Node

# Pods have their own mount namespaces, and their programs are not the node's.
_RUNNING = """
for name; do
    for process in $(grep -lsxF -- "$name" /proc/[0-9]*/comm); do
        process=${process%/comm}
        [ "$(stat -Lc %d:%i "$process/root")" = "$(stat -Lc %d:%i /)" ] || continue
        sum=$(sha256sum <"$process/exe") && echo "${sum%% *} $(readlink "$process/exe")"
    done
done 2>/dev/null; true
"""
_COMM_LENGTH = 15


def note_node_files(cluster: Cluster) -> None:
    """The cluster may outlive the files, so their hashes are taken as it starts."""
    for source, destination in cluster.record.options.file_pairs():
        with source.open("rb") as file:
            is_program = file.read(4) == b"\x7fELF"
        cluster.record.node_files[destination] = NodeFile(
            name=source.name, sha256=store.file_digest(source), is_program=is_program
        )


def read(cluster: Cluster, node: Node) -> dict[str, str]:
    """For the report's components."""
    ran = _image_ids(node)
    found = {
        f"image {Reference.parse(ref).name}": image.digest
        for ref, image in cluster.record.pod_images.items()
        if image.digest in ran
    }
    for path in cluster.record.node_files:
        if checksum := _checksum(node, path):
            found[f"file {path}"] = f"sha256:{checksum}"
    return found


def require_own_builds_ran(cluster: Cluster, stage: Stage) -> None:
    """A pass must not be taken for a verdict on a build that played no part in it."""
    for path, file in cluster.record.node_files.items():
        for node in cluster.nodes:
            _require_in_use(node, path, file, scripted=bool(cluster.record.options.node_setup))
    if stage != "networked":
        return
    resolver = cluster.provider.site.resolver
    images = cluster.record.pod_images
    # Add-ons are installed later, and can run no other image.
    due = images.keys() - cluster.record.addon_images.keys()
    replaced = {ref: images[ref].digest for ref in due if resolver.is_replaced(ref)}

    def look() -> Seen:
        ran = set().union(*scope.each(_image_ids, cluster.nodes))
        unused = [ref for ref, id_ in replaced.items() if id_ not in ran]
        return Seen(not unused, f"none for {', '.join(unused)}")

    if replaced:
        try:
            converge(Condition("a container has run from each replacement", look), timeout=30)
        except NotConverged as error:
            raise HostError(f"--replace-image went unused: {error}") from None


def report_pulls(cluster: Cluster) -> None:
    def report(node: Node) -> None:
        with contextlib.suppress(BootgateError):
            for ref in node.runtime.pulled_images():
                if f"/{registry.REPOSITORY}/" in ref:
                    continue
                said = f"{node} asked a registry for {ref}, so it would not do without a network"
                events.record("warning", said, node=node.name)

    scope.each(report, cluster.nodes)


def _require_in_use(node: Node, path: str, file: NodeFile, *, scripted: bool) -> None:
    if (found := _checksum(node, path)) != file.sha256:
        fate = f"{path} on {node} was {f'overwritten (sha256:{found})' if found else 'removed'}"
        # A set-up script may have moved it to where it belongs.
        if file.is_program and (found or not scripted):
            raise HostError(f"--node-file went unused: {fate}")
        events.record("warning", f"--node-file: {fate}")
    if not file.is_program:
        return
    names = {name[:_COMM_LENGTH] for name in (file.name, PurePosixPath(path).name)}
    lines = node.shell.run(_RUNNING, *names).stdout.splitlines()
    running = dict(line.split(" ", 1) for line in lines)
    if running and file.sha256 not in running:
        other = next(iter(running.values()))
        raise HostError(
            f"--node-file went unused: {node} runs {other}, not {path}; make that the destination"
        )


def _checksum(node: Node, path: str) -> str:
    return node.shell.run('sha256sum <"$1"', path, check=False).stdout.partition(" ")[0]


def _image_ids(node: Node) -> set[str]:
    """Of every container, also those that have ended. The runtime may name a digest instead."""
    ids = {
        name: image["id"]
        for image in node.runtime.query("images")["images"]
        for name in image.get("repoDigests") or ()
    }
    return {ids.get(each.image, each.image) for each in node.runtime.containers()}
