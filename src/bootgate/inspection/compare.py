"""How two records of behaviour differ, and whose doing that is. Nothing here runs anything."""

from collections.abc import Iterator

from bootgate.inspection.behaviour import bypassed, causes, hosts, meaning, tried, unasked
from bootgate.inspection.behaviour.change import CONTAINERD, KUBERNETES, Change, Side
from bootgate.providers.settings import LONG_ETCD_CHECK, LONG_LEASES
from bootgate.report.behaviour import Area, Behaviour, Comparison, Difference, Gap
from bootgate.report.model import Report

_ORDER = ("worse", "changed", "gain", "default", "host")
_RELEASES = {"kubelet": KUBERNETES, "containerd": CONTAINERD, "runc": "runc", "os": causes.SYSTEM}
# Older records hold the kinds of error that were logged, which vary from one boot to the next.
_NO_BEHAVIOUR = "journal"
# bootgate gives these flags and values, and not the same in each release, or on each host.
_OURS = {
    f"flag.kube-{part}.{flag}": value
    for part in ("scheduler", "controller-manager")
    for flag, value in {"leader-elect": "false", **LONG_LEASES}.items()
} | {f"flag.kube-apiserver.etcd-{of}check-timeout": LONG_ETCD_CHECK for of in ("health", "ready")}
_OURS_IN_CONTAINERS = {"flag.etcd.unsafe-no-fsync": "true"}


def between(baseline: Report, candidate: Report) -> Comparison:
    old, new = (
        {role: _side(areas, report) for role, areas in report.behaviour.items()}
        for report in (baseline, candidate)
    )
    found = _compared(old, new)
    images = causes.Causes(_side({}, baseline), _side({}, candidate))
    found.causes = found.causes or images.all()
    trials = tried.compare(baseline, candidate, found)
    found.differences += bypassed.compare(baseline, candidate)
    found.differences = sorted([*trials.differences, *found.differences], key=_place)
    found.gaps += trials.gaps
    return found


def differences(baseline: Behaviour, candidate: Behaviour) -> list[Difference]:
    """For a run that has no report yet."""
    old, new = ({role: _side(each[role]) for role in each} for each in (baseline, candidate))
    return _compared(old, new).differences


def _side(areas: dict[str, Area], report: Report | None = None) -> Side:
    releases = {name: at for area in areas.values() for name, at in area.releases.items()}
    named = (report and report.components) or releases
    releases = {
        _RELEASES.get(name, name): at
        for name, at in named.items()
        # One release of Kubernetes is one cause.
        if name == "kubelet" or at != named.get("kubelet")
    }
    kept = {name: area for name, area in areas.items() if name != _NO_BEHAVIOUR}
    return Side(kept, releases, report.inventory if report else {})


def _compared(baseline: dict[str, Side], candidate: dict[str, Side]) -> Comparison:
    found: dict[tuple[str | None, ...], Difference] = {}
    unknown: set[str] = set()
    result = Comparison()
    for role in (role for role in baseline if role in candidate):
        why = causes.Causes(baseline[role], candidate[role])
        result.causes = causes.once([*result.causes, *why.all()])
        for each in _of_node(baseline[role], candidate[role], why, unknown):
            found.setdefault((each.name, each.old, each.new, each.status), each).roles.append(role)
    result.differences = sorted(found.values(), key=_place)
    for lack in dict.fromkeys(_lacks(baseline, candidate)):
        result.gaps.append(Gap(side="baseline", why=f"the baseline {lack}"))
    for lack in dict.fromkeys(_lacks(candidate, baseline)):
        result.gaps.append(Gap(side="candidate", why=f"the candidate {lack}"))
    if unknown:
        names = ", ".join(sorted(unknown))
        said = (
            f"the runs had different hosts, and nothing shows that the host alone decides {names}"
        )
        result.gaps.append(Gap(side="hosts", why=said))
    return result


def _is_ours(change: Change) -> bool:
    in_containers = all("engine" in side.host for side in (change.baseline, change.candidate))
    value = (_OURS | _OURS_IN_CONTAINERS if in_containers else _OURS).get(change.name)
    # kubeadm's own is to elect a leader.
    usual = "true" if change.name.endswith(".leader-elect") else None
    return bool(value) and {change.old, change.new} <= {value, usual, None}


def _place(each: Difference) -> tuple[bool, bool, int]:
    """A setting comes before its echoes, since a summary shows only the first of each cause."""
    is_echo = each.name.startswith(("mode.", "access.", "service."))
    return not each.needs_acceptance, is_echo, _ORDER.index(each.status)


def _of_node(
    baseline: Side, candidate: Side, why: causes.Causes, unknown: set[str]
) -> Iterator[Difference]:
    for area, old in baseline.areas.items():
        if not (new := candidate.areas.get(area)) or old.unread:
            continue
        if new.unread:
            said = f"nothing shows that it is as good as before: {new.unread}"
            yield Difference(
                name=area, roles=[], old="read", new="unreadable", status="worse", why=said
            )
            continue
        for key in sorted(old.values.keys() | new.values.keys()):
            change = Change(area, key, baseline, candidate)
            if _is_ours(change):
                continue
            share = "host" if area == "host" else hosts.share(change)
            if share == "withheld":
                share = "unknown" if why.of(change) else "host"
            if share == "unknown":
                unknown.add(change.name)
            elif change.old != change.new:
                yield _judged(change, share, why)


def _judged(change: Change, share: hosts.Share, why: causes.Causes) -> Difference:
    each = Difference(name=change.name, roles=[], old=change.old, new=change.new, status="host")
    if share == "host":
        return each
    each.why, each.causes = meaning.of(change), why.of(change)
    each.suspects = [] if each.causes else why.suspects()
    if unasked.is_gain(change):
        each.status = "gain"
    elif unasked.is_new_default(change) and (change.new is None or not why.naming(change)):
        each.status, each.why = "default", ""
    else:
        each.status = "worse" if meaning.loss(change) else "changed"
    return each


def _lacks(own: dict[str, Side], other: dict[str, Side]) -> Iterator[str]:
    areas = [(role, *each) for role, node in own.items() for each in node.areas.items()]
    for role, name, area in areas:
        if area.unread:
            yield f"could not read {name} on its {role} ({area.unread})"
    if not any(area.values for _, name, area in areas if name != "host"):
        yield "recorded no behaviour"
        return
    for role, node in other.items():
        if role not in own:
            yield f"has no {role}"
        elif absent := [name for name in node.areas if name not in own[role].areas]:
            yield f"did not record {', '.join(absent)}"
