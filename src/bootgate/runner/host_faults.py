"""What makes a sound image fail: a broken way to the nodes, a restarted engine, a full disk."""

import re
import shutil
from collections.abc import Sequence

from bootgate.artifacts import store
from bootgate.cluster.model import Cluster
from bootgate.core import paths
from bootgate.core.errors import HostError
from bootgate.machines import containers
from bootgate.machines.engine import Engine, cgroups
from bootgate.report.finding import Finding

_FULL_DISK_BYTES = 200e6
# With less free, a kubelet that has Kubernetes' own thresholds reports pressure.
_EVICTING_SHARE = 0.15
# Without the first word it may be a limit that the image sets.
_NO_INOTIFY = re.compile(r"(inotify|fsnotify).*(too many open files|no space left)", re.I)


def rule_out(cluster: Cluster | None, failures: str, findings: Sequence[Finding]) -> None:
    """HostError if this host may have caused the failures. A disk's first boot has no cluster."""
    for node in cluster.nodes if cluster and cluster.record.started else ():
        node.machine.require_way()
    store.audit()
    if shutil.disk_usage(paths.cache()).free < _FULL_DISK_BYTES:
        raise HostError(f"the disk that holds {paths.cache()} is full")
    if cluster and (engine := cluster.provider.site.engine):
        if _has_restarted(engine, containers.prefix(cluster.name)):
            raise HostError(f"{engine.name} was restarted under {cluster}, which stopped its nodes")
        _rule_out_kernel(failures, findings)
        _rule_out_task_limits(engine, cluster.name)
        # A write that failed may have given its space back.
        if "no space left on device" in failures.lower() or _is_full(engine, cluster.name):
            raise HostError(f"the disk on which {engine.name} keeps the nodes is full")
        pressed = any(x.id == "node-pressure" and "DiskPressure" in x.summary for x in findings)
        if pressed and _is_full(engine, cluster.name, _EVICTING_SHARE):
            raise HostError(
                f"less than {_EVICTING_SHARE:.0%} is free of the disk on which {engine.name} keeps "
                "the nodes, so the image's eviction thresholds act"
            )


def explain(cluster: Cluster | None, failures: str) -> None:
    """HostError with the cause, if bootgate's own commands could not fork on a node."""
    engine = cluster.provider.site.engine if cluster else None
    if cluster and engine and "resource temporarily unavailable" in failures.lower():
        _rule_out_task_limits(engine, cluster.name)


def _rule_out_kernel(failures: str, findings: Sequence[Finding]) -> None:
    """For container nodes, whose modules and inotify limits are this host's."""
    for finding in findings:
        if finding.id == "module-missing":
            raise HostError(f"container nodes use this host's kernel, where {finding.summary}")
        if finding.id == "needs-a-machine":
            raise HostError(f"{finding.summary}. {finding.fix}")
    said = [failures, *(line for each in findings for line in (each.summary, *each.evidence))]
    if any(map(_NO_INOTIFY.search, said)):
        raise HostError("this host ran out of inotify instances or watches; see `bootgate doctor`")


def _rule_out_task_limits(engine: Engine, cluster: str) -> None:
    """The image's own limits are below a node's cgroup, and those of the host from there up."""
    names = containers.names(engine, cluster)
    for node in containers.cgroups_of(engine, names, "pids") if names else ():
        if reached := cgroups.reached_task_limit(node):
            folder, limit = reached
            raise HostError(
                f"the nodes reached this host's limit of {limit} tasks, in {folder}/pids.max; "
                "raise it, or run fewer --jobs"
            )


def _has_restarted(engine: Engine, network: str) -> bool:
    """Docker makes its default network anew when it starts. Podman has nothing to restart."""
    created = engine.run(
        "network", "inspect", "--format={{.Created.UnixNano}}", "bridge", network, check=False
    ).stdout
    times = re.fullmatch(r"(\d+)\n(\d+)\n", created)
    return engine.name == "docker" and times is not None and int(times[1]) > int(times[2])


def _is_full(engine: Engine, cluster: str, share: float = 0) -> bool:
    """Asked from inside, since the engine's disk need not be one of this host's."""
    for name in containers.names(engine, cluster):
        told = engine.run("exec", name, "stat", "-f", "-c", "%a %b %S", "/var", check=False).stdout
        if re.fullmatch(r"\d+ \d+ \d+\n", told):
            free, whole, block = map(int, told.split())
            return free * block < _FULL_DISK_BYTES or free < share * whole
    return False
