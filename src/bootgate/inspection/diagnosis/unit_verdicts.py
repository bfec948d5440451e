"""Whether a unit that did not come up would also fail on a machine. Its cause decides."""

import itertools
import re
from typing import Literal, NamedTuple

from bootgate.inspection import logs
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.boot import Boot, Trouble
from bootgate.inspection.subjects.machine import Machine
from bootgate.inspection.subjects.units import DAEMONS, needs

_RESTARTS, _STEADY_SECONDS, _LONGEST_WATCH, _JOURNAL_SECONDS = 3, 10, 60, 3
_ERROR = re.compile(
    r"(?i)^(?!.*(invalid argument|syntax error)).*(not (permitted|supported|found|superuser)|denied"
    r"|read-only file ?system|no such|unknown|cannot|could not|unable|does not exist|fail|error"
    r"|timeout|timed out|must be root|subdomainfs|SELinux is disabled|status=2\d\d/)"
)
_FILESYSTEMS = (
    "9p|autofs|binfmt_misc|bpf|btrfs|ceph|cifs|configfs|debugfs|efivarfs|erofs|ext[234]|f2fs|fuse"
    "|fusectl|gfs2|hugetlbfs|iso9660|lustre|nfs[4d]?|ocfs2|pstore|resctrl|rpc_pipefs|securityfs"
    "|selinuxfs|smb3|squashfs|tracefs|vfat|virtiofs|xfs|zfs"
)


class _Need(NamedTuple):
    """Something that a machine gives a unit, and that a container cannot."""

    what: str
    # An error that shows that it was asked for.
    sign: str
    # On a machine too it takes this capability, and this setting of a unit forbids it.
    capability: str = ""
    unless: str = ""


_CLOCK = r"adjtime|settime|set (the )?(date|time)|hardware clock|CAP_SYS_TIME"
_AUDIT = r"audit[^/]*(not (permitted|supported)|daemon pid)|sending [\w ]+ request \("
_MODULE = r"modprobe: (FATAL|ERROR)|(insert|find|load) (kernel )?module|/lib/modules"
_SETTING = r"(?<![\w/])/(proc/)?sys/|sysctl: (setting|permission denied on) key"
_DEVICE = r"^(?!.*denied).*((?<![\w/])/dev/(?!shm|null|zero|std|fd|log|tcp|udp|u?random)|NETLINK_)"
_LIMIT = r"status=\d+/(NICE|LIMITS|OOM_ADJUST|IOPRIO|SETSCHEDULER|CAPABILITIES)"
# An answer from it, such as a 404, would be the same on a machine.
_METADATA = (
    r"^(?=.*(169\.254\.169\.254|fd00:ec2::254|168\.63\.129\.16|metadata\.google\.internal))"
    r".*(connect|unreachable|no route|timeout|timed out|deadline|resolve|lookup)"
)
# A container's only link is a veth called eth0.
_CARD = (
    r"^(?=.*\b(en[opsx]\d\w*|eth[1-9]|ib\d)\b).*(find device|no such device|does not exist)"
    r"|(netlink error|(ring|channel|coalesce) \w+): operation not supported"
)
# On a machine, the kernel refuses root nothing but a protected file.
_ANY_RIGHT = r"^(?!.*(ch(own|mod|attr|grp)|kill|ownership|\W/\w)).*operation not permitted"
_NEEDS = (
    _Need("the clock", _CLOCK, "cap_sys_time", "ProtectClock"),
    _Need("the audit system", _AUDIT, "cap_audit_control"),
    _Need("kernel modules", _MODULE, "cap_sys_module", "ProtectKernelModules"),
    _Need("swap", r"swapo(n|ff)\b.*not (permitted|superuser)", "cap_sys_admin"),
    _Need("the kernel's settings", _SETTING, "cap_sys_admin", "ProtectKernelTunables"),
    _Need("a device", _DEVICE, "", "PrivateDevices"),
    _Need("a filesystem that this kernel lacks", rf"unknown filesystem type '({_FILESYSTEMS})'"),
    _Need("higher limits than the host allows", _LIMIT),
    _Need("a link that the engine does not manage", r"waiting for network connectivity"),
    _Need("a network card", _CARD, "cap_net_admin", "PrivateNetwork"),
    _Need("a cloud's metadata service", _METADATA, "", "PrivateNetwork"),
    _Need("AppArmor or SELinux", r"--subdomainfs|SELinux is disabled", "cap_mac_admin"),
    _Need("a registry", r"(resolve reference|pull and unpack).*(lookup |network is unreachable)"),
    # Said to root, by a program such as auditctl that looks at its capabilities.
    _Need("a capability that container nodes lack", r"must be root", "cap_audit_control"),
    # A unit that gives up some of root's capabilities hardly keeps this one.
    _Need("a right that no container has", _ANY_RIGHT, "cap_sys_boot", "ProtectClock"),
)
_OF_A_MACHINE = re.compile(
    r"Assert(Virtualization|Capability|Security|Kernel\w+|Firmware|\w+=[|!]*/(sys|proc|dev)/)"
)
# What a program says as it gives up or goes on, after the error itself.
_PARTING = re.compile(
    r"(?i)^(\S+ ){0,5}(exiting|aborting|giving up|terminating)\W*$|was an error in line|dmesg\(1\)"
    r"|^(no rules|\w+ \d+|[\w.-]+ = .*|\* Applying .*|.* pid\W?\d+ started\W*)$"
)
# A container cannot show which modules and devices a machine has. But a name that is a slip of
# the hand away from one of these, and is none of them, exists on no machine.
_USUAL = """
    br_netfilter overlay nf_conntrack ip_tables iptable_filter iptable_mangle iptable_nat
    dm_multipath dm_crypt dm_snapshot dm_thin_pool iscsi_tcp nvme_tcp nvmet_tcp nvme_fabrics
    wireguard openvswitch vfio_pci nvidia /dev/watchdog /dev/net/tun /dev/mapper/control
    /dev/loop-control /dev/nvidiactl /dev/disk/by-id /dev/disk/by-path /dev/disk/by-label
    /dev/disk/by-partlabel /dev/disk/by-uuid /dev/disk/by-partuuid
"""
_NAMED = re.compile(r"(?<=[Mm]odule )'?([\w-]+)|(/dev/(?:disk/|net/|mapper/)?[\w-]+)")
_RUN_STARTS = re.compile(r"Start(ed|ing) ")


