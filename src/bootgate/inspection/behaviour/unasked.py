"""The changes that pass without being accepted. Whatever this does not name blocks."""

import math
import re

from bootgate.inspection.behaviour.change import GATE, KUBERNETES, ZERO, Change
from bootgate.inspection.behaviour.quantity import amount

_INT = 2**31 - 1
# More of these takes nothing from anyone, up to the number beside each.
_CAPACITIES = {
    # Beyond this, programs that close or allocate every descriptor hang or run out of memory.
    r".*\.(rlimit\.nofile\.\w+|LimitNOFILE|DefaultLimitNOFILE|maxOpenFiles|fs\.nr_open)": 2**20,
    r".*\.(rlimit\.(nproc|sigpending)\.\w+|LimitNPROC)|daemon\.\w+\.TasksMax": math.inf,
    r"sysctl\.fs\.(aio-max-nr|file-max)": 2**63,
    # The kernel refuses more of these, and keeps its default.
    r"sysctl\.kernel\.pid_max": 2**22,
    r"sysctl\.kernel\.threads-max": 2**30 - 1,
    r"sysctl\.(fs\.inotify\.\w+|kernel\.keys\.max\w+|vm\.max_map_count)": _INT,
    r"(pod\.)?sysctl\.net\.core\.(somaxconn|netdev_max_backlog|[rw]mem_max)": _INT,
    r"(pod\.)?sysctl\.net\..*\.(tcp_max_syn_backlog|gc_thresh3|nf_conntrack_max)": _INT,
    # A node's usual /24 has no addresses for more.
    r"kubelet\.maxPods|node\.allocatable\.pods": 250,
}
# What systemd gives a unit that names no limit.
_USUAL_OPEN_FILES = "524288"
_DAEMONS_OPEN_FILES = re.compile(r"service\.(kubelet|containerd)\.service\.LimitNOFILE")
_EXPOSES = re.compile(
    r"auth|admission|address|port\b|tcp|tls|unsafe|privileg|handler|debug|profil|query|insecure",
    re.IGNORECASE,
)
_FORBIDS = re.compile(r"disable|restrict|\bfail|deny|protect|serial|seccomp|strict", re.IGNORECASE)


def is_gain(change: Change) -> bool:
    if change.area == "program":
        return change.old is None
    if change.area == "mode" and change.key.startswith("/opt/cni/bin/"):
        return change.old is None and change.new == "root:root 0755"
    # The kernel takes neither "512k" nor "unlimited".
    if change.area == "sysctl" and not (change.new or "").isdigit():
        return False
    unset = _USUAL_OPEN_FILES if _DAEMONS_OPEN_FILES.fullmatch(change.name) else None
    old, new = amount(change.old or unset), amount(change.new)
    return any(
        re.fullmatch(names, change.name) and 0 < old < new <= most
        for names, most in _CAPACITIES.items()
        if old is not None and new is not None
    )


def is_new_default(change: Change) -> bool:
    """The caller sees to it that no changed file of the image names the setting."""
    old, new, key = change.old, change.new, change.key
    if change.name.startswith(GATE):
        was_on = old == "true" == change.before.defaults.get(key)
        is_gone = change.after.defaults and new is None
        return bool(was_on and is_gone) and change.is_new_release(KUBERNETES, 2)
    # An older record does not say what its image sets, and a patch release seldom adds a setting.
    parts = 3 if change.after.sources else 2
    if change.is_set or not change.is_new_release(change.program, parts):
        return False
    if new is None:
        return old in ZERO
    if _EXPOSES.search(key) or _FORBIDS.search(key):
        return old is None and new == "false"
    return old is None or (old, new) == ("false", "true") or new.startswith(f"{old}:")
