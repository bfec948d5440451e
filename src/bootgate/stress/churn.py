"""Start and delete pods in rounds, and count what the node keeps of them."""

from collections.abc import Callable, Mapping
from pathlib import Path

from bootgate.cluster.model import Cluster
from bootgate.core import events, paths, scope
from bootgate.core.converge import Condition, Overdue, Seen, converge, sparingly
from bootgate.core.errors import ClusterError
from bootgate.core.failure import Failure
from bootgate.kube.manifests import Object
from bootgate.report.costs import Costs, Rounds, Series
from bootgate.stress import census, measured, processes, slopes
from bootgate.stress.census import Census
from bootgate.workloads.abilities import Lacks
from bootgate.workloads.node import Node
from bootgate.workloads.scheduled import ApiPod

# The kubelet collects dead sandboxes once a minute, and may need a second go.
COLLECTED_SECONDS = 140
_ROUNDS, _ROUNDS_OF_KILLS = 4, 2
# While memory or threads still rise, there are that many times the rounds: a warm-up ends.
_MOST_BATCHES = 3
_LOOK_SECONDS, _AFTER_COLLECTION_SECONDS = 4, 12
_SERVER = paths.MANIFESTS / "stress/server.yaml"
_JOB = paths.MANIFESTS / "stress/job.yaml"
_ON_HOST = paths.MANIFESTS / "echo-host.yaml"
# Any shim that is killed during a hook leaves that hook's temporary file.
_ONE_LIFE: Object = {
    "spec": {"restartPolicy": "Never", "containers": [{"name": "echo", "lifecycle": None}]}
}


class Phase:
    """Rounds in which the same became of every pod."""

    def __init__(self, title: str, node: Node, count: Callable[[], Census]) -> None:
        self._title, self._node, self._count = title, node, count
        self.counts = [count()]
        self.pods: list[ApiPod] = []

    def add_round(self, pods: list[ApiPod]) -> None:
        self.pods += pods
        self.counts.append(self._count())

    def still_rises(self) -> bool:
        return any(each.leaks for each in self._amounts(self.counts[-1]))

    def is_collected(self) -> Condition:
        names = {pod.name for pod in self.pods}

        def look() -> Seen:
            left = sum(each.pod in names for each in self._node.runtime.sandboxes())
            return Seen(not left, f"{left} sandboxes are left")

        wants = f"{self._node} has removed the sandboxes of {self._title}"
        return sparingly(Condition(wants, look, self._node.about("pod-goes")), 1)

    def left_nothing(self) -> Condition:
        """Each look goes into the report, in place of the one before."""
        collected = self.is_collected()

        def look() -> Seen:
            sandboxes = collected.observe()
            rounds = self._judged(self._count())
            measured.record(Costs(churn={self._title: rounds}))
            if not (leaks := [each.describe() for each in rounds.leaks]):
                return sandboxes
            return Seen(False, "; ".join(leaks), Failure(seen="\n".join(leaks)))

        wants = f"{self._node} keeps nothing of {self._title}"
        return sparingly(Condition(wants, look, self._node.about("no-leak")), _LOOK_SECONDS)

    def require_clean_up(self) -> None:
        """Lacks if something outlasts the pods' sandboxes, with the host free to do the work."""
        __tracebackhide__ = True
        try:
            converge(self.is_collected(), timeout=COLLECTED_SECONDS)
            converge(self.left_nothing(), timeout=_AFTER_COLLECTION_SECONDS)
        except Overdue as error:
            raise Lacks(error.last_seen) from None

    def _judged(self, now: Census) -> Rounds:
        series = [*slopes.of_things(self.counts, now), *self._amounts(now)]
        return Rounds(node=self._node.name, pods=self._size, series=series)

    def _amounts(self, now: Census) -> list[Series]:
        enough = len(self.counts) > _ROUNDS
        return slopes.of_amounts(self.counts, now, self._size, _ROUNDS) if enough else []

    @property
    def _size(self) -> int:
        return len(self.pods) // (len(self.counts) - 1)


class Churn:
    """No other pod may come or go on the node during its rounds."""

    def __init__(self, cluster: Cluster, node: Node, kubelet_folders: Mapping[str, str]) -> None:
        self._cluster, self._node = cluster, node
        self._state = census.folders(node, kubelet_folders)

    def delete_pods(self) -> Phase:
        with events.span("step", "start and delete pods in rounds", node=self._node.name):
            # The first pod of each kind makes what the others share, such as the chain for ports.
            self._deleted()
            phase = Phase("deleted pods", self._node, self._count)
            for _ in range(_MOST_BATCHES):
                for _ in range(_ROUNDS):
                    phase.add_round(self._deleted())
                if not phase.still_rises():
                    break
        return phase

    def kill_shims(self) -> Phase:
        """As the OOM killer may. The pods are then deleted."""

        def count() -> Census:
            # A shim that is killed cannot remove its own socket, and no release does it.
            found = self._count()
            del found.things[census.SOCKETS]
            return found

        phase = Phase("pods whose shims were killed", self._node, count)
        for _ in range(_ROUNDS_OF_KILLS):
            pod = self._cluster.start_pod(_SERVER, self._node, _ONE_LIFE)
            converge(pod.answers(), pod.is_running())
            first = int(pod.runtime.query("inspect", pod.running()[0].id)["info"]["pid"])
            running = {each.pid: each for each in processes.read(self._node)}
            shim = running.get(running[first].parent) if first in running else None
            if not (shim and shim.owner == processes.SHIMS):
                raise ClusterError(f"{pod} is the child of no shim")
            with events.span("fault", "kill a shim", node=self._node.name, harmless=True):
                self._node.shell.run('kill -9 "$1"', str(shim.pid))
            phase.add_round(self._remove([pod]))
        return phase

    def _deleted(self) -> list[ApiPod]:
        def live(manifest: Path) -> ApiPod:
            pod = self._cluster.start_pod(manifest, self._node)
            if manifest == _JOB:
                converge(pod.journal.has("job"), pod.is_not_running())
            else:
                converge(pod.answers(), pod.is_running())
            if manifest == _SERVER:
                converge(pod.journal.has("hook"), pod.has_logged("has started"))
                pod.exec("/probe", "note", "exec")
            return pod

        return self._remove(scope.each(live, (_SERVER, _JOB, _ON_HOST)))

    def _remove(self, pods: list[ApiPod]) -> list[ApiPod]:
        for pod in pods:
            pod.remove()
        converge(*(self._cluster.status(pod).is_absent() for pod in pods))
        return pods

    def _count(self) -> Census:
        return census.take(self._cluster, self._node, self._state)