class Verdict(NamedTuple):
    # An unsettled unit is between two starts, or has not yet run for as long as it did before.
    kind: Literal["failed", "unsettled", "not covered"]
    why: str
    # A daemon has ended in a container, and no error of its own has reached the journal.
    silent: bool = False


def judge(node: Snapshot) -> dict[str, Verdict]:
    """By unit. One that only waits for a unit that fails is named with that one."""
    troubles = node[Boot].troubles
    verdicts = {
        name: found
        for name, trouble in troubles.items()
        if (found := (_never_started if trouble.given_up else _started)(node, name, trouble))
    }
    for name, trouble in troubles.items():
        if trouble.given_up != "dependency" or not _is_meant_to_run(trouble):
            continue
        roots = [root for root in _needed(name, troubles) if root in verdicts]
        blocking = [root for root in roots if verdicts[root].kind != "not covered"]
        defects = trouble.defects + _slips(" ".join(map(_device, needs(trouble.unit))))
        if defects or not roots:
            why = "; ".join(defects) or "a unit that it requires did not start"
            verdicts[name] = Verdict("failed", f"was never started: {why}")
        elif not blocking:
            verdicts[name] = Verdict(
                "not covered", f"it requires {roots[-1]}, which needs a machine"
            )
        for root in blocking:
            why = f"{verdicts[root].why}; so {name} was never started"
            verdicts[root] = verdicts[root]._replace(why=why)
    # A device is named with the units that need it.
    return {name: found for name, found in verdicts.items() if not name.endswith(".device")}


def _never_started(node: Snapshot, name: str, trouble: Trouble) -> Verdict | None:
    in_container = bool(node[Machine].container)
    if name.endswith((".device", ".swap", ".automount")) and in_container:
        return Verdict("not covered", "a container has no such device")
    if trouble.given_up == "dependency" or not _is_meant_to_run(trouble):
        return None
    why = ", ".join((*trouble.defects, *(f"{line} does not hold" for line in trouble.unmet)))
    excused = trouble.unmet and all(map(_OF_A_MACHINE.match, trouble.unmet))
    if in_container and excused and not trouble.defects:
        return Verdict("not covered", f"it needs a machine: {why}")
    return Verdict("failed", f"was never started: {why or trouble.given_up}")


