"""Whether a value differs because the hosts do.

From what each host was measured to give and to allow, this works out what the baseline's image
would have got on the candidate's host. Only a candidate that got just that is excused.
"""

import re
from typing import Literal

from bootgate.inspection.behaviour.change import Change
from bootgate.inspection.behaviour.quantity import amount, items

# "withheld" is for a limit that the baseline's host capped: what its image asked for is unseen.
Share = Literal["image", "host", "withheld", "unknown"]
# systemd gives a unit a percentage of the machine's tasks.
_TASKS = re.compile(r".*\.(TasksMax|cgroup\.pids)")
# Only cgroup v2 has these, or only a kernel that counts swap.
_BY_CGROUPS = re.compile(r"pod\.cgroup\.(swap|oom.*|memory-throttled-from)")
_BY_ANY_FACT = re.compile(r"(pod|daemon|mount|sysctl)\..*|node\.allocatable\.(?!pods).*")


def share(change: Change) -> Share:
    """Also for equal values: a host that withheld something may hide that the candidate lost it."""
    before, after, key = change.before, change.after, change.key
    given = before.given.get(key), after.given.get(key)
    ceilings = before.ceilings.get(key), after.ceilings.get(key)
    old, new = change.old, change.new
    if old is None or new is None or (None in given and None in ceilings):
        return "unknown" if old != new and _may_be_the_hosts(change) else "image"
    if given[0] == given[1] and ceilings[0] == ceilings[1]:
        return "image"
    if change.area in ("node", "sysctl", "kubelet") and None not in ceilings:
        # It follows the machine's size, and the settings that go into it are compared themselves.
        return "host"
    if change.area == "sysctl" and change.is_set:
        # A file that only the candidate has may set less than its host would have given.
        is_new = key not in before.sources and old == given[0]
        return "unknown" if is_new and (amount(new) or 0) >= (amount(old) or 1) else "image"
    if "mount." in change.name:
        return _of_restrictions(items(old), items(new), *map(items, given))
    if key == "capabilities":
        return _of_capabilities(items(old), items(new), *map(items, ceilings))
    if _TASKS.fullmatch(change.name):
        return _of_tasks(*(amount(each) or 0 for each in (old, new, *ceilings)))
    return _of_value(old, new, given, ceilings)


def _may_be_the_hosts(change: Change) -> bool:
    """For a value whose host's share was not measured on both sides."""
    old, new = change.baseline.host, change.candidate.host
    if old == new:
        return False
    if "capabilities" not in old or "capabilities" not in new:
        return bool(_BY_ANY_FACT.fullmatch(change.name))
    if _BY_CGROUPS.fullmatch(change.name):
        return any(old.get(fact) != new.get(fact) for fact in ("cgroups", "swap-accounting"))
    # A sysctl that no file sets is recorded only where it is not what the host gave.
    return "sysctl." in change.name and not change.is_set and None in (change.old, change.new)


def _of_restrictions(old: set[str], new: set[str], was: set[str], now: set[str]) -> Share:
    expected = (now - (was - old)) | (old - was)
    if new == expected:
        return "host"
    # An image that asks for what its host does anyway looks like one that asks for nothing.
    return "unknown" if new ^ expected <= was ^ now else "image"


def _of_capabilities(old: set[str], new: set[str], was: set[str], now: set[str]) -> Share:
    if (old & now) - new or (new & was) - old:
        return "image"
    return "unknown" if now - was - new else "host"


def _of_tasks(old: float, new: float, was: float, now: float) -> Share:
    percentages = (each for each in range(1, 101) if was * each // 100 == old)
    return "host" if any(now * each // 100 == new for each in percentages) else "image"


def _of_value(
    old: str, new: str, given: tuple[str | None, str | None], ceilings: tuple[str | None, ...]
) -> Share:
    was, now = map(amount, ceilings)
    was_capped = was is not None and amount(old) == was
    if old == given[0] and new == given[1]:
        return "host"
    if was_capped and now is not None and was is not None and now > was:
        return "host" if amount(new) == now else "image" if (amount(new) or 0) < was else "withheld"
    if now is not None and amount(new) == now and (amount(old) or 0) >= now:
        return "host"
    if old == given[0] != given[1] and old != new and None not in given:
        # An image that asks for just what its host gives looks like one that asks for nothing.
        return "image" if (amount(new) or 0) < (amount(old) or 0) else "unknown"
    return "image"
