"""Read what one node of each role, and a pod on it, really get."""

from collections.abc import Callable, Collection

from bootgate.cluster.model import Cluster
from bootgate.core import redact, scope
from bootgate.core.converge import Condition, Impossible, Seen, converge
from bootgate.core.errors import ClusterError
from bootgate.core.process import CommandTimeout
from bootgate.inspection.behaviour.readers import (
    firewall,
    journal,
    mounts,
    pod,
    settings,
    sysctls,
    system,
)
from bootgate.inspection.behaviour.readers.subject import Subject
from bootgate.kube.errors import ApiError
from bootgate.report import text
from bootgate.report.behaviour import Area, Behaviour

Reader = Callable[[Subject], Area]
# A reader whose names or values come to mean something else gets a new name here, so that an
# older baseline is said not to compare.
AREAS: dict[str, Reader] = {
    "host": system.host,
    "kubelet": settings.kubelet,
    "runtime": settings.runtime,
    "node": settings.node_object,
    "pod": pod.read,
    "daemon": system.daemons,
    "mount": mounts.read,
    "sysctl": sysctls.read,
    "port": system.ports,
    "firewall": firewall.read,
    "unit": system.units,
    "program": system.programs,
    "journal": journal.read,
}
_PATIENCE_SECONDS = 20
_NO_SUCH_PAGE = (404, 405)


def read(cluster: Cluster, areas: Collection[str] = tuple(AREAS)) -> Behaviour:
    """For a cluster at the stage `networked`. An area that cannot be read says why."""
    nodes = list({node.role: node for node in reversed(cluster.nodes)}.values())[::-1]
    names = [name for name in AREAS if name in {"host", *areas}]

    def of_node(subject: Subject) -> dict[str, Area]:
        def in_turn(some: list[str]) -> dict[str, Area]:
            return {name: _read_area(AREAS[name], subject) for name in some}

        # The rest is read while the pod starts.
        lines = [[name for name in names if (name == "pod") == is_pod] for is_pod in (True, False)]
        first, second = scope.each(in_turn, lines)
        return {name: (first | second)[name] for name in names}

    own = scope.Scope()
    try:
        with own.active():
            found = scope.each(of_node, [Subject(cluster, node) for node in nodes])
    finally:
        own.close()
    return {node.role: each for node, each in zip(nodes, found, strict=True)}


def _read_area(reader: Reader, subject: Subject) -> Area:
    found: list[Area] = []

    def look() -> Seen:
        try:
            found.append(reader(subject))
        except ApiError as error:
            # The kubelet has no such page, and will not get one.
            if error.status in _NO_SUCH_PAGE:
                raise Impossible(str(error)) from None
            raise
        return Seen(True, "read")

    def safe(words: str) -> str:
        return redact.text(subject.general(words))

    try:
        converge(Condition(f"{subject.node} can be read", look), timeout=_PATIENCE_SECONDS)
    except (ClusterError, CommandTimeout) as error:
        return Area(unread=safe(text.first_line(str(error))))
    except (LookupError, ValueError) as error:
        return Area(unread=f"the node's answer has an unknown form ({type(error).__name__})")
    area = found[-1]
    values = {safe(name): safe(value) for name, value in area.values.items()}
    return Area(values=dict(sorted(values.items())), inherited=sorted(area.inherited))
