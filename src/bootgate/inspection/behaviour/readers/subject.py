"""The node that is being read."""

import functools
import re
from dataclasses import dataclass

from bootgate.cluster.model import Cluster
from bootgate.workloads.node import Node


@dataclass(frozen=True)
class Subject:
    cluster: Cluster
    node: Node

    @functools.cached_property
    def is_container(self) -> bool:
        script = "systemd-detect-virt --container --quiet"
        return self.node.shell.run(script, check=False).ok

    def lines(self, script: str, *args: str) -> list[str]:
        return self.node.shell.run(script, *args).stdout.splitlines()

    def general(self, text: str) -> str:
        """Without the names and addresses that differ from one run to the next."""
        for node in sorted(self.cluster.nodes, key=lambda node: -len(node.name)):
            text = text.replace(node.name, "<node>")
            text = re.sub(rf"(?<![\d.]){re.escape(node.address)}(?![\d.])", "<address>", text)
        return re.sub(rf"\b{re.escape(self.cluster.name)}\b", "<cluster>", text)
