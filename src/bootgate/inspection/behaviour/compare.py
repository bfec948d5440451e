"""Every difference between two records, and whose doing it is. Nothing here runs anything."""

import re
from collections.abc import Iterator

from bootgate.inspection.behaviour import losses
from bootgate.report.behaviour import Area, Behaviour, Difference

_HOST = "host"
# The engine and the host's kernel have a hand in these, in ways that a node cannot tell.
_SHAPED_BY_THE_HOST = re.compile(
    r"(pod\.)?mount\..*|pod\.(cgroup\.(pids|swap|oom.*|memory-throttled-from)|seccomp|capabilities)"
    r"|sysctl\.net\.ipv4\.ping_group_range"
)
_ORDER = ("worse", "changed", "host")


def differences(baseline: Behaviour, candidate: Behaviour) -> list[Difference]:
    """The worse ones first. One that several roles share is listed once."""
    found: dict[str, Difference] = {}
    for role in (role for role in baseline if role in candidate):
        old, new = baseline[role], candidate[role]
        same_host = old.get(_HOST) == new.get(_HOST)
        for area in (name for name in old if name in new):
            for each in _of_area(area, old[area], new[area], same_host):
                found.setdefault(each.model_dump_json(), each).roles.append(role)
    return sorted(found.values(), key=lambda each: _ORDER.index(each.status))


def not_compared(baseline: Behaviour, candidate: Behaviour) -> list[str]:
    """What one side did not record, each with the side."""
    gaps: dict[str, None] = {}
    for side, own, other in (("baseline", baseline, candidate), ("candidate", candidate, baseline)):
        for role, areas in other.items():
            if role not in own:
                gaps[f"the {side} has no {role}"] = None
            elif absent := [name for name in areas if name not in own[role]]:
                gaps[f"the {side} did not record {', '.join(absent)}"] = None
        for role, areas in own.items():
            unread = ((name, area.unread) for name, area in areas.items() if area.unread)
            gaps |= {
                f"{name} could not be read on the {side}'s {role} ({why})": None
                for name, why in unread
            }
    return list(gaps)


def _of_area(area: str, old: Area, new: Area, same_host: bool) -> Iterator[Difference]:
    if new.unread and not old.unread:
        # Or whatever got worse in this area would ship unseen.
        why = f"nothing shows that it is as good as before: {new.unread}"
        yield Difference(name=area, roles=[], old="read", new="unreadable", status="worse", why=why)
    if old.unread or new.unread:
        return
    for key in sorted(old.values.keys() | new.values.keys()):
        name, before, after = f"{area}.{key}", old.values.get(key), new.values.get(key)
        if before == after:
            continue
        each = Difference(name=name, roles=[], old=before, new=after, status="changed")
        # On one host, a value that the image no longer sets is the image's doing.
        inherited = key in new.inherited and (key in old.inherited or not same_host)
        if area == _HOST or inherited or (not same_host and _SHAPED_BY_THE_HOST.fullmatch(name)):
            each.status = "host"
        elif why := losses.between(name, before, after):
            each.status, each.why = "worse", why
        yield each
