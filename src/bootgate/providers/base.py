"""What every provider does: take the machines of a group through bootstrap, up to `no-cni`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from bootgate.artifacts.images import NodeImage
from bootgate.core.errors import HostError
from bootgate.kube.stages import Stage
from bootgate.machines.groups.base import Images, MachineGroup
from bootgate.workloads.node import Node


class Provider(ABC):
    # Those before `networked` at which it can stop.
    stages: Sequence[Stage]
    # What a run with it cannot show, and why. Its machines may have more.
    blind_spots: Mapping[str, str] = {}

    def __init__(self, group: MachineGroup) -> None:
        self.group, self.site = group, group.site

    def check(self, images: Sequence[NodeImage]) -> None:  # noqa: B027
        """UsageError if the profile does not fit these, one for each node. Nothing is started."""

    def aim_at(self, stage: Stage) -> None:  # noqa: B027
        """The first stage that `enter` will be asked for. The machines are not yet started."""

    @abstractmethod
    def enter(
        self, stage: Stage, since: Stage | None, nodes: Sequence[Node], images: Images
    ) -> None:
        """Do what leads from `since` to `stage`. The caller waits for the result to converge."""

    def join(self, node: Node, control_plane: Node, images: Images) -> None:
        """Make a node of a machine that was added to the group."""
        raise HostError(f"{self.site.profile.provider} cannot add a node")
