"""Images that someone else made: in an archive, in the engine, or in a registry."""

import os
from dataclasses import dataclass
from pathlib import Path

from bootgate.artifacts import registry, store
from bootgate.artifacts.images import archives, offline, shipped
from bootgate.artifacts.images.builder import Image, ImageBuilder
from bootgate.artifacts.images.model import Request
from bootgate.artifacts.images.references import matches
from bootgate.artifacts.reference import Reference
from bootgate.config.profile import disks
from bootgate.config.versions import pins
from bootgate.core import scope
from bootgate.core.errors import HostError, UsageError


def forced_source() -> str | None:
    forced = os.environ.get("BOOTGATE_IMAGE_SOURCE") or None
    if forced not in (None, "packages", "registry"):
        raise UsageError(f"BOOTGATE_IMAGE_SOURCE is packages or registry, not {forced!r}")
    return forced


def is_archive(text: str) -> bool:
    """Whether `text` names a file. If not, it is a well-formed reference."""
    if os.path.isfile(text):  # noqa: PTH113 (a reference may be too long for a path)
        return True
    if text.startswith(("/", ".", "~")) or text.endswith(archives.ENDINGS):
        raise UsageError(f"there is no image archive at {text}")
    Reference.parse(text)
    return False


def renamed(member: archives.Member, ref: str) -> Path:
    """An archive of `member` alone, under the name `ref`."""
    seen = member.archive.stat()
    folder = store.cached(
        "pod-images",
        [member.id, ref, seen.st_size, seen.st_mtime_ns],
        lambda into: archives.rewrite(member, into / "image.tar", ref),
    )
    return folder / "image.tar"


@dataclass(frozen=True)
class Origins:
    request: Request
    builder: ImageBuilder | None
    arch: str

    def registry_serves(self, ref: str) -> bool:
        """Whether to pull `ref` rather than build its like from packages."""
        if forced := forced_source():
            return forced == "registry"
        if self.request.access.mirror or registry.answers(ref, self.request.access):
            return True
        # In CI, one registry's outage must fail the run and not quietly change what it tests.
        in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
        others = pins()["images"].values() if in_ci else ()
        return any(scope.each(lambda other: registry.answers(other, self.request.access), others))

    def pull(self, ref: str) -> tuple[archives.Member, str]:
        """The image, and its digest in the registry."""
        if self.request.assets and offline.is_complete(self.request.assets):
            raise UsageError(
                f"{ref} is neither here nor in {self.request.assets}, and --assets pulls nothing"
            )
        pulled = registry.pull(ref, self.arch, self.request.access)
        return self.in_archive(pulled.archive, ref), pulled.digest

    def in_archive(self, archive: Path, shown: str, name: str = "") -> archives.Member:
        """The one image for the nodes' architecture. `name` chooses among several."""
        every = archives.members(archive)
        usable = [member for member in every if member.arch == self.arch]
        if not usable:
            self._refuse(shown, ", ".join(sorted({member.arch for member in every})))
        named = _called(usable, name) or _called(usable, name.rpartition("/")[2])
        if len(named or usable) > 1:
            listed = ", ".join(member.names[0] if member.names else member.id for member in usable)
            raise UsageError(f"{shown} holds several images ({listed}); save just the one")
        return (named or usable)[0]

    def is_here(self, text: str) -> bool:
        """Whether `node` would find it without a pull."""
        return is_archive(text) or self._local(text) is not None

    def node(self, text: str, builder: ImageBuilder) -> tuple[Image, str]:
        """What --image names, in the engine, and its digest."""
        if disks.is_disk(text):
            # Late, since it builds on the modules that import this one.
            from bootgate.artifacts.images.shipped import container

            return container.imported(disk := shipped.at(text), builder), disk.digest
        if is_archive(text):
            member = self.in_archive(Path(text), text)
            return builder.load(member), member.id
        if image := self._local(text):
            return image, Reference.parse(text).digest or image.id
        member, digest = self._pull_named(text)
        return builder.load(member), digest

    def pod(self, text: str, name: str) -> archives.Member:
        """What --replace-image names."""
        if is_archive(text):
            return self.in_archive(Path(text), text, name)
        return self.in_engine(text) or self._pull_named(text)[0]

    def in_engine(self, ref: str) -> archives.Member | None:
        if not ((builder := self.builder) and (image := self._local(ref))):
            return None
        saved = store.cached("pod-images", image.id, lambda to: builder.save(image, to / "saved"))
        return self.in_archive(saved / "saved", ref)

    def _local(self, ref: str) -> Image | None:
        image = self.builder.find(ref) if self.builder else None
        if image and image.arch != self.arch:
            self._refuse(ref, image.arch)
        return image

    def _pull_named(self, ref: str) -> tuple[archives.Member, str]:
        if ref.startswith("localhost/"):
            raise HostError(f"the engine has no image {ref}, and that name is in no registry")
        try:
            return self.pull(ref)
        except HostError as error:
            raise HostError(f"the engine has no image {ref}, and {error}") from error

    def _refuse(self, shown: str, arch: str) -> None:
        raise UsageError(f"{shown} is built for {arch}, but the nodes are {self.arch}")


def _called(members: list[archives.Member], name: str) -> list[archives.Member]:
    return [each for each in members if any(matches(name, own) for own, _ in each.references())]
