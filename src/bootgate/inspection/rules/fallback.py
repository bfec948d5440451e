"""What to say of a failure that no rule explains."""

from collections.abc import Iterator, Sequence

from bootgate.inspection import logs
from bootgate.inspection.diagnosis import origins
from bootgate.inspection.diagnosis.case import Case, is_a_tests
from bootgate.inspection.rule import Observation, define, symptom
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.journal import Journal
from bootgate.inspection.subjects.pods import Pods
from bootgate.report.finding import UNKNOWN

define("""
behaviour-changed, unknown 5: Given by the gate: a changed line of the image names a behaviour that
    blocks.
    Fix: Undo the change, or accept it with the waiver that the gate prints.
unknown, unknown 10: Something failed, and the evidence shows no broken layer, or is damaged.
    Fix: Start from the failure's own message, then read the bundle.
""")


def unexplained(case: Case, observations: Sequence[Observation]) -> Iterator[Observation]:
    about = case.about
    if not case.is_of_a_failure:
        return
    named = [h for h in case.hosts if h.name in case.failure.nodes or _failed_pods(case, h)]
    held = dict.fromkeys(f"a test was holding a fault: {f.name} on {f.node}" for f in about.faults)
    said = [f"on {host}, kubelet: {line}" for host in named for line in _of_its_pods(case, host)]
    said += [
        f"on {host}, {line}"
        for host in named or case.hosts
        for unit in ("kubelet", "containerd")
        for line in host[Journal].complaints(unit, 60)
    ]
    odd = [f"unusual on {x.node}: {x.summary}" for x in observations if x.role == "suspect" or held]
    for host in (named or case.hosts)[:1]:
        odd += [f"the image sets {place}" for place in origins.related(host, case.failure.seen)[:2]]
        odd += [f"systemd ignores {at}: {why}" for at, why in origins.ignored_lines(host).items()]
    node = named[0] if len(named) == 1 else None
    summary = "no known cause found"
    yield symptom(UNKNOWN, node, summary, about.failure, *held, *odd[:5], *said[:4])


def _failed_pods(case: Case, host: Snapshot) -> list[str]:
    pods = dict.fromkeys(box.pod for box in host[Pods].sandboxes if is_a_tests(box.namespace))
    return [pod for pod in pods if case.has_failed(host, pod)]


def _of_its_pods(case: Case, host: Snapshot) -> list[str]:
    """The kubelet's last error about each pod that the failure names, at whatever level."""
    errors = [line.text for line in host[Journal].lines["kubelet"] if " err=" in line.text]
    last = {pod: text for pod in _failed_pods(case, host) for text in errors if f'/{pod}"' in text}
    return [logs.plain(text) for text in last.values()]
