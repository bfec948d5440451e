"""What an ordinary container gets, as the kernel tells it about the container's process."""

import re
from collections.abc import Sequence

from bootgate.core import paths
from bootgate.core.converge import converge
from bootgate.core.errors import ClusterError
from bootgate.inspection.behaviour.quantity import UNLIMITED
from bootgate.inspection.behaviour.readers import mounts, sysctls
from bootgate.inspection.behaviour.readers.subject import Subject
from bootgate.report.behaviour import Area

_RLIMITS = {
    "cpu time": "cpu", "file size": "fsize", "data size": "data", "stack size": "stack",
    "core file size": "core", "resident set": "rss", "processes": "nproc", "open files": "nofile",
    "locked memory": "memlock", "address space": "as", "file locks": "locks",
    "pending signals": "sigpending", "msgqueue size": "msgqueue", "nice priority": "nice",
    "realtime priority": "rtprio", "realtime timeout": "rttime",
}  # fmt: skip
# By bit, as in capabilities(7).
_CAPABILITIES = """
    CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
    NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO
    SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME
    SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG
    WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE
"""
_MOUNTS = {"/": "root", "/dev/shm": "shm", "/disk": "emptyDir", "/memory": "emptyDir-in-memory"}
# Each file of the process's own cgroup, then of the pod's, whichever version the node has.
_CGROUPS = r"""
while IFS=: read -r _ controllers path; do
    [ -z "$controllers" ] && [ ! -e /sys/fs/cgroup/cgroup.controllers ] && continue
    for folder in "/sys/fs/cgroup/$controllers$path" "/sys/fs/cgroup/$controllers${path%/*}"; do
        (cd "$folder" 2>/dev/null && grep -sH . cpu.max cpu.cfs_quota_us cpu.cfs_period_us \
            memory.max memory.high memory.limit_in_bytes memory.swap.max memory.oom.group \
            memory.memsw.limit_in_bytes pids.max)
    done
done </proc/$1/cgroup; true
"""
_NO_LIMIT_FROM = 2**62


def read(subject: Subject) -> Area:
    runtime = subject.node.runtime
    pod = subject.cluster.start_pod(paths.MANIFESTS / "measured.yaml", subject.node)
    converge(pod.says("measured"))
    if not (running := pod.running()):
        raise ClusterError(f"{pod} stopped")
    info = runtime.query("inspect", running[0].id)["info"]
    pid, pause = str(info["pid"]), str(runtime.query("inspectp", running[0].sandbox)["info"]["pid"])

    limits = rlimits(subject, pid)
    # The probe, like every Go program, raises its own soft limit. The pause process does not.
    asked = {each["type"]: each for each in info["runtimeSpec"]["process"].get("rlimits") or []}
    soft = asked.get("RLIMIT_NOFILE", {}).get("soft")
    limits["nofile"] = str(soft or rlimits(subject, pause)["nofile"][0]), limits["nofile"][1]
    area = limits_area(limits, rlimits(subject, "1"))

    area.values |= _process(subject.lines('cat "/proc/$1/status"', pid))
    area.values |= _cgroups(subject.lines(_CGROUPS, pid))
    table = mounts.table(subject, pid)
    for path, name in _MOUNTS.items():
        area.values[f"mount.{name}"] = mounts.holding(table, path).restrictions
    if size := re.search(r"size=(\d+)k", mounts.holding(table, "/dev/shm").options):
        area.values["shm-size"] = f"{size[1]}Ki"
    network = sysctls.of_pod(subject, pid)
    area.values |= {f"sysctl.{name}": value for name, value in network.values.items()}
    area.inherited += [f"sysctl.{name}" for name in network.inherited]
    return area


def rlimits(subject: Subject, pid: str) -> dict[str, tuple[str, str]]:
    """The soft and the hard limit."""
    lines = subject.lines('cat "/proc/$1/limits"', pid)
    rows = [re.split(r"\s{2,}", line.removeprefix("Max ")) for line in lines]
    return {_RLIMITS[row[0]]: (row[1], row[2]) for row in rows if row[0] in _RLIMITS}


def limits_area(limits: dict[str, tuple[str, str]], init: dict[str, tuple[str, str]]) -> Area:
    """A limit that the node's first process has too was handed down, or capped, by the host."""
    area = Area()
    for name, pair in limits.items():
        for which, value in zip(("soft", "hard"), pair, strict=True):
            area.values[f"rlimit.{name}.{which}"] = value
            if value == init[name][1] or (which == "soft" and value == init[name][0]):
                area.inherited.append(f"rlimit.{name}.{which}")
    return area


def _process(status: Sequence[str]) -> dict[str, str]:
    fields = {key: value.strip() for key, _, value in (line.partition(":") for line in status)}
    held = int(fields["CapBnd"], 16)
    names = [name for bit, name in enumerate(_CAPABILITIES.split()) if held >> bit & 1]
    return {
        "capabilities": ", ".join(names),
        "seccomp": "unconfined" if fields.get("Seccomp", "0") == "0" else "filtered",
        "may-gain-privileges": "false" if fields.get("NoNewPrivs") == "1" else "true",
        "umask": fields.get("Umask", ""),
    }


def _cgroups(lines: Sequence[str]) -> dict[str, str]:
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
