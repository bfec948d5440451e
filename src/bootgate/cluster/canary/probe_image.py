"""How the probe's image gets to nodes that bootgate did not boot."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from bootgate.artifacts import registry, tools
from bootgate.artifacts.images import packaged_pods
from bootgate.artifacts.reference import Reference
from bootgate.core import events
from bootgate.core.errors import UsageError
from bootgate.kube.manifests import Object
from bootgate.machines.engine import Engine, running_engines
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

    def __init__(self, nodes: Sequence[Object], stack: ExitStack) -> None:
        self._engines = stack.enter_context(running_engines())
        self._nodes = {node["metadata"]["name"]: self._engine_of(node) for node in nodes}
        self._loaded: list[str] = []
        arch = nodes[0]["status"]["nodeInfo"]["architecture"]
        if arch != tools.host_arch() and not all(self._nodes.values()):
            raise UsageError(
                f"the {arch} nodes need the probe's image. {HOW_TO_SUPPLY}; add --arch {arch}"
            )
        self._image = packaged_pods.probe(arch).image
        self.ref = self._image.ref

    def load(self) -> None:
        for name, ctr in self._each():
            if self.ref not in ctr("images", "list", "--quiet"):
                with events.span("step", f"load the probe's image into {name}"):
                    self._loaded.append(name)
                    ctr("images", "import", "-")

    def unload(self, *, also_leftovers: bool) -> None:
        for name, ctr in self._each():
            if name in self._loaded or also_leftovers:
                # The runtime also names an image by its id.
                ctr("images", "remove", self.ref, self._image.digest)

    def _each(self) -> list[tuple[str, Callable[..., str]]]:
        def ctr_of(name: str, engine: Engine) -> Callable[..., str]:
            def ctr(*words: str) -> str:
                given = self._image.archive if words[-1] == "-" else b""
                return engine.run("exec", "-i", name, *CTR.split(), *words, stdin=given).stdout

            return ctr

        return [(name, ctr_of(name, engine)) for name, engine in self._nodes.items() if engine]

    def _engine_of(self, node: Object) -> Engine | None:
        """A container of the same name may be a node of another cluster."""
        name, own = node["metadata"]["name"], node["status"]["nodeInfo"].get("machineID")
        for engine in self._engines:
            if engine.run("exec", name, "cat", "/etc/machine-id", check=False).stdout.split() == [
                own
            ]:
                return engine
        return None
