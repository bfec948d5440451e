"""Give a node back the pod images that a job removed. With a registry it would pull them again."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from bootgate.artifacts.images import layers
from bootgate.artifacts.images.builder import scratch_folder
from bootgate.artifacts.images.references import LOCAL
from bootgate.core import events
from bootgate.node.runtime import CTR, PIN
from bootgate.workloads.node import Node

# A pin would not do: only `crictl rmi --prune` heeds it. This keeps the layers when the name goes.
_HOLD = "containerd.io/gc.root"
_LABEL = f'kind=$1 label=$2; shift 2; for each; do {CTR} "$kind" label "$each" "$label"; done'


class Image(NamedTuple):
    name: str
    media_type: str
    digest: str
    pinned: bool


@contextmanager
def restoring_images(node: Node) -> Iterator[None]:
    before = _listed(node) or []
    held = {each.digest for each in before}
    _label(node, "content", f"{_HOLD}=bootgate", held)
    try:
        yield
    finally:
        if (now := _listed(node)) not in (None, before):
            _restore(node, to_restore(before, now or [], node.runtime.config().sandbox_image))
        _label(node, "content", f"{_HOLD}=", held)


def parse(listing: str) -> list[Image]:
    rows = (line.split() for line in listing.splitlines()[1:])
    return [Image(row[0], row[1], row[2], f"{PIN}=pinned" in row[-1]) for row in rows]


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


def _listed(node: Node) -> list[Image] | None:
    """None if a job has stopped containerd, which the scenario reports."""
    done = node.shell.run(f"{CTR} images list 2>/dev/null", check=False)
    return parse(done.stdout) if done.ok else None


def _label(node: Node, kind: str, label: str, names: set[str]) -> None:
    node.shell.run(_LABEL, kind, label, *names, timeout=120, check=False)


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
    _label(node, "images", f"{PIN}=pinned", {each.name for each in lost if each.pinned})
    events.record("added", "the pod images that a scheduled job removed, as if pulled again")
