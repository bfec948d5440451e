"""What a node's own programs use while no pod comes or goes."""

import itertools
import statistics
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bootgate.cluster.model import Cluster
from bootgate.core import events, starvation
from bootgate.core.converge import checkpoint
from bootgate.report.costs import IDLE_CPU, IDLE_MEMORY, Costs, Idle
from bootgate.stress import measured, processes
from bootgate.stress.processes import Process
from bootgate.workloads.kit import POD_LABEL
from bootgate.workloads.node import Node

# The kubelet gathers its statistics every ten seconds.
_WINDOWS, _WINDOW_SECONDS = 3, 10
# They may still be clearing up after earlier tests, so their quietest window counts.
_DISTURBED = ("kubelet.service", "containerd.service")
_MIRROR_OF = "kubernetes.io/config.mirror"


class Sample(NamedTuple):
    at: float
    processes: Sequence[Process]


def measure(cluster: Cluster, node: Node) -> Idle:
    """It goes into the report, for a gate to compare."""
    began, pods = time.time(), _static_pods(cluster, node)
    samples = [Sample(time.monotonic(), processes.read(node))]
    with events.span("step", "measure an idle node", node=node.name):
        for _ in range(_WINDOWS):
            for _ in range(_WINDOW_SECONDS):
                checkpoint()
                time.sleep(1)
            samples.append(Sample(time.monotonic(), processes.read(node)))
    lost = starvation.lost_seconds(began, time.time()) / (time.time() - began)
    idle = Idle(uses=uses(samples, pods), lost=round(min(1, lost), 1), test=events.owner.get())
    measured.record(Costs(idle=idle))
    return idle


def uses(samples: Sequence[Sample], pods: Mapping[str, str]) -> dict[str, dict[str, float]]:
    """`pods` has the names of the only pods that count, by their UIDs."""

    def by_owner(amounts: list[tuple[Process, float]]) -> dict[str, float]:
        sums: dict[str, float] = defaultdict(float)
        for each, amount in amounts:
            sums[pods.get(each.pod, "") if each.pod else each.owner] += amount
        return sums

    def summary(windows: list[dict[str, float]]) -> dict[str, float]:
        # There is a shim for each pod, however many the tests have left running.
        owners = {owner for each in windows for owner in each} - {"", processes.SHIMS}
        typical = {
            owner: (min if owner in _DISTURBED else statistics.mean)([w[owner] for w in windows])
            for owner in sorted(owners)
        }
        return {owner: round(amount) for owner, amount in typical.items() if round(amount) > 0}

    cpu = [by_owner(_millicores(*pair)) for pair in itertools.pairwise(samples)]
    memory = [by_owner([(p, p.mebibytes) for p in each.processes]) for each in samples]
    return {IDLE_CPU: summary(cpu), IDLE_MEMORY: summary(memory)}


def _millicores(before: Sample, after: Sample) -> list[tuple[Process, float]]:
    alive, by_pid = {p.identity for p in after.processes}, {p.pid: p for p in before.processes}

    def heir(each: Process) -> Process:
        """All the time of a process that has ended is now counted with its parent's."""
        while each.identity not in alive and each.parent in by_pid:
            each = by_pid[each.parent]
        return each

    scale = 1000 / (after.at - before.at)
    return [
        *((each, each.seconds * scale) for each in after.processes),
        *((heir(each), -each.seconds * scale) for each in before.processes),
    ]


def _static_pods(cluster: Cluster, node: Node) -> dict[str, str]:
    """Those that the image brought: not kubeadm's, and no test's."""
    found = {}
    for pod in cluster.api.items("Pod", fields=f"spec.nodeName={node.name}"):
        about = pod["metadata"]
        labels, uid = about.get("labels", {}), about.get("annotations", {}).get(_MIRROR_OF)
        if uid and POD_LABEL not in labels and labels.get("tier") != "control-plane":
            found[uid.replace("-", "")] = f"the pod {about['name'].removesuffix(f'-{node.name}')}"
    return found
