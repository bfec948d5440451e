"""The node's units, listening ports and programs, and the machine that it was given."""

import ipaddress
import re

from bootgate.inspection.behaviour.readers import pod
from bootgate.inspection.behaviour.readers.subject import Subject
from bootgate.report.behaviour import Area

_DAEMON_PROPERTIES = (
    *("Restart", "KillMode", "Delegate", "OOMScoreAdjust", "TasksMax", "MemoryMax", "MemoryHigh"),
    *("CPUQuotaPerSecUSec", "UMask", "Slice"),
)
# What volumes, networks and node agents call on the node itself.
_PROGRAMS = (
    *("apparmor_parser", "blkid", "conntrack", "crictl", "cryptsetup", "ctr", "ebtables"),
    *("ethtool", "ip6tables", "ipset", "iptables", "iscsiadm", "logrotate", "lvm", "mdadm"),
    *("mkfs.ext4", "mkfs.xfs", "modprobe", "mount.ceph", "mount.cifs", "mount.fuse3"),
    *("mount.glusterfs", "mount.nfs", "multipath", "nft", "nvme", "resize2fs", "socat", "tc"),
    "xfs_growfs",
)
_ENABLED = """
systemctl list-unit-files --state=enabled --no-legend | cut -d ' ' -f 1
cd /etc/systemd/system && for link in *.wants/*@?*.*; do [ -L "$link" ] && echo "${link##*/}"; done
true
"""
_RUNNING = "systemctl list-units --state=running --no-legend --plain | cut -d ' ' -f 1"
# Each listening socket, then the cgroup of the process that holds it.
_LISTENERS = r"""
ss -Hlntup | while read -r protocol _ _ _ local _ users; do
    case $users in *pid=*) pid=${users##*pid=}; pid=${pid%%,*} ;; *) continue ;; esac
    echo "$protocol $local $(grep -s -m 1 -e name=systemd -e '^0::' /proc/$pid/cgroup)"
done
"""
_HOST = """
echo "cgroups=$(stat -fc %T /sys/fs/cgroup)"; echo "cores=$(nproc)"
awk '/^MemTotal/ { printf "memory=%.0fGi\\n", $2 / 1048576 }' /proc/meminfo
if systemd-detect-virt --container --quiet; then
    echo "kernel=$(uname -r)"; echo "engine=$(systemd-detect-virt --container)"
    echo "users=$(awk '{ print $3; exit }' /proc/1/uid_map)"
fi
"""


def host(subject: Subject) -> Area:
    values = dict(line.split("=", 1) for line in subject.lines(_HOST))
    if not subject.is_container:
        # On a machine of its own, the image chooses this.
        del values["cgroups"]
    return Area(values=values, inherited=list(values))


def daemons(subject: Subject) -> Area:
    area, init = Area(), pod.rlimits(subject, "1")
    usual_tasks = subject.lines("systemctl show --value --property=DefaultTasksMax")
    for unit in (subject.node.kubelet, subject.node.containerd):
        shown = unit.show("MainPID", *_DAEMON_PROPERTIES)
        limits = pod.rlimits(subject, shown.pop("MainPID"))
        own = pod.limits_area({name: limits[name] for name in ("nofile", "nproc")}, init)
        # A Go program raises its own soft limit.
        own.values.pop("rlimit.nofile.soft")
        own.inherited += ["TasksMax"] if shown.get("TasksMax") in usual_tasks else []
        area.values |= {f"{unit.name}.{key}": value for key, value in (own.values | shown).items()}
        area.inherited += [
            f"{unit.name}.{key}" for key in own.inherited if key in own.values | shown
        ]
    return area


def units(subject: Subject) -> Area:
    running = {name for name in subject.lines(_RUNNING) if name.endswith(".service")}
    enabled = subject.lines(_ENABLED)
    return Area(values={name: "running" if name in running else "enabled" for name in enabled})


def ports(subject: Subject) -> Area:
    """Those of the node's own units. A pod's are not the image's, nor is a random port."""
    first, last = map(int, subject.lines("cat /proc/sys/net/ipv4/ip_local_port_range")[0].split())
    values: dict[str, str] = {}
    for protocol, local, *cgroup in (line.split() for line in subject.lines(_LISTENERS)):
        address, _, port = local.rpartition(":")
        held_by_a_unit = re.search(r"\.service\b|init\.scope", "".join(cgroup))
        if not held_by_a_unit or "kubepods" in cgroup[0]:
            continue
        # An image may widen that range down over the usual ports; the runtime's is still by chance.
        lowest = first if "containerd" in cgroup[0] else max(first, 32768)
        if lowest <= int(port) <= last:
            continue
        name = f"{protocol}/{port}"
        if values.get(name) != "open":
            values[name] = "loopback only" if _is_local(address) else "open"
    return Area(values=values)


def programs(subject: Subject) -> Area:
    script = 'for name; do command -v "$name" >/dev/null && echo "$name"; done; true'
    return Area(values=dict.fromkeys(subject.lines(script, *_PROGRAMS), "present"))


def _is_local(address: str) -> bool:
    bare = address.partition("%")[0].strip("[]").removeprefix("::ffff:")
    return bare != "*" and ipaddress.ip_address(bare).is_loopback
