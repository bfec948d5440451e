"""What rounds of pods and a shortage on the node have shown, and the setting behind it."""

from collections.abc import Iterator

from bootgate.inspection.diagnosis import origins
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import Observation, cause, define, node_rule
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.units import Units

define("""
node-leaks, runtime 60: With each round of pods, the node keeps more of something.
    Fix: Find the change in the CNI plugins (links, routes, leases, rules), in containerd or runc
    (shims, mounts, cgroups, state), or in the daemon that is named.
eviction-fails, kubelet 47: When the node runs short, the kubelet evicts no pod, or the wrong one.
    Fix: Set thresholds for memory.available and nodefs.available. Naming one in --eviction-hard
    or evictionHard drops the defaults of the others.
daemon-dies-before-pods, unit 48: When the node runs short, the kubelet or containerd is killed.
    Fix: Give it an OOM score of -999, and no tight limit on its memory or tasks.
""")


@node_rule(lambda case, host: host.name in case.failure.nodes and bool(case.failure.seen))
def under_stress(case: Case, host: Snapshot) -> Iterator[Observation]:
    first, *more = case.failure.seen.splitlines()
    if case.wanted("no-leak"):
        yield cause("node-leaks", host, f"deleted pods leave behind {first}", *more, fits=True)
    elif case.wanted("eviction"):
        yield _with_place("eviction-fails", host, first, _settings(host, "eviction"))
    elif case.wanted("daemons-last") and case.failure.units:
        name = case.failure.units[0]
        own = _settings(host, "oomScoreAdj") if name == "kubelet" else []
        unit = host[Units].daemons.get(name, {})
        line = origins.unit_line(host, unit, "OOMScoreAdjust|Memory(Max|Limit)|TasksMax")
        yield _with_place("daemon-dies-before-pods", host, first, [*own, *filter(None, [line])])


def _settings(host: Snapshot, words: str) -> list[str]:
    return [each.place for each in origins.related(origins.kubelet_settings(host), words)]


def _with_place(id_: str, host: Snapshot, said: str, places: list[str]) -> Observation:
    see = "".join(f"; see {origins.where(place)}" for place in places[:1])
    return cause(id_, host, said + see, *places, fits=True)
