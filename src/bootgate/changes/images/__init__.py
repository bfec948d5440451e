"""The two kinds of image, as files to read and to edit."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from bootgate.artifacts.images import Request, shipped
from bootgate.artifacts.images.builder import ImageBuilder
from bootgate.artifacts.images.origins import Origins
from bootgate.artifacts.registry import RegistryConfig
from bootgate.changes.images.container import ContainerImage
from bootgate.changes.images.disk import DiskImage
from bootgate.changes.tree import Image
from bootgate.config.profile import Profile
from bootgate.config.profile.options import ClusterOptions
from bootgate.core.errors import UsageError
from bootgate.machines.engine import open_engine


def check(given: Mapping[str, str], options: ClusterOptions) -> list[Profile]:
    """`given` has each image by the option that named it."""
    profiles = []
    for option, name in given.items():
        try:
            profiles.append(dataclasses.replace(options, image=name).resolve())
        except UsageError as error:
            raise UsageError(str(error).replace("--image:", f"{option}:")) from None
    if len({profile.vm is None for profile in profiles}) > 1:
        raise UsageError(f"of {' and '.join(given)}, one is a disk and one a container image")
    return profiles


@contextmanager
def opened(
    given: Mapping[str, str], options: ClusterOptions, here_only: Collection[str] = ()
) -> Iterator[list[Image]]:
    profiles = check(given, options)
    images: list[Image] = []
    with ExitStack() as stack:
        engine = None if profiles[0].vm else stack.enter_context(open_engine(options.engine))
        for name, profile in zip(given.values(), profiles, strict=True):
            place = str(profile.image)
            if engine:
                request = Request(
                    node_setup=options.node_setup,
                    node_files=options.file_pairs(),
                    assets=options.assets,
                    access=RegistryConfig(profile.registry_mirror, profile.registry_ca),
                )
                builder = ImageBuilder(engine)
                origins = Origins(request, builder, engine.arch)
                if name in here_only and not origins.is_here(place):
                    raise UsageError(f"{name} is not on this host")
                image, digest = origins.node(place, builder)
                images.append(ContainerImage(name, digest, builder, image, request))
            else:
                images.append(DiskImage(name, shipped.at(place)))
        yield images
