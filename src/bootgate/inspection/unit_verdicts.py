"""Whether a unit that did not come up would also fail on a machine. Its cause decides."""

import re
from typing import Literal, NamedTuple

from bootgate.inspection import logs
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.boot import Boot, Trouble
from bootgate.inspection.subjects.machine import Machine
from bootgate.inspection.subjects.units import DAEMONS

_RESTARTS, _STEADY_SECONDS, _LONGEST_WATCH = 3, 10, 60
_ERROR = re.compile(
    r"(?i)not (permitted|supported|found|superuser)|denied|read-only file ?system|no such|unknown"
    r"|cannot|could not|unable|nonexistent|does not exist|fail|error|timeout|status=2\d\d/"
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
    # On a machine too it takes root, or this capability; and none of these settings.
    capability: str = ""
    unless: tuple[str, ...] = ()


_NEEDS = (
    _Need(
        "the clock",
        r"adjtime|settime|set (the )?(date|time)|hardware clock|CAP_SYS_TIME",
        "cap_sys_time",
        ("ProtectClock",),
    ),
    _Need(
        "the audit system",
        r"audit\w*\b[^/]*(not permitted|status request|daemon pid|not supported)"
        r"|sending \w+ \w*\W?request",
        "cap_audit_control",
    ),
    _Need(
        "kernel modules",
        r"modprobe: (FATAL|ERROR)|(insert|find|load) module|/lib/modules",
        "cap_sys_module",
        ("ProtectKernelModules",),
    ),
    _Need(
        "swap", r"swapo(n|ff)\b.*not (permitted|superuser)|swapon failed: invalid", "cap_sys_admin"
    ),
    _Need(
        "the kernel's settings",
        r"(?<![\w/])/(proc/)?sys/|sysctl: (setting|permission denied on) key",
        "cap_sys_admin",
        ("ProtectKernelTunables",),
    ),
    _Need(
        "a device",
        r"(?<![\w/])/dev/(?!shm|null|zero|std|fd|log|tcp|udp|u?random)|NETLINK_\w+",
        "",
        ("PrivateDevices",),
    ),
    _Need("a filesystem that this kernel lacks", rf"unknown filesystem type '({_FILESYSTEMS})'"),
    _Need(
        "higher limits than the host allows",
        r"status=(201/NICE|205/LIMITS|206/OOM_ADJUST|211/IOPRIO|214/SETSCHEDULER|218/CAPABILITIES)",
    ),
    _Need("a link that the engine does not manage", r"waiting for network connectivity"),
    _Need("a registry", r"(resolve reference|pull and unpack).*(lookup |network is unreachable)"),
)
_OF_A_MACHINE = re.compile(
    r"Assert(Virtualization|Capability|Security|Kernel\w+|Firmware|\w+=[|!]*/(sys|proc|dev)/)"
)
# What a program says as it gives up, after the error itself.
_PARTING = re.compile(r"(?i)\bexiting\b|there was an error in line|dmesg\(1\)|no rules|^\w+ \d+$")
_RUN_ENDS = re.compile(r"Failed with result")


class Verdict(NamedTuple):
    # An unsettled unit is between two starts, or has not yet run for as long as it did before.
    kind: Literal["failed", "unsettled", "not covered"]
    why: str


def judge(node: Snapshot) -> dict[str, Verdict]:
    """By unit. One that only waits for a unit that fails is named with that one."""
    troubles = node[Boot].troubles
    verdicts = {name: found for name in troubles if (found := _own(node, name, troubles[name]))}
    for name, trouble in troubles.items():
        if trouble.given_up != "dependency" or not _is_meant_to_run(trouble):
            continue
        roots = [root for root in _needed(name, troubles) if root in verdicts]
        blocking = [root for root in roots if verdicts[root].kind != "not covered"]
        if trouble.defects or not roots:
            why = "; ".join(trouble.defects) or "a unit that it requires did not start"
            verdicts[name] = Verdict("failed", f"was never started: {why}")
        elif not blocking:
            verdicts[name] = Verdict(
                "not covered", f"it requires {roots[0]}, which needs a machine"
            )
        for root in blocking:
            kind, why = verdicts[root]
            verdicts[root] = Verdict(kind, f"{why}; so {name} was never started")
    return verdicts


def _own(node: Snapshot, name: str, trouble: Trouble) -> Verdict | None:
    unit, in_container = trouble.unit, bool(node[Machine].container)
    if trouble.given_up == "timeout" and name.endswith(".device"):
        return (
            Verdict("not covered", "a container has no such device")
            if in_container
            else Verdict("failed", "never appeared")
        )
    if trouble.given_up:
        if trouble.given_up == "dependency" or not _is_meant_to_run(trouble):
            return None
        if in_container and _OF_A_MACHINE.match(trouble.unmet) and not trouble.defects:
            return Verdict("not covered", f"it needs a machine: {trouble.unmet}")
        return Verdict("failed", f"was never started ({trouble.unmet or trouble.given_up})")
    lines, restarts = node[Boot].log(name), int(unit.get("NRestarts") or 0)
    failed = unit["ActiveState"] == "failed"
    between = unit["SubState"].startswith("auto-restart") and unit["Result"] != "success"
    if not (failed or between or _may_crash_again(node, name, trouble, lines)):
        return None
    said, ending = _last_run(lines)
    words = [*trouble.defects, *said[-1:], *ending[-1:]]
    words += [
        f"the kernel has {x}"
        for path, x in node[Boot].misspelt_sysctls.items()
        if path in "".join(said)
    ]
    sound = (
        len(words) == len(said[-1:] + ending[-1:]) and name.removesuffix(".service") not in DAEMONS
    )
    if in_container and sound and (need := _lacks(trouble, [*said[-1:], *ending[-1:]])):
        return Verdict("not covered", f"it needs {need}: {(said or ending)[-1]}")
    how = (
        f"has failed ({unit['Result']})"
        if failed
        else f"keeps failing, with {restarts} restart(s) so far"
    )
    sure = failed or (between and (restarts >= _RESTARTS or bool(trouble.defects)))
    return Verdict(
        "failed" if sure else "unsettled", f"{how}: {'; '.join(words)}".removesuffix(": ")
    )


def _is_meant_to_run(trouble: Trouble) -> bool:
    return trouble.unit["UnitFileState"] == "enabled"


def _needed(name: str, troubles: dict[str, Trouble]) -> list[str]:
    """The units in trouble that it requires, however indirectly."""
    found = [name]
    for each in found:
        named = " ".join(troubles[each].unit[key] for key in ("Requires", "Requisite", "BindsTo"))
        found += [other for other in named.split() if other in troubles and other not in found]
    return found[1:]


def _may_crash_again(node: Snapshot, name: str, trouble: Trouble, lines: list[logs.Line]) -> bool:
    """It runs again after a crash, and has not outlasted its last run. Tests kill the daemons."""
    ends = [line.time for line in lines if _RUN_ENDS.search(line.text)]
    if (
        not ends
        or name.removesuffix(".service") in DAEMONS
        or trouble.unit["ActiveState"] == "inactive"
    ):
        return False
    starts = [x.time for x in lines if x.time < ends[-1] and x.text.startswith("Start")]
    lasted = ends[-1] - starts[-1] if starts else 0
    since = max((x.time for x in lines if x.text.startswith("Start")), default=ends[-1])
    return node.now - since < min(_STEADY_SECONDS + 1.5 * lasted, _LONGEST_WATCH)


def _last_run(lines: list[logs.Line]) -> tuple[list[str], list[str]]:
    """What the unit said in the last run that failed, and how systemd saw its processes end."""
    ends = [0, *(x.time + 0.05 for x in lines if _RUN_ENDS.search(x.text))]
    start, end = ends[-2:] if len(ends) > 1 else (0, float("inf"))
    run = [x for x in lines if start < x.time <= end and x.text.strip()]
    said = [x.text for x in run if x.program != "systemd" and not _PARTING.search(x.text)]
    ending = [
        x.text.partition(": ")[2] for x in run if x.program == "systemd" and "status=" in x.text
    ]
    return [logs.plain(text)[:300] for text in said], ending


def _lacks(trouble: Trouble, errors: list[str]) -> str:
    unit = trouble.unit
    is_root = trouble.privileged or (
        unit.get("User", "") in ("", "root", "0") and unit.get("DynamicUser") != "yes"
    )
    for error in errors:
        for need in _NEEDS if _ERROR.search(error) else ():
            held = unit.get(
                "CapabilityBoundingSet" if is_root else "AmbientCapabilities", need.capability
            )
            confined = any(unit.get(key) == "yes" for key in need.unless)
            if (
                re.search(need.sign, error, re.IGNORECASE)
                and need.capability in held
                and not confined
            ):
                return need.what
    # On a machine, the kernel refuses nothing but a protected file to root with all its rights.
    unconfined = is_root and "cap_sys_boot" in unit.get("CapabilityBoundingSet", "cap_sys_boot")
    refused = [e for e in errors if "operation not permitted" in e.lower()]
    if (
        unconfined
        and refused
        and not re.search(r"(?i)ch(own|mod|attr|grp)|kill|ownership|\W/\w", refused[0])
    ):
        return "a right that no container has"
    return ""
