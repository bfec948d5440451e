"""What every provider does: give machines, and take them through bootstrap up to `no-cni`."""

from abc import abstractmethod
from collections.abc import Sequence

from bootgate.artifacts.images import NodeImage
from bootgate.core.errors import HostError
from bootgate.kube.stages import Stage
from bootgate.machines.groups.base import MachineGroup
from bootgate.workloads.node import Node


class Provider(MachineGroup):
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
