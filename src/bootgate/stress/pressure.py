"""Have one pod take what a small node has, and see what the kubelet and the kernel do about it."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from bootgate.cluster.model import Cluster
from bootgate.core import durations, events, paths, scope
from bootgate.core.converge import (
    Condition,
    Impossible,
    Seen,
    always,
    converge,
    expect,
    scaled,
    sparingly,
)
from bootgate.core.errors import ClusterError, Explained
from bootgate.core.failure import Failure
from bootgate.kube.manifests import Object
from bootgate.kube.status import condition_of, is_ready
from bootgate.stress import thresholds
from bootgate.stress.limits import MEBIBYTE
from bootgate.stress.small_node import FILE, SmallNode
from bootgate.stress.thresholds import DISK, IMAGES, MEMORY, PIDS, Threshold
from bootgate.workloads.abilities import CannotTell, Lacks
from bootgate.workloads.node import Node
from bootgate.workloads.scheduled import ApiPod

_POD = paths.MANIFESTS / "stress/presser.yaml"
# The places of their classes in priorities.yaml.
_LOW, _LOWER, _LOWEST = range(3)
# Priorities and requests. Only its keeping within them speaks for the modest pod.
_MODEST = _LOWER, {"cpu": "5m", "memory": "64Mi", "ephemeral-storage": "16Mi"}
_EATER = _LOW, {"cpu": "100m", "ephemeral-storage": "16Mi"}
_WRITER = _LOW, {"cpu": "100m"}
# For process ids the kubelet goes by priority first.
_FORKER = _LOWEST, {"cpu": "100m"}
_STEP = 128 * MEBIBYTE
# With less, a node thrashes until a pod is killed, and the host suffers with it.
_LEAST_TO_ACT_IN = 8 * MEBIBYTE
_THREADS, _SPARE_TASKS = 600, 100
_EVICTION_SECONDS = 60
_CONDITIONS = ("MemoryPressure", "DiskPressure", "PIDPressure")


class Pressure:
    """The tests that share it take turns. CannotTell where the node takes no limits."""

    def __init__(self, cluster: Cluster, node: Node, kubelet_root: str) -> None:
        small = SmallNode(cluster, node, kubelet_root)
        self._small, self._cluster, self._node, self._turns = small, cluster, node, threading.Lock()
        self._classes = cluster.apply(paths.MANIFESTS / "stress/priorities.yaml")
        resident = cluster.resident(node)
        scope.defer(lambda: self._forget_if_evicted(resident))
        # First, since a kubelet that starts has statistics of them at once.
        modest, self._eater = scope.each(lambda each: self._started(*each), (_MODEST, _EATER))
        self._bystanders = resident, modest
        small.shrink()
        converge(self._is_counted(modest))

    def run_short_of_memory(self) -> None:
        small = self._small

        def available() -> float:
            pods = small.limits.memory(small.pods_cgroup)
            node = small.limits.memory()
            # A virtual machine has more than its kubelet is shown, so only the pods' limit binds.
            return min(node.limit - node.working_set, pods.limit - pods.working_set)

        with self._turn("memory"):
            threshold, hog = self._threshold(MEMORY), self._memory_hog()
            scope.defer(lambda: converge(hog.is_gone()))
            scope.defer(hog.remove)
            # Halfway from the threshold to the OOM killer.
            least = min(small.memory, small.limits.memory(small.pods_cgroup).limit)
            goal, taken = threshold.of(least) / 2, 0
            if 2 * goal < _LEAST_TO_ACT_IN:
                said = f"the threshold for {MEMORY} is {2 * goal:.0f} bytes, too few to act in"
                raise Explained(f"on {self._node}, {said}", failure=self._failed(said))

            def press() -> None:
                nonlocal taken
                # What the page cache gives up meanwhile has to be taken too.
                while (size := int(min(_STEP, available() - goal))) > goal / 4:
                    if (taken := taken + size) > small.memory:
                        return
                    hog.container().ask("hold", name="memory", size=size)

            self._await_eviction(hog, "memory", threshold, press)

    def run_short_of_disk(self) -> None:
        small = self._small
        with self._turn("disk"):
            own, images = (thresholds.acting(small.config, each) for each in (DISK, IMAGES))
            if images and not own:
                raise CannotTell("its only threshold is for the images' disk, which stays large")
            if not small.disk_to_fill():
                raise CannotTell("its thresholds leave too much of a disk to fill in memory")
            threshold, hog = self._threshold(DISK), self._hog(*_WRITER)
            size, free = small.disk()
            small.resize_disk(thresholds.capacity_for(small.config, DISK, size - free + FILE))
            size, free = small.disk()
            short = threshold.of(size) - min(threshold.of(size) / 2, FILE)
            hog.container().ask("hold", name="disk", path="/scratch/file", size=int(free - short))
            self._await_eviction(hog, "ephemeral-storage", threshold)

    def run_short_of_pids(self) -> None:
        small, limits = self._small, self._small.limits
        with self._turn("process ids"):
            if not (threshold := thresholds.acting(small.config, PIDS)):
                raise CannotTell("the image's --eviction-hard has no threshold for them")
            hog, each_pod = self._hog(*_FORKER), small.config.get("podPidsLimit", -1)
            threads = min(_THREADS, each_pod * 3 // 4) if each_pod > 0 else _THREADS
            tasks = limits.tasks()
            if threads < _SPARE_TASKS:
                raise CannotTell(f"one pod cannot use them up, since it may have only {each_pod}")
            most = threshold.capacity_for(tasks + threads * 3 // 4)
            if most < thresholds.capacity_for(small.config, PIDS, tasks + threads // 4):
                raise CannotTell("its soft threshold is too far from its hard one")
            limits.limit_tasks(max(most, tasks + threads + _SPARE_TASKS))
            if limits.task_counter:
                view = small.show("/proc/loadavg", f"0.00 0.00 0.00 1/{tasks} 1\n")
                self._node.ask("count-tasks", scaled(5), path=limits.task_counter, name=view)
            small.show("/proc/sys/kernel/pid_max", f"{most}\n")
            hog.container().ask("hold", name="threads", size=threads)
            self._await_eviction(hog, "pids", threshold)

    def run_out_of_memory(self) -> None:
        """Faster than the kubelet looks, so that the kernel has to choose."""
        with self._turn("memory at once"):
            self._require_daemons_come_last()
            hog, taken = self._memory_hog(), 0
            restarted = hog.journal.has("start", len(hog.journal.entries("start")) + 1)
            with suppress(ClusterError):
                while taken <= self._small.memory:
                    taken += hog.container().ask("hold", name="memory", size=_STEP)
                raise CannotTell("the node's swap took what did not fit, so nothing was killed")

            def look() -> Seen:
                return Seen(True, "evicted") if hog.name in self._evicted() else restarted.look()

            converge(always(self._lives), Condition(f"{hog} was killed or evicted", look))

    @contextmanager
    def _turn(self, what: str) -> Iterator[None]:
        """Afterwards the daemons are the same processes, and the node takes pods again."""
        __tracebackhide__ = True
        small = self._small
        self._turns.acquire()
        # Only once this test's pods and limits are gone.
        scope.defer(self._turns.release)
        lingers = durations.seconds(small.config["evictionPressureTransitionPeriod"]) > 1
        if lingers:
            scope.defer(lambda: small.restart_kubelet(small.memory))
        self._lives = self._daemons_live()
        spared = [pod.keeps_its_containers() for pod in self._bystanders if pod.running()]
        with events.span("fault", f"take all {what}", node=self._node.name):
            yield
        expect(self._lives, *spared)
        if lingers:
            why = "the image sets its own evictionPressureTransitionPeriod"
            events.record("not-covered", "the end of a node's pressure condition", detail=why)
            return
        self._started(*_MODEST).remove()
        converge(*map(always, (self._lives, *spared)), self._reports_no_pressure())

    def _threshold(self, signal: str) -> Threshold:
        if threshold := thresholds.acting(self._small.config, signal):
            return threshold
        raise Lacks(f"the kubelet has no eviction threshold for {signal}")

    def _await_eviction(
        self, hog: ApiPod, resource: str, threshold: Threshold, press: Callable[[], object] = bool
    ) -> None:
        __tracebackhide__ = True
        began = time.monotonic()
        earlier, starts = {*self._evicted(), hog.name}, len(hog.journal.entries("start"))

        def look() -> Seen:
            evicted = self._evicted()
            if others := evicted.keys() - earlier:
                said = f"the kubelet evicted {len(others)} pod(s) that had not taken the {resource}"
                raise Impossible(said, failure=self._failed(said))
            if message := evicted.get(hog.name):
                return Seen(resource in message, message, self._failed(message))
            if hog.journal.entries("start")[starts:]:
                said = f"the pod that took the {resource} was killed before the kubelet evicted it"
                raise Impossible(said, failure=self._failed(said))
            # It stops answering some time before the API shows why.
            with suppress(ClusterError):
                press()
            said = f"the node has been short of {resource} for {time.monotonic() - began:.0f} s"
            return Seen(False, said, self._failed(f"{said}, and no pod is evicted"))

        is_evicted = Condition(f"{hog} is evicted for {resource}, and no other pod is", look)
        timeout = _EVICTION_SECONDS + threshold.grace_seconds
        converge(always(self._lives), is_evicted, hog.is_not_running(), timeout=timeout)

    def _failed(self, said: str) -> Failure:
        return self._node.about("eviction") | Failure(seen=said)

    def _evicted(self) -> dict[str, str]:
        """The kubelet's message for each, by its name."""
        found = {}
        for pod in self._cluster.api.items("Pod", fields=f"spec.nodeName={self._node.name}"):
            # From 1.27 one whose containers exit with 0 has succeeded, and only this tells.
            target, status = condition_of(pod, "DisruptionTarget"), pod["status"]
            if target.get("reason") == "TerminationByKubelet":
                found[pod["metadata"]["name"]] = target.get("message", "")
            elif "low on resource" in status.get("message", ""):
                found[pod["metadata"]["name"]] = status["message"]
        return found

    def _forget_if_evicted(self, resident: ApiPod) -> None:
        if resident.name in self._evicted():
            self._cluster.forget_residents(self._node)

    def _started(self, priority: int, requests: Mapping[str, str]) -> ApiPod:
        """One that the kubelet turns away is made anew, as by its controller."""
        spec = {
            "priorityClassName": self._classes[priority]["metadata"]["name"],
            "containers": [{"name": "echo", "resources": {"requests": dict(requests)}}],
        }
        made: list[ApiPod] = []

        def look() -> Seen:
            if not made or self._cluster.status(made[-1]).get()["status"]["phase"] == "Failed":
                made.append(self._cluster.start_pod(_POD, self._node, {"spec": spec}))
                self._small.pods.append(made[-1])
            seen = made[-1].answers().look()
            return made[-1].is_running().look() if seen.ok else seen

        converge(Condition(f"{self._node} starts a new pod", look, self._node.about("pod-starts")))
        return made[-1]

    def _hog(self, priority: int, requests: Mapping[str, str]) -> ApiPod:
        hog = self._started(priority, requests)
        scope.defer(lambda: converge(hog.is_gone()))
        scope.defer(hog.remove)
        return hog

    def _memory_hog(self) -> ApiPod:
        """One pod serves for as long as it lasts, since a new one has no statistics for a while."""
        is_there = self._cluster.api.find("Pod", self._eater.name, self._eater.namespace)
        if not is_there or self._eater.name in self._evicted():
            self._eater = self._started(*_EATER)
        converge(self._eater.answers(), self._is_counted(self._eater))
        return self._eater

    def _is_counted(self, pod: ApiPod) -> Condition:
        """The kubelet ranks pods by statistics that are up to twenty seconds old."""

        def look() -> Seen:
            known = self._cluster.api.ask_kubelet(self._node.name, "stats/summary")["pods"]
            own: Object = next((each for each in known if each["podRef"]["name"] == pod.name), {})
            used = own.get("memory", {}).get("workingSetBytes", 0)
            return Seen(used > 0, f"{used} bytes")

        return sparingly(Condition(f"the kubelet knows that {pod} uses memory", look), 1)

    def _daemons_live(self) -> Condition:
        pids = {unit: unit.pid for unit in (self._node.kubelet, self._node.containerd)}

        def look() -> Seen:
            for unit, pid in pids.items():
                if self._node.shell.read(f"/proc/{pid}/comm") is None:
                    said = f"{unit.name} died when the node ran short"
                    return Seen(False, said, Failure(units=(unit.name,), seen=said))
            return Seen(True, "both do")

        wants = f"the kubelet and containerd on {self._node} run on"
        return Condition(wants, look, self._node.about("daemons-last"))

    def _require_daemons_come_last(self) -> None:
        """One large pod is the kernel's first choice anyway. Of many small ones, none would be."""

        def score(pid: int) -> int:
            return int(self._node.shell.read(f"/proc/{pid}/oom_score_adj") or 0)

        # A container node may have been handed a score that it has no right to lower.
        handed = max(0, score(1))
        for unit in (self._node.kubelet, self._node.containerd):
            if (own := score(unit.pid)) > handed:
                said = f"{unit.name} has an oom_score_adj of {own}, so it is killed before pods are"
                failure = Failure("daemons-last", (self._node.name,), units=(unit.name,), seen=said)
                raise Explained(f"on {self._node}, {said}", failure=failure)

    def _reports_no_pressure(self) -> Condition:
        def look() -> Seen:
            node = self._cluster.api.get("Node", self._node.name)
            held = [name for name in _CONDITIONS if condition_of(node, name)["status"] != "False"]
            return Seen(is_ready(node) and not held, ", ".join(held) or "no pressure")

        return Condition(f"{self._node} is Ready, and reports no pressure", look)
