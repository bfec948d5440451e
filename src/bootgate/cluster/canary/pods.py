"""What sets a canary run's pods apart: they pass the scheduler by, and leave nothing on a node."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

from bootgate.cluster.canary.lease import RUN_LABEL
from bootgate.config.canary import Visit
from bootgate.core import paths
from bootgate.core.converge import Condition, NotConverged, Seen, converge, sparingly
from bootgate.core.errors import HostError
from bootgate.kube import manifests
from bootgate.kube.manifests import Object
from bootgate.machines.pod import STATE
from bootgate.workloads.kit import Kit
from bootgate.workloads.node import Node

# The kubelet's own limit on a pod, for when no controller is there to end the run's lease.
_MOST_SECONDS = 3600
# With this much room on a node, the tests of a wave cannot fill it.
_AMPLE_ROOM = 70
_ROOM_SECONDS = 300


def agent_manifest(visit: Visit, name: str, node: str, leftovers: Sequence[str] = ()) -> Object:
    """It removes the files that match `leftovers` when it ends."""
    values = {
        "name": name,
        "namespace": visit.asked.namespace,
        "node": node,
        "image": visit.probe_image,
        "pull": "IfNotPresent" if visit.asked.probe_image else "Never",
        "seconds": _MOST_SECONDS,
        "leftovers": list(leftovers),
    }
    return manifests.load(paths.MANIFESTS / "canary/agent.yaml", values)[0]


@dataclass
class CanaryKit(Kit):
    """Each node has its own copy, once its agent runs."""

    lease: str = ""
    pull_policy: str = "Never"
    node: Node | None = None
    # Where on that node the volume of the agent's pod is, and how many more pods fit there.
    volume: str = ""
    room: int = _AMPLE_ROOM
    placing: threading.Lock = field(default_factory=threading.Lock)

    def state_folder(self, name: str) -> str:
        return f"{STATE}/{name}"

    def complete(self, pod: Object, name: str, namespace: str) -> Object:
        # The kubelet must not make the folder anew when the agent's pod is gone.
        state = {"path": f"{self.volume}/{name}", "type": "Directory"}
        spec = {
            "volumes": [{"name": "probe-state", "hostPath": state}],
            "activeDeadlineSeconds": _MOST_SECONDS,
        }
        own = {"metadata": {"labels": {RUN_LABEL: self.lease}}, "spec": spec}
        whole: Object = manifests.merge(super().complete(pod, name, namespace), own)
        for container in manifests.containers(whole):
            if container["image"] == self.image:
                container["imagePullPolicy"] = self.pull_policy
        return whole

    def make_state_folder(self, name: str) -> None:
        assert self.node
        self.node.shell.run('mkdir -p "$1"', self.state_folder(name))

    def place(self, pod: Object, node: str) -> Object:
        """By name, since the scheduler might preempt another pod to make room."""
        if self.room < _AMPLE_ROOM:
            self._await_room(node)
        placed = {"nodeName": node, "tolerations": [{"operator": "Exists"}]}
        whole: Object = manifests.merge({"spec": placed}, pod)
        return whole

    def _await_room(self, node: str) -> None:
        def look() -> Seen:
            own = self.api().items(
                "Pod",
                self.namespace,
                labels=f"{RUN_LABEL}={self.lease}",
                fields=f"spec.nodeName={node}",
            )
            # The pod that was let in before this one may not be listed yet.
            return Seen(len(own) + 2 <= self.room, f"{len(own)} of {self.room} places are taken")

        try:
            with self.placing:
                has_room = Condition(f"{node} has room for another pod", look)
                converge(sparingly(has_room, 1), timeout=_ROOM_SECONDS)
        except NotConverged as error:
            raise HostError(str(error)) from None
