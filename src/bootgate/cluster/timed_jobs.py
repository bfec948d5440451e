"""A node's scheduled jobs, and which of them bootgate may start ahead of their time."""

import re

from bootgate.workloads.node import Node

_UPKEEP = re.compile(
    r"\b(apt|dnf|yum|zypper|snapd|fwupd|unattended|sysupdate|ostree|bootc|update-notifier|motd"
    r"|man-db|dpkg|[mp]locate|ua-timer|apport|fstrim|e2scrub|xfs_scrub|mdcheck|mdadm|mdmonitor|raid"
    r"|btrfs|zfs|zfsutils)(\b|_)"
)


def is_upkeep(what: str) -> bool:
    """Of a unit's name or a command: it updates packages or their indexes, or looks after disks.

    Images switch these off in any way that works. bootgate never runs them, since updates would
    change the image under test, and a container's disks are its host's.
    """
    return bool(_UPKEEP.search(what))


def is_partly_upkeep(command: str) -> bool:
    """It does other work too. A package's own line may first look whether its program is there."""
    parts = (part.strip() for part in re.split(r";|&&|\|\|", command))
    others = (part for part in parts if part and not is_upkeep(part))
    has_other_work = any(not re.match(r"(test|if|fi|command)\b|\[", part) for part in others)
    return is_upkeep(command) and has_other_work


def services(node: Node) -> list[str]:
    script = "systemctl list-units --type=timer --state=waiting,running --plain --no-legend"
    timers = (line.split()[0] for line in node.shell.run(script).stdout.splitlines())
    return [node.unit(timer).show("Unit")["Unit"] for timer in timers]


def may_run(what: str) -> bool:
    """Of a unit or a command. anacron itself would run its table much later, and all of it."""
    return not (is_upkeep(what) or re.search(r"^\S*anacron\b|\bbootgate\b", what))
