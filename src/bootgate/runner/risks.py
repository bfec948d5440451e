"""Which scenarios a change to an image puts at risk, so that `--fail-fast` can begin with them."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import pytest

from bootgate.runner import marks

_AT_RISK = pytest.StashKey[bool]()
# With more, as in a new release, the broad checks are as likely to fail as any.
_MOST_PARTS = 3


class Part(NamedTuple):
    """Patterns for its files in an image, and for the ids of the tests that depend on them."""

    files: str
    tests: str


PARTS = {
    "the daemons' units": Part(
        r"/(kubelet|containerd)\.service", r"test_crashes\.py|test_restarts\.py|test_enabled\.py"
    ),
    "the runtime": Part(
        r"/etc/containerd/|/(containerd|runc|crun)$|/containerd\.service\.d/",
        r"test_pulls\.py|test_security_contexts\.py|test_limits\.py|test_agents\.py",
    ),
    "the kubelet": Part(
        r"/kubelet($|/|\.service\.d/)|/etc/kubernetes/",
        r"test_exposure\.py|test_agents\.py|test_streams\.py|test_metrics\.py|test_limits\.py",
    ),
    "scheduled jobs": Part(r"/cron|\.timer|/tmpfiles\.d/|/logrotate", r"scheduled_jobs"),
    "other units": Part(
        r"/systemd/(system/(?!.*(kubelet|containerd)\.service)|[^/]*\.conf)",
        r"test_enabled\.py|other_daemons|test_running_pods_keep",
    ),
    "the network": Part(
        r"/systemd/network|NetworkManager|netplan|sysctl|modules|modprobe|tables|firewall|ufw|/cni/",
        r"test_traffic\.py|test_node_ports\.py|test_dns\.py|other_daemons",
    ),
    "mounts": Part(r"/fstab|\.mount", r"test_volumes\.py|test_agents\.py"),
    "access": Part(r"/ssh/|/sudoers|/pki/", r"test_exposure\.py"),
}


def changed_parts(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Between two images' inventories. None if there are too many to tell anything."""
    paths = [path for path in {*old, *new} if old.get(path) != new.get(path)]
    parts = [name for name in PARTS if any(re.search(PARTS[name].files, path) for path in paths)]
    return parts if len(parts) <= _MOST_PARTS else []


def mark(items: Iterable[pytest.Item], parts: Collection[str]) -> None:
    for item in items:
        name = marks.identify(item)
        item.stash[_AT_RISK] = any(re.search(PARTS[part].tests, name) for part in parts)


def is_at_risk(item: pytest.Item) -> bool:
    return item.stash.get(_AT_RISK, False)
