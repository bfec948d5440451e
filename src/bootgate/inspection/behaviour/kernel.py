"""The sysctls that the image sets or changes, and those that cap a workload."""

import re

from bootgate.inspection.behaviour import secrecy
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.host_share import HostShare
from bootgate.inspection.subjects.machine import Machine
from bootgate.inspection.subjects.sysctls import OF_A_LINK, Sysctls
from bootgate.report.behaviour import Area

# Machine-wide limits, with what a kernel starts with at the least. A container node has its
# host's, which say nothing about the image, so there the image's own files are what counts.
_MACHINE_LIMITS = {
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
# Recorded even where nothing changed them, since hosts hand down different values.
_ALWAYS = re.compile(
    r"net\.core\.somaxconn|net\.unix\.max_dgram_qlen|net\.bridge\.bridge-nf-call-ip6?tables"
    r"|net\.ipv4\.(ip_(default_ttl|forward|local_port_range|unprivileged_port_start)"
    r"|ping_group_range|tcp_(max_syn_backlog|[rw]mem))"
    r"|net\.ipv[46]\.conf\.(all|default)\."
    r"(forwarding|rp_filter|accept_redirects|route_localnet|disable_ipv6)"
)
# The kernel sizes these by the machine's memory.
_BY_MEMORY = re.compile(r"file-max|threads-max|max_user_watches|conntrack_max|user\.max_")


def sysctls(node: Snapshot) -> Area:
    own = node[Sysctls]
    configured = {name: line.value for name, line in own.configured.items()}
    at_start = node[HostShare].sysctls or own.fresh
    area = network(own.every, at_start)
    if node[Machine].container:
        area.values |= _MACHINE_LIMITS
        for name, value in configured.items():
            # What took effect is as the node has it now; the rest, as it would be on a machine.
            if name in _MACHINE_LIMITS or own.every.get(name) == at_start.get(name):
                area.values[name] = value
            area.values.setdefault(name, value)
    else:
        area.values |= {n: own.every[n] for n in (*_MACHINE_LIMITS, *configured) if n in own.every}
        area.values |= {name: value for name, value in configured.items() if OF_A_LINK.search(name)}
        # This machine's own kernel is the image's, and only its size is not.
        sized = (name for name in area.values if _BY_MEMORY.search(name) or "tcp_" in name)
        area.given = {}
        area.ceilings = dict.fromkeys(sized, node[HostShare].area.values["memory"])
    for name, line in own.configured.items():
        area.sources[name] = [line.place.partition(":")[0]]
        area.ceilings.pop(name, None)
    area.values = {name: secrecy.shown(name, value) for name, value in area.values.items()}
    return area


def network(live: dict[str, str], at_start: dict[str, str]) -> Area:
    """`at_start` is the network namespace as the host made it."""
    kept = [n for n in at_start if n in live and (live[n] != at_start[n] or _ALWAYS.fullmatch(n))]
    return Area(values={n: live[n] for n in kept}, given={n: at_start[n] for n in kept})
