"""Pods that stand for each priority of a graceful node shutdown, and what became of them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from bootgate.cluster.model import Cluster
from bootgate.core import durations, paths
from bootgate.core.converge import Condition, Seen, converge
from bootgate.core.errors import ClusterError
from bootgate.core.failure import Failure
from bootgate.kube.errors import ApiError
from bootgate.kube.manifests import Object
from bootgate.workloads import scheduled
from bootgate.workloads.journal import Entry
from bootgate.workloads.node import Node
from bootgate.workloads.scheduled import ApiPod

_CRITICAL = 2_000_000_000
_BUILT_IN = {_CRITICAL: "system-cluster-critical", _CRITICAL + 1000: "system-node-critical"}
_HIGHEST_OF_USERS = 1_000_000_000
# All the pods together go on for no longer, however much time they are promised.
_LONGEST_SECONDS = 90
# Of a period, this much is left for the hook and the signal to get to a pod.
_MARGIN_SHARE, _MARGIN_SECONDS = 0.25, 4
_DELAY = """busctl get-property org.freedesktop.login1 /org/freedesktop/login1 \
    org.freedesktop.login1.Manager InhibitDelayMaxUSec"""


def periods(cluster: Cluster, node: Node) -> dict[int, int]:
    """The seconds that the running kubelet promises, by the lowest priority that gets them."""
    try:
        return periods_in(cluster.api.ask_kubelet(node.name, "configz")["kubeletconfig"])
    except ApiError as error:
        # A kubelet without its debugging handlers has no such page, and other tests say so.
        if error.status in (404, 405):
            return {}
        raise


def periods_in(settings: Object) -> dict[int, int]:
    if listed := settings.get("shutdownGracePeriodByPodPriority"):
        return {each["priority"]: each["shutdownGracePeriodSeconds"] for each in listed}
    keys = "shutdownGracePeriod", "shutdownGracePeriodCriticalPods"
    whole, critical = (int(durations.seconds(settings.get(key, ""))) for key in keys)
    return {0: whole - critical, _CRITICAL: critical} if whole else {}


def priorities(periods: dict[int, int]) -> dict[int, int]:
    """For each period that a pod can get, a priority that gets it; the lowest first."""
    found: dict[int, int] = {}
    for priority in sorted({*(min(each, _HIGHEST_OF_USERS) for each in periods), *_BUILT_IN}):
        start = max((each for each in periods if each <= priority), default=min(periods))
        found.setdefault(start, priority)
    return {priority: periods[start] for start, priority in found.items() if periods[start]}


@dataclass
class _Leaver:
    pod: ApiPod
    priority: int
    promised: int
    # How long it goes on after its signal.
    takes: float

    def __str__(self) -> str:
        return f"the pod of priority {self.priority}"

    @cached_property
    def _first_run(self) -> list[Entry]:
        """It may start again after the boot."""
        entries = self.pod.journal.entries()
        again = [each.time for each in entries if each.event == "start"][1:2]
        return [each for each in entries if not again or each.time < again[0]]

    def when(self, event: str) -> float:
        """For after the shutdown. 0 if that never came."""
        return next((each.time for each in self._first_run if each.event == event), 0)


class Pods:
    """They run when this is made. Each needs most of the time that its priority is promised."""

    def __init__(self, cluster: Cluster, node: Node, periods: dict[int, int]) -> None:
        self._cluster, self._node, self._promised = cluster, node, sum(periods.values())
        chosen = priorities(periods)
        self._leavers = [
            self._start(*each, _LONGEST_SECONDS / len(chosen)) for each in chosen.items()
        ]
        converge(*(each.pod.is_up() for each in self._leavers), self._holds_the_lock())
        self._delay = int(node.shell.run(_DELAY).stdout.split()[-1]) / 1e6
        # The shutdown ends the shared pods for good, since no controller replaces them.
        cluster.forget_residents(node)

    def require_orderly_end(self) -> None:
        __tracebackhide__ = True
        if problems := list(self._problems()):
            if self._delay < self._promised:
                limit = f"InhibitDelayMaxSec has logind wait for {self._delay:g} s"
                problems.insert(0, f"{limit}, and the kubelet promises pods {self._promised} s")
            said = "\n".join(problems)
            failure = Failure("orderly-shutdown", (self._node.name,), seen=said)
            raise ClusterError(f"as {self._node} shut down, {said}", failure=failure)

    def _problems(self) -> Iterator[str]:
        for each in self._leavers:
            hook, signal = each.when("hook"), each.when("signal")
            if not signal:
                yield f"{each} got no SIGTERM"
            elif each.takes and not 0 < hook <= signal:
                yield f"{each} got SIGTERM without its preStop hook, so not from the kubelet"
            elif each.takes and not each.when("exit"):
                yield f"{each} had less than {each.takes:g} of its {each.promised} s"
        for low, high in itertools.pairwise(self._leavers):
            done = low.when("exit") if low.takes else low.when("signal")
            if 0 < (told := high.when("signal")) < done:
                yield f"{high} got SIGTERM {done - told:.1f} s before {low} had ended"

    def _start(self, priority: int, promised: int, longest: float) -> _Leaver:
        cluster = self._cluster
        if not (name := _BUILT_IN.get(priority)):
            name, _ = cluster.kit.allocate("bootgate")
            about = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
            scheduled.apply(cluster.api, about | {"metadata": {"name": name}, "value": priority})
        takes = max(0, min(promised - max(_MARGIN_SECONDS, promised * _MARGIN_SHARE), longest))
        manifest = paths.MANIFESTS / "leaving.yaml"
        pod = cluster.start_pod(
            manifest, self._node, priority_class=name, seconds=promised, takes=takes
        )
        return _Leaver(pod, priority, promised, takes)

    def _holds_the_lock(self) -> Condition:
        def look() -> Seen:
            held = "kubelet" in self._node.shell.run("systemd-inhibit --list", check=False).stdout
            said = "the kubelet has a shutdown grace period, and holds no lock that delays one"
            return Seen(held, "it does" if held else said, Failure(seen=said))

        wants = f"the kubelet on {self._node} delays a shutdown"
        return Condition(wants, look, self._node.about("orderly-shutdown"))