def _started(node: Snapshot, name: str, trouble: Trouble) -> Verdict | None:
    unit, lines = trouble.unit, node[Boot].log(name)
    is_daemon = name.removesuffix(".service") in DAEMONS
    failed = unit["ActiveState"] == "failed"
    between = unit["SubState"].startswith("auto-restart") and unit["Result"] != "success"
    shaky = unit["ActiveState"] != "inactive" and not is_daemon and _is_young(lines, node.now)
    if not (failed or between or shaky):
        return None
    said, ending = _last_run(lines)
    misspelt = node[Boot].misspelt_sysctls.items()
    defects = trouble.defects + [f"the kernel has {x}" for p, x in misspelt if p in "".join(said)]
    errors = [*said[-1:], *ending[-1:]]
    # Tests kill the two daemons, so an excuse holds only for a command that prepares their start.
    excusable = not is_daemon or "".join(ending[-1:]).startswith("Control process")
    need = node[Machine].container and excusable and not defects and _lacks(trouble, errors)
    # Only now, since the cause comes last in an error of Go's.
    errors = [each[:300] for each in errors]
    if need and not (defects := _slips(errors[0])):
        return Verdict("not covered", f"it needs {need}: {errors[0]}")
    restarts = int(unit.get("NRestarts") or 0)
    how = f"has failed ({unit['Result']})" if failed else f"keeps failing ({restarts} restarts)"
    # Its last words may still be on their way to the journal.
    fresh = bool(lines) and node.now - lines[-1].time < _JOURNAL_SECONDS
    sure = defects or (failed and not fresh) or (between and restarts >= _RESTARTS)
    why = f"{how}: {'; '.join((*defects, *errors))}".removesuffix(": ")
    ended = failed and unit.get("Type", "oneshot") != "oneshot" and not (defects or is_daemon)
    # From 200 on, the status is systemd's own, and tells why.
    told = any(map(_ERROR.search, said)) or re.search(r"status=2\d\d/", "".join(ending))
    silent = ended and bool(node[Machine].container) and not told
    return Verdict("failed" if sure else "unsettled", why, silent)


def _slips(text: str) -> list[str]:
    """The modules and devices that it names, and that are misspelt."""
    found = []
    for module, device in _NAMED.findall(text):
        # Digits tell real ones apart, and modprobe takes a dash for an underscore.
        name = re.sub(r"\d", "", device or module.replace("-", "_"))
        meant = [each for each in _USUAL.split() if is_a_slip(name, each)]
        if meant and name not in _USUAL.split():
            found.append(f"{device or module} is probably meant to be {meant[0]}")
    return found


def is_a_slip(name: str, meant: str) -> bool:
    """A letter is added, lost, changed or moved. Digits tell real names apart."""
    one, other = (re.sub(r"\d", "", each) for each in (name, meant))
    return one != other and bool(_shortened(one) & _shortened(other))


def _shortened(name: str) -> set[str]:
    return {name, *(name[:at] + name[at + 1 :] for at in range(len(name)))}


def _device(unit: str) -> str:
    return "/" + unit.replace("-", "/").replace(r"\x2d", "-") if unit.endswith(".device") else ""


def _is_meant_to_run(trouble: Trouble) -> bool:
    return trouble.unit["UnitFileState"] == "enabled"


def _needed(name: str, troubles: dict[str, Trouble]) -> list[str]:
    """The units in trouble that it requires, however indirectly."""
    found = [name]
    for each in found:
        found += [x for x in needs(troubles[each].unit) if x in troubles and x not in found]
    return found[1:]


def _is_young(lines: list[logs.Line], now: float) -> bool:
    """It runs again after a crash, and has not yet outlasted the run that crashed."""
    ends = [line.time for line in lines if "Failed with result" in line.text]
    starts = [line.time for line in lines if _RUN_STARTS.match(line.text)]
    if not ends:
        return False
    lasted = ends[-1] - max((time for time in starts if time < ends[-1]), default=ends[-1])
    return now - max([ends[-1], *starts]) < min(_STEADY_SECONDS + 1.5 * lasted, _LONGEST_WATCH)


def _last_run(lines: list[logs.Line]) -> tuple[list[str], list[str]]:
    """What the unit said in the last run that ended, and how systemd saw its processes end."""
    runs: list[list[logs.Line]] = [[]]
    for line in lines:
        runs += [[]] if "Scheduled restart job" in line.text else []
        runs[-1] += [line] if line.text.strip() else []
    run = next((r for r in reversed(runs) if any("status=" in x.text for x in r)), runs[-1])
    said = [x.text for x in run if x.program != "systemd" and not _PARTING.search(x.text)]
    ending = [x.text for x in run if x.program == "systemd" and "status=" in x.text]
    return [logs.plain(text)[:2000] for text in said], [x.partition(": ")[2] for x in ending]


def _lacks(trouble: Trouble, errors: list[str]) -> str:
    unit = trouble.unit
    has_user = unit.get("User", "") not in ("", "root", "0") or unit.get("DynamicUser") == "yes"
    is_root = trouble.privileged or not has_user
    # What it would have on a machine.
    held = unit.get("CapabilityBoundingSet" if is_root else "AmbientCapabilities")
    for error, need in itertools.product(filter(_ERROR.search, errors), _NEEDS):
        allowed = (held is None or need.capability in held) and unit.get(need.unless) != "yes"
        if allowed and re.search(need.sign, error, re.IGNORECASE):
            return need.what
    return ""
