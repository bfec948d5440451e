"""A testinfra host, with its runtime and units."""

import re
from pathlib import Path

from testinfra.host import Host

from bootgate.machines.base import Machine
from bootgate.node.agent import Agent
from bootgate.node.runtime import Runtime, RuntimePod
from bootgate.node.shell import Backend, Shell
from bootgate.node.units import Unit


class NodeHost(Host):  # type: ignore[misc]
    def __init__(self, machine: Machine, probe: Path) -> None:
        self.machine = machine
        self.name, self.role = machine.name, machine.role
        self.agent = Agent(machine, probe)
        self.shell = Shell(machine, self.agent)
        self.runtime = Runtime(self.name, self.shell, self.agent)
        self.kubelet, self.containerd = self.unit("kubelet"), self.unit("containerd")
        super().__init__(Backend(self.name, self.shell))

    def __repr__(self) -> str:
        return self.name

    def now(self) -> float:
        """The time by the node's own clock, which is what pods' journals go by."""
        return float(self.shell.run("date +%s.%N").stdout)

    def exists(self, command: str) -> bool:
        """Whether the image has the program. One that bootgate brought does not count."""
        return self.shell.run('PATH=$IMAGE_PATH command -v "$1"', command, check=False).ok

    def used_ports(self) -> set[int]:
        """By listeners and by connections, which an image may let use any port."""
        sockets = self.shell.run("ss -Hantu | awk '{ print $5 }'").stdout
        return {*map(int, re.findall(r"(?m):(\d+)$", sockets))}

    def unit(self, name: str) -> Unit:
        return Unit(name, self.name, self.shell)

    def component(self, name: str) -> RuntimePod:
        """One of kubeadm's static pods, such as "kube-apiserver" or "etcd"."""
        return RuntimePod(self.runtime, f"{name}-{self.name}", "kube-system")
