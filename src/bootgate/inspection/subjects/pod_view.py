"""What an ordinary container gets, as the kernel tells it about the container's process."""

import re

from bootgate.core import paths
from bootgate.core.converge import converge
from bootgate.core.errors import ClusterError
from bootgate.inspection.behaviour import kernel
from bootgate.inspection.behaviour.quantity import UNLIMITED, items
from bootgate.inspection.subject import (
    Reading,
    Subject,
    Target,
    as_dict,
    once,
)
from bootgate.inspection.subjects import host_share, mounts, permissions, sysctls
from bootgate.report.behaviour import Area
from bootgate.workloads.scheduled import ApiPod

_MOUNTS = {"/": "root", "/dev/shm": "shm", "/disk": "emptyDir", "/memory": "emptyDir-in-memory"}
# Each file of the process's own cgroup, then of the pod's, whichever version the node has.
# On cgroup v2, crun puts the process one level below the container's scope.
_CGROUPS = r"""
while IFS=: read -r _ controllers path; do
    [ -z "$controllers" ] && [ ! -e /sys/fs/cgroup/cgroup.controllers ] && continue
    own=/sys/fs/cgroup/$controllers$path; scope=${own%/container}
    for folder in "$own" "$scope" "${scope%/*}"; do
        (cd "$folder" 2>/dev/null && grep -sH . cpu.max cpu.cfs_quota_us cpu.cfs_period_us \
            memory.max memory.high memory.limit_in_bytes memory.swap.max memory.oom.group \
            memory.memsw.limit_in_bytes pids.max)
    done
done </proc/$1/cgroup; true
"""
PATIENCE_SECONDS = 30
_NO_LIMIT_FROM = 2**62
# What runtimes give a container by default.
_USUAL_CAPABILITIES = permissions.capabilities(0xA80425FB)


@once
def _started(target: Target) -> ApiPod:
    node = target.cluster.node(target.name)
    return target.cluster.start_pod(paths.MANIFESTS / "measured.yaml", node)


def pod(target: Target) -> ApiPod:
    """One for all readings, which wait for it at the same time."""
    converge(_started(target).says("measured"), timeout=PATIENCE_SECONDS)
    return _started(target)


def _process(target: Target) -> dict[str, str]:
    if not (running := pod(target).running()):
        raise ClusterError(f"{_started(target)} stopped")
    runtime = target.cluster.node(target.name).runtime
    info = runtime.query("inspect", running[0].id)["info"]
    pid, pause = str(info["pid"]), str(runtime.query("inspectp", running[0].sandbox)["info"]["pid"])
    asked = {each["type"]: each for each in info["runtimeSpec"]["process"].get("rlimits") or []}
    of_process = 'cat "/proc/$1/$2"'
    return {
        **{
            name: target.output(of_process, pid, name) for name in ("limits", "status", "mountinfo")
        },
        "pause-limits": target.output(of_process, pause, "limits"),
        "open-files": str(asked.get("RLIMIT_NOFILE", {}).get("soft") or ""),
        "cgroups": target.output(_CGROUPS, pid),
        "sysctls": target.output('nsenter --target "$1" --net sh -c "$2"', pid, sysctls.NETWORK),
    }


class PodView(Subject):
    _read = Reading("pod.json", _process, as_dict)
    NEEDS = (host_share.HostShare, mounts.Mounts, sysctls.Sysctls)
    IN_BUNDLES = False

    @property
    def area(self) -> Area:
        read, host = self._read, self.node[host_share.HostShare]
        values = host_share.rlimits(read["limits"]) | host_share.confinement(read["status"])
        # The probe, like every Go program, raises its own soft limit. The pause process does not.
        soft = "rlimit.nofile.soft"
        values[soft] = read["open-files"] or host_share.rlimits(read["pause-limits"])[soft]
        values |= _cgroups(read["cgroups"].splitlines())
        table = mounts.parse(read["mountinfo"])
        values |= {f"mount.{n}": mounts.holding(table, p).restrictions for p, n in _MOUNTS.items()}
        if size := re.search(r"size=(\d+)k", mounts.holding(table, "/dev/shm").options):
            values["shm-size"] = f"{size[1]}Ki"

        area = Area(values=values, given=host.rlimits, ceilings=host.rlimit_ceilings)
        area.ceilings["cgroup.pids"] = str(host.tasks)
        if host.process:
            area.given |= {name: host.process[name] for name in ("seccomp", "may-gain-privileges")}
            of_use = items(_USUAL_CAPABILITIES) | items(values["capabilities"])
            allowed = of_use & items(host.process["capabilities"])
            area.ceilings["capabilities"] = ", ".join(sorted(allowed))
            area.given["mount.emptyDir"] = mounts.holding(
                host.mounts, "/var/lib/kubelet"
            ).restrictions
        network = kernel.network(sysctls.parse(read["sysctls"]), self.node[sysctls.Sysctls].fresh)
        area.values |= {f"sysctl.{name}": value for name, value in network.values.items()}
        area.given |= {f"sysctl.{name}": value for name, value in network.given.items()}
        return area


def _cgroups(lines: list[str]) -> dict[str, str]:
    """In the same terms for cgroup v1 and v2. The tighter of container and pod counts."""
    files: dict[str, list[str]] = {}
    for name, _, value in (line.partition(":") for line in lines):
        files.setdefault(name, []).append(value)

    def least(*names: str) -> int | None:
        given = (value.split()[0] for name in names for value in files.get(name, []))
        limits = (int(each) for each in given if each.isdigit())
        return min((each for each in limits if each < _NO_LIMIT_FROM), default=None)

    def mebibytes(size: int | None) -> str:
        return UNLIMITED if size is None else f"{size >> 20}Mi"

    quota, memory = (
        least("cpu.max", "cpu.cfs_quota_us"),
        least("memory.max", "memory.limit_in_bytes"),
    )
    period = int((files.get("cpu.max") or files.get("cpu.cfs_period_us") or ["1"])[0].split()[-1])
    with_swap = least("memory.memsw.limit_in_bytes")
    swap = with_swap - memory if with_swap and memory else least("memory.swap.max")
    values = {
        "cpu-limit": f"{1000 * quota // period}m" if quota else UNLIMITED,
        "memory-limit": mebibytes(memory),
        "memory-throttled-from": mebibytes(least("memory.high")),
        "swap": mebibytes(swap),
        "pids": str(least("pids.max") or UNLIMITED),
    }
    if group := files.get("memory.oom.group"):
        values["oom-kills-all-processes"] = "true" if group[0] == "1" else "false"
    return {f"cgroup.{name}": value for name, value in values.items()}
