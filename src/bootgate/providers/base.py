"""What every provider does: give machines, and take them through bootstrap up to `no-cni`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bootgate.engine import Engine
from bootgate.errors import HostError, UsageError
from bootgate.images import NodeImage, Supply
from bootgate.machines import Machine
from bootgate.node.host import Node
from bootgate.profile import Profile
from bootgate.stages import Stage


@dataclass(frozen=True)
class Site:
    """All that one cluster is made from."""

    name: str
    profile: Profile
    # Private to the cluster, and removed with it.
    folder: Path
    supply: Supply
    # None when the machines are not containers.
    engine: Engine | None

    def require_engine(self) -> Engine:
        if not self.engine:
            raise HostError("container nodes need an engine")
        return self.engine


class Fleet(ABC):
    """Gives machines and takes them back. Each `Machine` has its own power switch."""

    # Of "reboot", "power-cut", "late-join" and "own-kernel", those that it offers.
    features: frozenset[str] = frozenset()
    # What a run on it cannot show, and why.
    blind_spots: Mapping[str, str] = {}

    def __init__(self, site: Site) -> None:
        self.site = site

    def image(self) -> NodeImage:
        """Get the image under test. Nothing is started."""
        return self.site.supply.node_image()

    def fetch(self) -> None:  # noqa: B027
        """Get whatever else `start` will need from the supply."""

    @abstractmethod
    def machines(self) -> list[Machine]:
        """Control planes first. They need not exist yet."""

    @abstractmethod
    def start(self, image: NodeImage) -> None:
        """Return when every machine takes commands, with the user's files and set-up in place."""

    @abstractmethod
    def destroy(self) -> None:
        """Take back whatever exists. It works from another process, and after any interrupt."""

    def balancer(self) -> str:
        """HOST:PORT of what `start` has put in front of several control planes."""
        raise UsageError("several control planes need `controlPlaneEndpoint` on these machines")

    def add_machine(self, image: NodeImage) -> Machine:
        """For "late-join": one more worker's machine, as `start` would have left it."""
        raise HostError(f"{self.site.profile.provider} cannot add a node")

    def remove_machine(self) -> None:  # noqa: B027
        """Take back what `add_machine` gave, if it gave anything."""


class Provider(Fleet):
    """A fleet that also puts Kubernetes on its machines."""

    # Those before `networked` at which it can stop.
    stages: Sequence[Stage]

    @abstractmethod
    def enter(
        self, stage: Stage, since: Stage | None, nodes: Sequence[Node], image: NodeImage
    ) -> None:
        """Do what leads from `since` to `stage`. The caller waits for the result to converge."""

    def join(self, node: Node, control_plane: Node, image: NodeImage) -> None:
        """Make a node of the machine that `add_machine` gave."""
        raise HostError(f"{self.site.profile.provider} cannot add a node")
