"""Which changes take something from a workload: an ability lost, or a capacity halved or worse."""

import math
import re
from collections.abc import Callable

from bootgate.inspection.behaviour.kernel import _MACHINE_LIMITS as MACHINE_LIMITS
from bootgate.inspection.behaviour.quantity import UNLIMITED, amount

# From the old and the new value, either of which may be absent, to what was lost, if anything.
Loss = Callable[[str | None, str | None], str]


def _halved(*no_limit: str, size: Callable[[str], float | None] = amount) -> Loss:
    """`no_limit` are the values that mean just that, as -1 often does."""

    def loss(old: str | None, new: str | None) -> str:
        if old is None or new is None:
            return ""
        before, after = (math.inf if each in no_limit else size(each) for each in (old, new))
        if not before or after is None or after == before or after > before / 2:
            return ""
        return "there was no limit before" if before == math.inf else "half or less is left"

    return loss


def _becomes(bad: str, said: str) -> Loss:
    return lambda old, new: said if old is not None and new == bad else ""


def _gone(old: str | None, new: str | None) -> str:
    return "it is gone" if new is None else ""


def _no_longer(good: str, said: str) -> Loss:
    return lambda old, new: said if old == good else ""


def _items(value: str | None) -> list[str]:
    return value.split(", ") if value else []


def _items_lost(old: str | None, new: str | None) -> str:
    lost = [item for item in _items(old) if item not in _items(new)]
    return f"lost: {', '.join(lost)}" if lost else ""


def _restricted(old: str | None, new: str | None) -> str:
    gained = [f for f in ("ro", "noexec", "private") if f in _items(new) and f not in _items(old)]
    return f"it is now mounted {', '.join(gained)}" if old and gained else ""


def _width(pair: str) -> float | None:
    ends = re.fullmatch(r"(\d+) (\d+)", pair)
    return max(0, int(ends[2]) - int(ends[1]) + 1) if ends else None


def _last(numbers: str) -> float | None:
    return amount(numbers.rpartition(" ")[2])


def _raised(old: str | None, new: str | None) -> str:
    raised = old and new and (amount(new) or 0) > (amount(old) or 0)
    return "a process without privileges can bind fewer ports" if raised else ""


def _port(old: str | None, new: str | None) -> str:
    if new is None:
        return "nothing listens there any more"
    return "other machines can no longer reach it" if old == "open" else ""


def _taint(old: str | None, new: str | None) -> str:
    return "pods that do not tolerate it stay away" if new in ("NoSchedule", "NoExecute") else ""


def _gate_closed(old: str | None, new: str | None) -> str:
    return "it is switched off" if new == "false" or old == "true" else ""


_SWITCHED_OFF = _becomes("false", "it is switched off")
# Every rule whose pattern fits the whole name is asked.
_RULES: dict[str, Loss] = {
    # Profiling and log levels serve the kubelet's own developers, and no workload.
    r"kubelet\.enable(?!.*Profiling|DebugFlags).*": _SWITCHED_OFF,
    r"kubelet\.(cpuCFSQuota|cgroupsPerQOS|rotateCertificates|localStorageCapacityIsolation)": (
        _SWITCHED_OFF
    ),
    r"kubelet\.(registerNode|authentication\.webhook\.enabled)": _SWITCHED_OFF,
    r"kubelet\.featureGates\..*": _gate_closed,
    r"kubelet\.serializeImagePulls": _becomes("true", "images are pulled one at a time"),
    r"kubelet\.(cpuManager|memoryManager|topologyManager)Policy": lambda old, new: (
        "it is switched off" if old and (new or "").lower() == "none" else ""
    ),
    r"kubelet\.(allowedUnsafeSysctls|enforceNodeAllocatable)": _items_lost,
    r"kubelet\.evictionHard\..*": lambda old, new: (
        "the node no longer evicts pods for it"
        if amount(old or "") and not amount(new or "")
        else ""
    ),
    r"kubelet\.(maxOpenFiles|logs-kept-per-container|maxParallelImagePulls)": _halved(),
    r"kubelet\.(kubeAPIQPS|kubeAPIBurst|registryBurst)": _halved(),
    r"kubelet\.(runtimeRequestTimeout|shutdownGracePeriod)": _halved(),
    r"kubelet\.(podPidsLimit|registryPullQPS)": _halved("-1", "0"),
    r"runtime\.cri\.enable_\w+": _SWITCHED_OFF,
    r"runtime\.(cri\.disable_(apparmor|cgroup|proc_mount)|.*\.disable)": (
        _becomes("true", "it is switched off")
    ),
    r"runtime\.cri\.(containerd\.runtimes\.[^.]+\.runtime_type|registry\.config_path)": _gone,
    r"runtime\.cri\.max_(concurrent_downloads|container_log_line_size)": _halved("-1", "0"),
    r"runtime\.cri\.image_pull_progress_timeout": _halved("0s"),
    r"runtime\.grpc\.max_\w+_message_size": _halved(),
    r"runtime\.metrics\.address": _gone,
    r"node\.allocatable\..*": lambda old, new: (
        _halved()(old, new or "0") if old is not None else ""
    ),
    r"node\.taint\..*": _taint,
    r"(pod|daemon\.\w+)\.rlimit\..*": _halved(),
    r"pod\.cgroup\.(cpu|memory)-limit": _becomes(UNLIMITED, "the pod's limit is not enforced"),
    r"pod\.(cgroup\.((cpu|memory)-limit|memory-throttled-from|pids)|shm-size)": _halved(),
    r"pod\.capabilities": _items_lost,
    r"pod\.seccomp": _becomes("filtered", "system calls that worked are now refused"),
    r"pod\.may-gain-privileges": _SWITCHED_OFF,
    r"(pod\.)?mount\..*": _restricted,
    r"daemon\.\w+\.(TasksMax|MemoryMax|MemoryHigh|CPUQuotaPerSecUSec)": _halved(),
    rf"sysctl\.({'|'.join(map(re.escape, MACHINE_LIMITS))})": _halved(),
    r"(pod\.)?sysctl\..*\.(somaxconn|tcp_max_syn_backlog|ip_default_ttl)": _halved(),
    r"(pod\.)?sysctl\..*\.tcp_[rw]mem": _halved(size=_last),
    r"(pod\.)?sysctl\..*\.(ip_local_port_range|ping_group_range)": _halved(size=_width),
    r"pod\.sysctl\..*\.ip_unprivileged_port_start": _raised,
    r"(pod\.)?sysctl\..*\.all\.disable_ipv6": _becomes("1", "IPv6 is switched off"),
    r"port\..*": _port,
    r"unit\..*": _no_longer("running", "it no longer runs"),
    r"program\..*": _gone,
}


def between(name: str, old: str | None, new: str | None) -> str:
    """What is lost when `name` goes from `old` to another value, `new`; empty if nothing is."""
    said = (loss(old, new) for pattern, loss in _RULES.items() if re.fullmatch(pattern, name))
    return next(filter(None, said), "")
