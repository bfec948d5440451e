"""A registry's files, with package-built images under the names of the pinned upstream ones."""

import json
import shutil

import local_registry

from bootgate.artifacts import gomod, store, tools
from bootgate.artifacts.images import packaged_node, packaged_pods, releases
from bootgate.artifacts.images.builder import ImageBuilder
from bootgate.artifacts.reference import Reference
from bootgate.config.versions import Version, pins
from bootgate.core import process
from bootgate.machines.engine import open_engine


def stocked():
    """The registry's storage, and each stand-in's digest by the upstream digest."""
    version = Version.parse(pins()["default_kubernetes"])
    recipe = packaged_node.Recipe(gomod.version("containerd"), bare=True)
    with open_engine("private") as engine:
        builder = ImageBuilder(engine)
        node = packaged_node.build(builder, version, recipe)
        archives = {
            ref: packaged_pods.image(name, engine.arch).archive
            for name, ref in pins()["images"].items()
            if "@" in ref
        }

        def push(folder):
            builder.save(node, folder / "node.tar")
            every = {**archives, releases.in_registry()[version]: folder / "node.tar"}
            with local_registry.running(folder) as host:
                digests = dict(_push(host, ref, archive) for ref, archive in every.items())
            (folder / "digests.json").write_text(json.dumps(digests))
            for spare in [folder / "node.tar", *folder.glob("server.*")]:
                spare.unlink()
            for uploads in list(folder.glob("storage/**/_uploads")):
                shutil.rmtree(uploads)

        key = [node.id, {ref: str(path) for ref, path in archives.items()}]
        folder = store.cached("rehearsal", key, push)
    return folder / "storage", json.loads((folder / "digests.json").read_text())


def _push(host, ref, archive):
    image = Reference.parse(ref)
    argv = [tools.crane(), "push", archive, f"{host}/{image.repository}:{image.tag}"]
    return image.digest, process.run(argv, timeout=1800).stdout.strip().partition("@")[2]
