"""Where the kubeadm provider's machines come from. A new kind of machine is one new fleet."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from bootgate.errors import UsageError
from bootgate.images import NodeImage
from bootgate.machines import Machine, Role
from bootgate.profile import Profile
from bootgate.providers.base import Site

API_PORT = 6443


class Fleet(ABC):
    """Gives machines and takes them back. Each `Machine` has its own power switch."""

    # Of "reboot", "power-cut", "late-join" and "own-kernel", those that it offers.
    features: frozenset[str] = frozenset()
    blind_spots: Mapping[str, str] = {}

    def __init__(self, site: Site) -> None:
        self.site = site

    def image(self) -> NodeImage:
        return self.site.supply.node_image()

    def fetch(self) -> None:  # noqa: B027
        """Get whatever else `start` will need from the supply."""

    @abstractmethod
    def machines(self) -> list[Machine]:
        """Control planes first. They need not exist yet."""

    @abstractmethod
    def start(self, image: NodeImage) -> None:
        """Return when every machine takes commands, with the user's files and set-up in place."""

    def balancer(self) -> str:
        """HOST:PORT of what `start` has put in front of several control planes."""
        raise UsageError("several control planes need `controlPlaneEndpoint` on these machines")

    @abstractmethod
    def add_late(self, image: NodeImage) -> Machine:
        """One more worker's machine, as `start` would have left it."""

    @abstractmethod
    def remove_late(self) -> None:
        """Take that one back, if it exists."""

    @abstractmethod
    def destroy(self) -> None:
        """Take back whatever exists. It works from another process, and after any interrupt."""


def places(profile: Profile) -> list[tuple[str, Role]]:
    """How each node's name ends, and its role: control-plane, control-plane2, worker."""
    counts: dict[Role, int] = {"control-plane": profile.control_planes, "worker": profile.workers}
    return [
        (f"{role}{number if number > 1 else ''}", role)
        for role, count in counts.items()
        for number in range(1, count + 1)
    ]
