"""How the probe's image gets to nodes that bootgate did not boot."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from bootgate.artifacts import registry
from bootgate.artifacts.images import packaged_pods
from bootgate.artifacts.reference import Reference
from bootgate.core import events
from bootgate.core.errors import UsageError
from bootgate.kube.manifests import Object
from bootgate.machines.engine import Engine
from bootgate.node.runtime import CTR

ARCHITECTURES = ("amd64", "arm64")
HOW_TO_SUPPLY = (
    "Push it with `bootgate probe --push REGISTRY/REPOSITORY`, and give the --probe-image that "
    "this prints. With no registry, `bootgate probe --save FILE` writes an archive to import"
)


def source_digest() -> str:
    """What a probe that was built from this bootgate says of itself."""
    files = sorted(packaged_pods.PROBE_SOURCE.glob("*.go"))
    used = (file.read_bytes() for file in files if not file.name.endswith("_test.go"))
    return hashlib.sha256(b"".join(used)).hexdigest()[:16]


def push(repository: str, arch: str) -> str:
    """Gives the reference to use. A tag is chosen unless `repository` has one."""
    wanted = Reference.parse(repository)
    if wanted.digest or not repository.startswith(f"{wanted.registry}/"):
        raise UsageError(f"--push: {repository} is not REGISTRY/REPOSITORY[:TAG]")
    ref = repository if wanted.tag else f"{repository}:{source_digest()}-{arch}"
    with events.span("step", f"push {ref}"):
        registry.push(packaged_pods.probe(arch).image.archive, ref)
    return ref


class LocalImage:
    """For nodes with no registry. Those that are containers on this host are given the image."""

    def __init__(self, nodes: Sequence[Object], here: Mapping[str, Engine]) -> None:
        self._here, self._loaded = here, set[str]()
        arch = nodes[0]["status"]["nodeInfo"]["architecture"]
        if away := [n["metadata"]["name"] for n in nodes if n["metadata"]["name"] not in here]:
            raise UsageError(
                f"{away[0]} is no container on this host, so it needs --probe-image. "
                f"{HOW_TO_SUPPLY}" + f". Add --arch {arch} to either" * (arch != ARCHITECTURES[0])
            )
        self._image = packaged_pods.probe(arch).image
        self.ref = self._image.ref

    def load(self) -> None:
        for name in self._here:
            if self.ref not in self._images(name, "list", "--quiet"):
                with events.span("step", f"load the probe's image into {name}"):
                    self._loaded.add(name)
                    self._images(name, "import", "-", stdin=self._image.archive)

    def unload(self, *, also_leftovers: bool) -> None:
        for name in self._here if also_leftovers else self._loaded:
            # The runtime also names an image by its id.
            self._images(name, "remove", self.ref, self._image.digest)

    def _images(self, node: str, *words: str, stdin: bytes | Path = b"") -> str:
        command = ("exec", "-i", node, *CTR.split(), "images", *words)
        return self._here[node].run(*command, stdin=stdin).stdout
