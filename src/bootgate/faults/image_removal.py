"""Give a node back the pod images that a job removed. With a registry it would pull them again."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from bootgate.artifacts.images import layers
from bootgate.artifacts.images.builder import scratch_folder
from bootgate.artifacts.images.references import LOCAL
from bootgate.core import events
from bootgate.node.runtime import CTR, PINNED, Image
from bootgate.workloads.node import Node

# A pin would not do: only `crictl rmi --prune` heeds it. This keeps the layers when the name goes.
_HOLD = "containerd.io/gc.root"


@contextmanager
def restoring_images(node: Node) -> Iterator[None]:
    before = node.runtime.images() or []
    held = {each.digest for each in before}
    node.runtime.label("content", f"{_HOLD}=bootgate", held)
    try:
        yield
    finally:
        # If a job has stopped containerd, the scenario reports that.
        if (now := node.runtime.images()) not in (None, before):
            _restore(node, to_restore(before, now or [], node.runtime.config().sandbox_image))
        node.runtime.label("content", f"{_HOLD}=", held)


def to_restore(before: list[Image], now: list[Image], pause: str) -> list[Image]:
    """Not what no registry could serve, nor a pause image that the node had left unprotected."""
    left = {each.name for each in now}
    exposed = {each.digest for each in before if each.name == pause}
    exposed -= {each.digest for each in before if each.pinned}
    return [
        each
        for each in before
        if each.name not in left and each.digest not in exposed
        if each.name.startswith(f"{LOCAL}/") or not each.name.startswith(("localhost/", "sha256:"))
    ]


def _restore(node: Node, lost: list[Image]) -> None:
    """From an archive that only names the content that the node still holds."""
    if not lost:
        return
    manifests = [
        {
            "mediaType": each.media_type,
            "digest": each.digest,
            "size": int(node.shell.run(f'{CTR} content get "$1" | wc -c', each.digest).stdout),
            "annotations": {"io.containerd.image.name": each.name},
        }
        for each in lost
    ]
    files = {
        "oci-layout": {"imageLayoutVersion": "1.0.0"},
        "index.json": {"schemaVersion": 2, "manifests": manifests},
    }
    with scratch_folder() as folder:
        archive = folder / "names.tar"
        layers.write(archive, {name: json.dumps(each).encode() for name, each in files.items()})
        node.runtime.load_image(archive)
    node.runtime.label("images", PINNED, {each.name for each in lost if each.pinned})
    events.record("added", "the pod images that a scheduled job removed, as if pulled again")
