"""A node's scheduled jobs, and which of them bootgate may start ahead of their time."""

import re

from bootgate.workloads.node import Node

_UPKEEP = re.compile(
    r"\b(apt|dnf|yum|zypper|snapd|fwupd|unattended|sysupdate|ostree|bootc|update-notifier|motd"
    r"|man-db|dpkg|[mp]locate|ua-timer|apport|fstrim|e2scrub|xfs_scrub|mdcheck|mdadm|mdmonitor|raid"
    r"|btrfs|zfs|zfsutils)(\b|_)"
)
# What a command reads or deletes says nothing of what it is.
_DATA = re.compile(r"(?<![\w.-])/(var|tmp|run)/[^\s;&|]*")
_PROGRAMS = r"apt(-get)?|aptitude(-curses)?|unattended-upgrades?|(micro|t)?dnf(-?[0-9])?|yum|zypper"
_PROGRAMS += "|fstrim"
_CALL = re.compile(rf"(?<![\w./-])((/usr)?/s?bin/)?({_PROGRAMS})(?![\w./-])")
NOT_SWITCHED_OFF = "bootgate could not switch off"
# Any script may call these, so they do nothing until this shell ends. A link may lead to BusyBox,
# and so may /bin/true.
WITHOUT_UPKEEP = f"""
stub=$(mktemp) off=; trap '[ -z "$off" ] || umount -l $off; rm -f "$stub"' EXIT
trap 'exit 143' HUP TERM PIPE
echo '#!/bin/sh' >"$stub"; chmod 755 "$stub"; chcon -t bin_t "$stub" 2>/dev/null
for file in $(find /usr/bin /usr/sbin /bin /sbin -maxdepth 1 -type f | grep -E '/({_PROGRAMS})$')
do
    mount --bind "$stub" "$file" && off="$off $file" && mount -o remount,bind,exec "$file" ||
        {{ echo "{NOT_SWITCHED_OFF} $file"; exit 1; }}
done
"""


def is_upkeep(what: str) -> bool:
    """Of a unit's name or a command: it updates packages or their indexes, or looks after disks.

    Images switch these off in any way that works. bootgate never runs them, since updates would
    change the image under test, and a container's disks are its host's.
    """
    return bool(_UPKEEP.search(_DATA.sub("", what)))


def is_partly_upkeep(command: str) -> bool:
    """It does other work too. A package's own line may first look whether its program is there."""
    parts = (part.strip() for part in re.split(r";|&&|\|\|", command))
    others = (part for part in parts if part and not is_upkeep(part))
    has_other_work = any(not re.match(r"(test|if|fi|command)\b|\[", part) for part in others)
    return is_upkeep(command) and has_other_work


def without_upkeep(command: str) -> str:
    """What it comes to after WITHOUT_UPKEEP."""
    return _CALL.sub("true", command)


def services(node: Node) -> list[str]:
    script = "systemctl list-units --type=timer --state=waiting,running --plain --no-legend"
    timers = (line.split()[0] for line in node.shell.run(script).stdout.splitlines())
    return [node.unit(timer).show("Unit")["Unit"] for timer in timers]


def may_run(what: str) -> bool:
    """Of a unit or a command. anacron itself would run its table much later, and all of it."""
    return not (is_upkeep(what) or re.search(r"^\S*anacron\b|\bbootgate\b", what))
