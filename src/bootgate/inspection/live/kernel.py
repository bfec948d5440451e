"""What scenarios ask of a node's own kernel."""

from bootgate.cluster.model import Cluster
from bootgate.core import events, redact
from bootgate.core.converge import Condition, Impossible, Seen
from bootgate.core.errors import ClusterError
from bootgate.inspection.kernel_trials import TRIALS
from bootgate.inspection.snapshot import take
from bootgate.inspection.subject import Target
from bootgate.inspection.subjects.kernel import KernelLog, attempt
from bootgate.report.behaviour import LACKING, UNKNOWN, WORKS
from bootgate.workloads.abilities import Ability
from bootgate.workloads.node import Node

_QUIET = Ability("kernel.no-warnings", "run without a kernel warning", programs=("kernel",))
_SYSCTLS = {"bpf": ("sysctl.*bpf*",), "syscall": ("sysctl.kernel.io_uring*",)}


def record_abilities(cluster: Cluster, node: Node, *, loading_modules: bool) -> dict[str, str]:
    """Make either the trials that can load a module, or the others. Gives the outcome of each."""
    names = [name for name, trial in TRIALS.items() if bool(trial.module) == loading_modules]
    tried, outcomes = attempt(Target(node.name, node.shell, cluster), names), {}
    for name in names:
        why = tried.get(name)
        outcomes[name] = LACKING if why else WORKS if name in tried else UNKNOWN
        ability = Ability(
            f"kernel.{name}",
            TRIALS[name].what,
            programs=(why.file,) if why and why.file else ("kernel",),
            settings=_SYSCTLS.get(name.partition(".")[0], ()),
        )
        ability.record(node, outcomes[name], (why.obstacle or why.error) if why else "")
    return outcomes


def has_not_crashed(cluster: Cluster, node: Node) -> Condition:
    """It also records the worker's warnings, which a sound kernel may give."""

    def look() -> Seen:
        log = take(Target(node.name, node.shell, cluster), [KernelLog])[KernelLog]
        if log.unread:
            raise ClusterError(redact.text(log.unread))
        if log.stalls:
            events.record("warning", f"the kernel of {node} has stalled: {log.stalls[0]}")
        if node is cluster.worker:
            _QUIET.record(node, LACKING if log.warnings else WORKS, "; ".join(log.warnings))
        if said := "\n".join(log.crashes):
            raise Impossible(said, failure=node.about())
        return Seen(True, "it has not")

    return Condition(f"the kernel of {node} has logged no oops", look, node.about())
