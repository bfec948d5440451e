"""The kernel's settings: those that the image sets or changes, and those that cap a workload."""

import re

from bootgate.inspection.behaviour.readers.subject import Subject
from bootgate.report.behaviour import Area

# Machine-wide limits, with what a kernel starts with at the least. A container node has its
# host's, which say nothing about the image, so there the image's own files are what counts.
MACHINE_LIMITS = {
    "fs.aio-max-nr": "65536",
    "fs.file-max": "1048576",
    "fs.inotify.max_queued_events": "16384",
    "fs.inotify.max_user_instances": "128",
    "fs.inotify.max_user_watches": "8192",
    "fs.nr_open": "1048576",
    "kernel.keys.maxkeys": "200",
    "kernel.pid_max": "32768",
    "kernel.threads-max": "32768",
    "net.core.netdev_max_backlog": "1000",
    "net.core.rmem_max": "212992",
    "net.core.wmem_max": "212992",
    "net.ipv4.neigh.default.gc_thresh3": "1024",
    "net.netfilter.nf_conntrack_max": "65536",
    "user.max_user_namespaces": "15000",
    "vm.max_map_count": "65530",
}
NETWORK_LIMITS = (
    "net.core.somaxconn",
    "net.ipv4.ip_default_ttl",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_max_syn_backlog",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_wmem",
    "net.ipv6.conf.all.disable_ipv6",
)
# The kernel sizes these by the machine's memory.
_BY_MEMORY = re.compile(r"file-max|threads-max|max_user_watches|conntrack_max|user\.max_|tcp_")
# Counters, keys, and what belongs to one interface.
_LEFT_OUT = re.compile(r"(_count|_key|_secret)$|\.(conf|neigh)\.(?!all\.|default\.)")
_NETWORK = "cd /proc/sys && grep -rs '' net; true"
_CONFIGURED = """
for program in /usr/lib/systemd/systemd-sysctl /lib/systemd/systemd-sysctl; do
    [ -x $program ] && exec $program --cat-config
done
cat /usr/lib/sysctl.d/*.conf /etc/sysctl.d/*.conf /etc/sysctl.conf 2>/dev/null; true
"""


def read(subject: Subject) -> Area:
    configured = _parsed(subject.lines(_CONFIGURED), "=")
    fresh, live = _fresh(subject), _parsed(subject.lines(_NETWORK), ":")
    area = _changed(live, fresh)
    if subject.is_container:
        area.values |= MACHINE_LIMITS
        # What took effect is as the node has it now; the rest, as it would be on a machine.
        area.values |= {
            name: value
            for name, value in configured.items()
            if name in MACHINE_LIMITS or live.get(name) == fresh.get(name)
        }
    else:
        paths = [name.replace(".", "/") for name in (*MACHINE_LIMITS, *configured)]
        script = "cd /proc/sys && grep -sH '' -- \"$@\"; true"
        area.values |= _parsed(subject.lines(script, *paths), ":")
        area.inherited = [name for name in area.values if _BY_MEMORY.search(name)]
    area.inherited = [name for name in area.inherited if name not in configured]
    return area


def of_pod(subject: Subject, pid: str) -> Area:
    lines = subject.lines('nsenter --target "$1" --net sh -c "$2"', pid, _NETWORK)
    return _changed(_parsed(lines, ":"), _fresh(subject))


def _fresh(subject: Subject) -> dict[str, str]:
    """What this kernel gives a new network namespace."""
    return _parsed(subject.lines('unshare --net sh -c "$1"', _NETWORK), ":")


def _changed(live: dict[str, str], fresh: dict[str, str]) -> Area:
    changed = {name: value for name, value in live.items() if fresh.get(name, value) != value}
    untouched = [name for name in NETWORK_LIMITS if name in live and name not in changed]
    return Area(values=changed | {name: live[name] for name in untouched}, inherited=untouched)


def _parsed(lines: list[str], separator: str) -> dict[str, str]:
    found = {}
    for key, _, value in (line.partition(separator) for line in lines):
        name = key.strip().removeprefix("-").replace("/", ".")
        if re.fullmatch(r"[\w.*-]+", name) and value.strip() and not _LEFT_OUT.search(name):
            words = value.split()
            # Such as a core_pattern that pipes to a program: its arguments are free text.
            found[name] = words[0] if words[0].startswith("|") else " ".join(words)
    return found
