"""A node as tests see it: a host that also runs static pods and sends traffic."""

from pathlib import Path
from typing import Any

from bootgate.core.failure import Failure, Wanted
from bootgate.core.families import Family
from bootgate.machines.base import Machine
from bootgate.node.base import NodeHost
from bootgate.workloads.kit import Kit
from bootgate.workloads.static import StaticPods
from bootgate.workloads.traffic import Client, result_of


class Node(NodeHost, Client):
    def __init__(self, machine: Machine, probe: Path, kit: Kit) -> None:
        super().__init__(machine, probe)
        self.kit = kit
        # True once its machine is gone for good, and with it all that was to be cleaned up there.
        self.is_removed = False
        self.static_pods = StaticPods(self)

    @property
    def address(self) -> str:
        """That of the cluster's primary family."""
        return self.address_in(self.kit.families[0])

    @property
    def addresses(self) -> list[str]:
        """One of each of the cluster's families, the primary one first."""
        return [self.address_in(family) for family in self.kit.families]

    def address_in(self, family: Family) -> str:
        return self.machine.ipv6_address if family == "ipv6" else self.machine.address

    def ask(self, op: str, timeout: float, **fields: object) -> Any:
        return result_of(self.agent.call(op, timeout, **fields), self)

    def about(self, wanted: Wanted | None = None) -> Failure:
        return Failure(wanted, (self.name,))

    def place(self) -> str:
        return f"node {self.name}"
