"""The scheduled jobs that maintain a machine, and that are not a node's business."""

import re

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
