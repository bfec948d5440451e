"""Hand out the images of one run, each from the one source that the request allows."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar, cast

from bootgate.artifacts import download
from bootgate.artifacts.images import (
    archives,
    derived,
    kubeadm_images,
    offline,
    origins,
    packaged_node,
    packaged_pods,
    releases,
    toolbox,
    userland,
)
from bootgate.artifacts.images.builder import Image, ImageBuilder
from bootgate.artifacts.images.loose import LooseFiles
from bootgate.artifacts.images.model import (
    Choice,
    NodeImage,
    PodImage,
    Probe,
    Request,
    Source,
    Wanted,
)
from bootgate.artifacts.images.packaged_node import Recipe
from bootgate.artifacts.images.references import LOCAL, last_part, matches
from bootgate.artifacts.reference import Reference
from bootgate.config.versions import Version, pins
from bootgate.core import events
from bootgate.core.errors import ClusterError, HostError, UsageError
from bootgate.machines.engine import Engine
from bootgate.machines.qemu import programs as qemu

T = TypeVar("T")
_NO_REGISTRY = "no registry answers, or BOOTGATE_IMAGE_SOURCE rules them out"


class ImageResolver:
    """Its methods may be called from several threads, and each result is made once."""

    def __init__(self, request: Request, engine: Engine | None, arch: str) -> None:
        self.request = request
        self._arch = arch
        self._builder = ImageBuilder(engine) if engine else None
        self._origins = origins.Origins(request, self._builder, arch)
        assets = request.assets
        self._folder = (
            offline.Folder(assets, arch) if assets and offline.is_complete(assets) else None
        )
        self._loose = LooseFiles(assets) if assets else None
        self._handed_out = offline.Contents()
        self._used: set[str] = set()
        self._results: dict[object, object] = {}
        self._locks: dict[object, threading.Lock] = {}
        for _, replacement in request.replacements:
            origins.is_archive(replacement)

    def node_image(self, own: Wanted | None = None) -> NodeImage:
        """The image under test, or the one that a node has for its `own`."""
        return self._once(("node", own), lambda: self._node_image(own))

    def packaged_control_plane(self, node: NodeImage) -> dict[str, PodImage]:
        """What an image built from packages holds for kubeadm. No registry has these."""
        if node.kubeadm.get("imageRepository") != LOCAL:
            return {}

        def make() -> dict[str, PodImage]:
            if self._folder:
                return self._folder.control_plane(node.kubernetes)
            return {image.ref: image for image in packaged_pods.control_plane(node.kubernetes)}

        images = self._once(("control plane", node.kubernetes), make)
        self._handed_out.pods.update(images)
        return images

    def pod_image(self, ref: str, choice: Choice = "bootgate") -> PodImage:
        image = self._once(("pod", ref), lambda: self._pod_image(ref, choice))
        self._handed_out.pods[ref] = image
        return image

    def pause(self, wanted: str) -> PodImage:
        """For a node that holds no pause image at all: the very one, or else one from packages."""
        if self.has_source_for(wanted):
            return self.pod_image(wanted)
        packaged_pods.require_buildable(self._arch)
        return self._once("pause", packaged_pods.pause)

    def own_images(self, text: str) -> dict[str, PodImage]:
        """What a reference or an archive holds, by the names that pods will give."""
        if not origins.is_archive(text):
            return {text: self.pod_image(text, "manifest")}
        usable = [each for each in archives.members(Path(text)) if each.arch == self._arch]
        # An OCI archive also gives the tag alone as a name.
        named = {name: each for each in usable for name in each.names if {*name} & {*":/"}}
        if not named:
            raise UsageError(
                f"{text} holds no named image for {self._arch}; save it by its name, not its id"
            )
        return {name: _own_build(name, member, text) for name, member in named.items()}

    def has_source_for(self, ref: str) -> bool:
        """Whether `pod_image` has anywhere to look for an image that no package holds."""
        if self._replacement(ref) or (self._loose and self._loose.image(ref, self._arch)):
            return True
        if self._folder:
            return self._folder.has_pod(ref)
        return bool(
            self.request.access.mirror
            or self._served(ref)
            or (self._builder and self._builder.find(ref))
        )

    def require_source_for(self, ref: str) -> None:
        if not (packaged_pods.name_of(ref) or self.has_source_for(ref)):
            raise _no_source(ref)

    def needs_debian(self) -> bool:
        """Whether images will be built from Debian's packages that are still to be fetched."""
        return not (
            self._folder or userland.is_cached() or self._served(pins()["images"]["flannel"])
        )

    def probe(self) -> Probe:
        def make() -> Probe:
            return self._folder.probe() if self._folder else packaged_pods.probe(self._arch)

        probe = self._handed_out.probe = self._once("probe", make)
        return probe

    def cni_plugins(self) -> Path:
        folder = self._folder
        plugins = folder.cni_plugins() if folder else packaged_node.cni_plugins(self._arch)
        self._handed_out.cni_plugins = plugins
        return plugins

    def holds_file(self, sha256: str) -> bool:
        """Whether --assets has it."""
        in_folder = self._folder and self._folder.has_file(sha256)
        return bool(in_folder or (self._loose and self._loose.with_checksum(sha256)))

    def file(self, url: str, sha256: str) -> Path:
        if self._loose and (found := self._loose.file(url, sha256)):
            path = found
        elif self._folder:
            path = self._folder.file(url, sha256)
        else:
            path = download.download(url, sha256, ca=self.request.access.ca)
        self._handed_out.files[url] = path
        return path

    def control_plane_refs(self, node: NodeImage, repository: str) -> list[str]:
        """What kubeadm will ask of `repository`. Hosts of the user's pull these themselves."""
        if repository == kubeadm_images.repository_of(node):
            return []
        if not (builder := self._builder):
            return kubeadm_images.named(node.control_plane, node, repository)
        key = (repository, node.boot_ref)
        return self._once(key, lambda: kubeadm_images.listed(builder, node, repository))

    def with_control_plane(self, node: NodeImage) -> NodeImage:
        """A disk that holds none, with no registry to ask, gets the one built from packages."""
        servers = [ref for ref in node.lacking if last_part(ref) == "kube-apiserver"]
        if all(map(self.has_source_for, servers)) or node.kubernetes not in releases.in_packages():
            return node
        _note(f"{node.ref} holds no control plane, so one is built from packages: {_NO_REGISTRY}")
        packaged_pods.require_buildable(self._arch)
        settings = node.kubeadm | kubeadm_images.packaged_settings(node.kubernetes)
        node = replace(node, kubeadm=settings)
        return replace(node, lacking=kubeadm_images.named(node.control_plane, node, LOCAL))

    def lacking_images(self, node: NodeImage) -> dict[str, PodImage]:
        """Those that can be had. Pause is left to the provider, which knows the runtime's own."""
        refs = [ref for ref in node.lacking if last_part(ref) != "pause"]
        packaged = self.packaged_control_plane(node) if refs else {}
        return {
            ref: packaged.get(ref) or self.pod_image(ref)
            for ref in refs
            if ref in packaged or self.has_source_for(ref)
        }

    def is_replaced(self, ref: str) -> bool:
        return self._replacement(ref) is not None

    def unused_replacements(self) -> list[str]:
        return [name for name, _ in self.request.replacements if name not in self._used]

    def unused_archives(self) -> list[Path]:
        return self._loose.unused_archives() if self._loose else []

    def note_tool(self, folder: Path) -> None:
        """A folder of the cache that an offline run will need too."""
        self._handed_out.tools.add(folder)

    def note_toolbox(self) -> None:
        """For an offline run, whose set-up script may remove a program."""
        try:
            self.note_tool(toolbox.folder(self._arch, crictl=False))
        except HostError as error:
            events.record("warning", f"programs that an image may lack are left out: {error}")

    def export(self, folder: Path) -> None:
        """Write all that was handed out, and the host's tools, for use with --assets."""
        offline.export(folder, self._handed_out, self._arch, self._builder)

    def _once(self, key: object, make: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                self._results[key] = make()
        return cast(T, self._results[key])

    def _node_image(self, own: Wanted | None) -> NodeImage:
        if not self._builder:
            raise UsageError(
                "a node image needs a container engine; SSH hosts bring their own system"
            )
        changes = derived.Changes(self.request, self._arch)
        asked = own or Wanted(self.request.image, self.request.kubernetes)
        image, ref, digest, source = self._find(self._builder, asked, str(own or ""))
        self._handed_out.nodes[str(own or "")] = offline.Node(image, ref, digest)
        # A fresh package build is known to be fit to boot. Anything else is looked at first.
        as_it_is = source == "packages" and not changes.files
        boot = image if as_it_is else changes.apply(self._builder, image)
        node = _describe(boot, ref, digest, source)
        wanted = asked.kubernetes
        if wanted and not releases.fits(wanted, node.kubernetes):
            raise UsageError(
                f"{ref} holds Kubernetes {node.kubernetes}, but {wanted} was asked for"
            )
        node = replace(node, added=changes.described + derived.supplied(boot))
        disk = derived.of_a_disk(boot)
        return self._with_facts_of(disk, node, self._builder) if disk else node

    def _with_facts_of(
        self, disk: derived.OfADisk, node: NodeImage, builder: ImageBuilder
    ) -> NodeImage:
        self.note_tool(qemu.root())
        for point, options in disk.restrictions.items():
            why = "a container has the disk's files, and not its mounts; use virtual machines"
            events.record("not-covered", f"the effect of {options} on {point}", detail=why)
        refs = []
        # A kubeadm that does not run is for the boot to report.
        with suppress(ClusterError):
            refs = kubeadm_images.listed(builder, node, kubeadm_images.repository_of(node))
        return replace(
            node,
            added=[*disk.added, *node.added],
            control_plane=refs,
            lacking=[ref for ref in refs if ref not in disk.image_names],
            bypassed={f"mount.{point}": each for point, each in disk.restrictions.items()},
        )

    def _find(
        self, builder: ImageBuilder, asked: Wanted, key: str
    ) -> tuple[Image, str, str, Source]:
        named = asked.image
        # An image that is here may have been rebuilt since the folder was made.
        if self._folder and (
            not named or (self._folder.has_node(named, key) and not self._origins.is_here(named))
        ):
            node = self._folder.node(builder, key)
            _note(f"node image {node.ref}, from {self.request.assets}")
            return node.image, node.ref, node.digest, "assets"
        if named:
            image, digest = self._origins.node(named, builder)
            _note(f"node image {named}")
            return image, named, digest, "named"
        wanted = asked.kubernetes or str(pins()["default_kubernetes"])
        upstream = releases.in_registry()
        # A version that no source has is refused before any registry is asked.
        if origins.forced_source() == "registry":
            version = releases.choose(wanted, upstream, "from the registry")
        else:
            version = releases.choose(
                wanted, [*upstream, *releases.in_packages()], "from any source"
            )
        why = _NO_REGISTRY
        if self._origins.registry_serves(next(iter(upstream.values()))):
            if version in upstream:
                member, digest = self._origins.pull(upstream[version])
                _note(f"node image {upstream[version]}, from its registry")
                return builder.load(member), upstream[version], digest, "registry"
            why = f"no upstream image of {version} is pinned"
        version = releases.choose(wanted, releases.in_packages(), "without a registry")
        if not userland.is_cached() or releases.is_compiled(version):
            _note(f"{why}, so the node image is built from packages; the first build takes minutes")
        image = packaged_node.build(builder, version, Recipe())
        _note(f"node image {image.ref}, built from packages: {why}")
        return image, image.ref, image.id, "packages"

    def _pod_image(self, ref: str, choice: Choice) -> PodImage:
        if replacement := self._replacement(ref):
            name, text = replacement
            self._used.add(name)
            return _own_build(ref, self._origins.pod(text, name), text)
        in_folder = self._folder and self._folder.has_pod(ref)
        if not in_folder and self._loose and (member := self._loose.image(ref, self._arch)):
            return _own_build(ref, member, str(member.archive))
        if self._folder:
            return self._folder.pod(ref)
        served = choice == "repository" or self._served(ref)
        if (choice != "bootgate" or not served) and (member := self._origins.in_engine(ref)):
            return _own_build(ref, member, "the engine's image of that name")
        if not served:
            if build := packaged_pods.name_of(ref):
                image = packaged_pods.image(build, self._arch)
                _note(f"{image.ref} is built from packages: {_NO_REGISTRY}")
                return image
            if not self.request.access.mirror:
                raise _no_source(ref)
        member, digest = self._origins.pull(ref)
        name = Reference.parse(ref).name
        _note(f"{name} is from its registry ({digest})")
        return PodImage(name, member.id, origins.renamed(member, name), "registry")

    def _served(self, ref: str) -> bool:
        return not ref.startswith("localhost/") and self._origins.registry_serves(ref)

    def _replacement(self, ref: str) -> tuple[str, str] | None:
        candidates = [pair for pair in self.request.replacements if matches(pair[0], ref)]
        return max(candidates, key=lambda pair: len(pair[0]), default=None)


def _no_source(ref: str) -> HostError:
    return HostError(
        f"{ref} cannot be had: {_NO_REGISTRY}, and no package holds it. Supply it with "
        f"`--replace-image {Reference.parse(ref).repository}=REF|ARCHIVE`, as an archive in "
        "`--assets DIR`, or from a registry mirror named in the profile."
    )


def _own_build(ref: str, member: archives.Member, origin: str) -> PodImage:
    """Under a name of its own, so that nothing but this very image can run in its place."""
    _note(f"{Reference.parse(ref).name} is taken from {origin} ({member.id})")
    own = f"{LOCAL}/replaced/{last_part(ref)}:{member.id.removeprefix('sha256:')[:16]}"
    return PodImage(own, member.id, origins.renamed(member, own), "named")


def build_node_image(
    engine: Engine,
    kubernetes: str,
    setup: Path | None,
    tag: str,
    recipe: Recipe | None = None,
    files: tuple[tuple[Path, str], ...] = (),
) -> NodeImage:
    """Build a node image from packages, put `files` and run `setup` in it, and name it `tag`."""
    if Reference.parse(tag).digest:
        raise UsageError(f"{tag!r} holds a digest, which cannot be given to an image")
    builder = ImageBuilder(engine)
    changes = derived.Changes(Request(node_setup=setup, node_files=files), engine.arch)
    version = releases.choose(kubernetes, releases.in_packages(), "from packages")
    plain = packaged_node.build(builder, version, recipe or Recipe())
    image = changes.apply(builder, plain, to_boot=False)
    builder.run("tag", image.ref, tag)
    return _describe(image, tag, image.id, "packages")


def remove_leftovers(engine: Engine) -> None:
    """Remove what killed image builds left in the engine. Live builds are spared."""
    ImageBuilder(engine).remove_leftovers()


def _describe(boot: Image, ref: str, digest: str, source: Source) -> NodeImage:
    version = boot.labels.get(derived.VERSION_LABEL)
    if not version:
        raise UsageError(f"{ref} is not a node image: it has no /kind/version, kubeadm or kubelet")
    return NodeImage(
        ref=ref,
        digest=digest,
        source=source,
        kubernetes=Version.parse(version),
        boot_ref=boot.ref,
        kubeadm=json.loads(boot.labels.get(derived.KUBEADM_LABEL, "{}")),
        removed_plugins=boot.labels.get(derived.REMOVED_LABEL, "").split(),
    )


def _note(text: str) -> None:
    events.record("note", text)
