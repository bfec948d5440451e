"""The machines of one cluster, and all that they are made from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bootgate.artifacts.images import ImageResolver, NodeImage, Wanted
from bootgate.artifacts.images.references import last_part
from bootgate.config.profile import Profile
from bootgate.config.profile.model import Role
from bootgate.core.errors import HostError, UsageError
from bootgate.machines.base import Machine
from bootgate.machines.engine import Engine

# What each machine boots, by its name.
Images = Mapping[str, NodeImage]


@dataclass(frozen=True)
class Site:
    """All that one cluster is made from."""

    name: str
    profile: Profile
    # Private to the cluster, and removed with it.
    folder: Path
    resolver: ImageResolver
    # None when the machines are not containers.
    engine: Engine | None

    def require_engine(self) -> Engine:
        if not self.engine:
            raise HostError("container nodes need an engine")
        return self.engine


class MachineGroup(ABC):
    """Gives machines and takes them back. Each `Machine` has its own power switch."""

    # Of "reboot", "power-cut", "late-join" and "own-kernel", those that it offers.
    features: frozenset[str] = frozenset()
    # What a run on it cannot show, and why.
    blind_spots: Mapping[str, str] = {}

    def __init__(self, site: Site) -> None:
        self.site = site

    def image(self, own: Wanted | None = None) -> NodeImage:
        """Get the image under test, or one that a node has for its `own`. Nothing is started."""
        return self._supplied(self.site.resolver.node_image(own))

    def _supplied(self, image: NodeImage) -> NodeImage:
        if self.site.profile.image_repository:
            return image
        parts = {last_part(ref) for ref in image.lacking} - {"pause"}
        lacking = {f"image.{part}": "not preloaded" for part in sorted(parts)}
        return self.site.resolver.with_control_plane(
            replace(image, bypassed=image.bypassed | lacking)
        )

    def fetch(self) -> None:  # noqa: B027
        """Get whatever else `start` will need from elsewhere."""

    @abstractmethod
    def machines(self) -> Sequence[Machine]:
        """Control planes first. They need not exist yet."""

    @abstractmethod
    def start(self, images: Images) -> None:
        """Return when every machine takes commands, with the user's files and set-up in place."""

    @abstractmethod
    def destroy(self) -> None:
        """Take back whatever exists. It works from another process, and after any interrupt."""

    def balancer(self) -> str:
        """HOST:PORT of what `start` has put in front of the control planes."""
        raise UsageError("several control planes need `controlPlaneEndpoint` on these machines")

    def add(self, name: str, role: Role, image: NodeImage) -> Machine:
        """For "late-join": one more machine, as `start` would have left it.

        `name` is how its name ends. One of that name that a killed run left is replaced.
        """
        raise HostError(f"{self.site.profile.provider} cannot add a node")

    def remove(self, machine: Machine) -> None:
        """Take back one machine, with no shutdown. One that is gone already is no error."""
        raise HostError(f"{self.site.profile.provider} cannot remove a node")
