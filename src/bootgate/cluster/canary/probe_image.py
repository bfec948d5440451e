"""How the probe's image gets to nodes that bootgate did not boot."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from bootgate.artifacts import registry
from bootgate.artifacts.images import archives, layers, packaged_pods
from bootgate.artifacts.images.builder import scratch_folder
from bootgate.artifacts.reference import Reference
from bootgate.core import events
from bootgate.core.errors import HostError, UsageError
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

    def __init__(self, nodes: Sequence[Object], here: Mapping[str, Engine], namespace: str) -> None:
        self._here = here
        arch = nodes[0]["status"]["nodeInfo"]["architecture"]
        if away := [n["metadata"]["name"] for n in nodes if n["metadata"]["name"] not in here]:
            raise UsageError(
                f"{away[0]} is no container on this host, so it needs --probe-image. "
                f"{HOW_TO_SUPPLY}" + f". Add --arch {arch} to either" * (arch != ARCHITECTURES[0])
            )
        self._arch, self._probe = arch, packaged_pods.probe(arch)
        # The runs of one namespace share this name, and the last of them removes it.
        self._suffix = f"-for-{namespace}"
        self.ref = self._probe.image.ref + self._suffix

    def load(self) -> None:
        with scratch_folder() as folder:
            layer = layers.write(folder / "layer.tar", {"probe": self._probe.binary})
            archives.assemble(folder / "image.tar", [self.ref], [layer], self._arch, ["/probe"])
            for name in self._here:
                try:
                    with events.span("step", f"load the probe's image into {name}"):
                        self._images(name, "import", "-", stdin=folder / "image.tar")
                except HostError as error:
                    # If its runtime is broken, the run is to say so.
                    events.record("warning", f"{name} did not take the probe's image: {error}")

    def unload(self) -> None:
        for name in self._here:
            held = self._images(name, "list", "--quiet").split()
            own = [each for each in held if each.endswith(self._suffix)]
            if not any(each.startswith(self._probe.image.ref) for each in {*held} - {*own}):
                # The runtime also names an image by its id.
                own += {self._probe.image.digest} & {*held}
            if own:
                self._images(name, "remove", *own)

    def _images(self, node: str, *words: str, stdin: bytes | Path = b"") -> str:
        command = ("exec", "-i", node, *CTR.split(), "images", *words)
        return self._here[node].run(*command, stdin=stdin).stdout
