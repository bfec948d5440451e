"""What scenarios ask of a node's own kernel."""

from collections.abc import Mapping
from contextlib import suppress

from bootgate.cluster.model import Cluster
from bootgate.core import events, redact
from bootgate.core.converge import Condition, Impossible, Seen
from bootgate.core.errors import BootgateError, ClusterError
from bootgate.inspection.kernel_trials import TRIALS
from bootgate.inspection.rules.kernel import logged_oops
from bootgate.inspection.snapshot import take
from bootgate.inspection.subject import Target
from bootgate.inspection.subjects.kernel import KernelLog, Refusal, attempt, foresee
from bootgate.machines.pod import PodMachine
from bootgate.report.behaviour import LACKING, UNKNOWN, WORKS
from bootgate.report.finding import Finding
from bootgate.workloads.abilities import Ability
from bootgate.workloads.node import Node

_QUIET = Ability("kernel.no-warnings", "run without a kernel warning", programs=("kernel",))
_SYSCTLS = {"bpf": ("sysctl.*bpf*",), "syscall": ("sysctl.kernel.io_uring*",)}


def record_abilities(cluster: Cluster, node: Node, *, loading_modules: bool) -> dict[str, str]:
    """Make either the trials that can load a module, or the others. Gives the outcome of each."""
    names = [name for name, trial in TRIALS.items() if bool(trial.module) == loading_modules]
    target = Target(node.name, node.shell, cluster)
    tried = attempt(target, names)
    outcomes = {name: _record(node, name, TRIALS[name].what, tried) for name in names}
    # A canary run may load nothing on the old node, so only this can be compared with it.
    if isinstance(node.machine, PodMachine) and not loading_modules:
        foreseen = {f"module.{module}": why for module, why in foresee(target).items()}
        for name in foreseen:
            _record(node, name, f"load the {name.replace('.', ' ')}", foreseen)
    return outcomes


def _record(node: Node, name: str, what: str, found: Mapping[str, Refusal | None]) -> str:
    refusal = found.get(name)
    outcome = LACKING if refusal else WORKS if name in found else UNKNOWN
    ability = Ability(
        f"kernel.{name}",
        what,
        programs=(refusal.file,) if refusal and refusal.file else ("kernel",),
        settings=_SYSCTLS.get(name.partition(".")[0], ()),
    )
    ability.record(node, outcome, refusal.why if refusal else "")
    return outcome


def oopses(cluster: Cluster) -> list[Finding]:
    """In the nodes' logs as they are now. A node that cannot be asked is for the tests to judge."""
    found = []
    for node in cluster.nodes if "own-kernel" in cluster.features else ():
        with suppress(BootgateError):
            taken = take(Target(node.name, node.shell, cluster), [KernelLog])
            found += [seen.finding() for seen in logged_oops(taken)]
    return found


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
