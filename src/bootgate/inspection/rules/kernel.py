"""A node's own kernel: whether it can do what the cluster needs, and whether it has crashed."""

from collections.abc import Iterator

from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.kernel_trials import AFFINITY, TRIALS
from bootgate.inspection.rule import Observation, cause, define, node_rule
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.kernel import KernelLog, KernelNeeds

define("""
kernel-oops, machine 32: The node's own kernel has logged an oops or a BUG.
    Fix: Read the whole report with `dmesg` on the node. Use another kernel, or leave out the module
    that it names.
kernel-feature-missing, machine 34: The node's own kernel refuses something that kube-proxy, the CNI
    or the kubelet needs, such as a netfilter match or a link type.
    Fix: Remove the line or boot argument that blocks the module, or install the module.
""")

_CONSEQUENCES = (
    *("service-rules-missing", "addon-exits", "kubelet-exits", "preflight-failed"),
    *("sandbox-fails", "pod-network-fails"),
)


@node_rule(check="kernel")
def features(case: Case, host: Snapshot) -> Iterator[Observation]:
    """At every stage, so that a run ends before it has waited for a cluster that cannot work."""
    lacks = host[KernelNeeds].lacks
    if lines := [
        f"{who} needs to {TRIALS[name].what}, and the kernel refuses: {refusal.why}"
        for name, (who, refusal) in lacks.items()
    ]:
        yield cause(
            "kernel-feature-missing",
            host,
            *lines,
            permanent=True,
            explains=_CONSEQUENCES,
            aside=lacks.keys() == {AFFINITY},
        )


@node_rule(check="kernel")
def oopses(case: Case, host: Snapshot) -> Iterator[Observation]:
    return logged_oops(host)


def logged_oops(host: Snapshot) -> Iterator[Observation]:
    if crashes := host[KernelLog].crashes:
        summary = f"the kernel has logged: {crashes[0]}"
        yield cause("kernel-oops", host, summary, *crashes[1:5], permanent=True, aside=True)
