"""What differs from a baseline that passed is the best clue to a failure that no rule explains."""

import re
from collections.abc import Collection, Sequence

from bootgate.core.failure import Failure, Wanted
from bootgate.inspection.rule import cause, define
from bootgate.report.behaviour import Difference
from bootgate.report.finding import UNKNOWN, Finding

define("""
differs-from-baseline, unknown 1: Given by the gate: no rule found a cause, and one change from the
    baseline bears on what failed, or the images differ in a few files alone.
    Fix: Undo that change, and run the failed test again; `--bisect` proves which one it is.
""")

# By what was wanted, the behaviours that can keep it from being so.
_BEARING: dict[Wanted, str] = {
    "traffic": r"firewall\.|sysctl\.net\.(bridge|netfilter|ipv[46]\.(conf|ip_|neigh))"
    r"|kubelet\.(cluster|resolvConf|hairpin)|runtime\.cri\.cni|unit\..*(network|firewall|ufw)",
    "denial": r"sysctl\.net\.bridge|program\.(ipset|ip6?tables|nft)",
    "pod-starts": r"mount\./(var|run|opt)|node\.(allocatable|taint)|daemon\.\w+\.(TasksMax|UMask)"
    r"|runtime\.(root|state|cri\.containerd\.(runtimes|default_runtime_name|snapshotter))",
    "pod-stays": r"daemon\.containerd\.(KillMode|Delegate)|kubelet\.eviction",
    "files": r"mount\./(var|dev|run)|pod\.mount|daemon\.\w+\.UMask|kubelet\.(root|configMapAnd)",
    "rights": r"pod\.(capabilities|seccomp|may-gain|apparmor|rlimit)|runtime\..*(privileg|_spec)",
    "logs": r"mount\./var/log|kubelet\.(containerLog|podLogs|enableDebugging)|runtime\..*log_line",
    "unit-runs": r"daemon\.\w+\.(Restart|Memory|TasksMax)",
    "unit-stays": r"daemon\.\w+\.(Memory|TasksMax|Watchdog|RuntimeMax)",
}
_FEW = 6


def explain(
    findings: Sequence[Finding], failures: Collection[Failure], differences: Sequence[Difference]
) -> list[Finding]:
    """`findings`, led by the change that bears on the failures. Of several, none is chosen."""
    patterns = {_BEARING[each.wanted] for each in failures if each.wanted in _BEARING}
    bearing = [
        each
        for each in differences
        if each.needs_acceptance and any(re.match(pattern, each.name) for pattern in patterns)
    ]
    if not bearing or any(each.is_cause for each in findings):
        return list(findings)
    told = [f"{each.name}: {each.describe()}" for each in bearing[:_FEW]]
    if len({each.causes[0].name if each.causes else each.name for each in bearing}) > 1:
        clues = [f"unlike the baseline, {line}" for line in told]
        first = [f.model_copy(update={"evidence": [*f.evidence, *clues]}) for f in findings[:1]]
        return [*first, *findings[1:]]
    source = bearing[0].causes[:1]
    summary = f"one change from the baseline bears on what failed: {told[0]}"
    summary += "".join(f"; see {each.name}" for each in source)
    return _led_by(findings, summary, *told[1:], *(x for c in source for x in c.lines[:_FEW]))


def by_elimination(findings: Sequence[Finding], changed: Collection[str]) -> list[Finding]:
    """`changed` has every path at which the two images differ."""
    files = [] if len(changed) > 10 * _FEW else sorted(changed)
    files = [path for path in files if not any(other.startswith(f"{path}/") for other in files)]
    if any(each.is_cause for each in findings) or not 0 < len(files) <= _FEW:
        return list(findings)
    return _led_by(
        findings, f"the baseline passed, and the images differ only in {', '.join(files)}"
    )


def _led_by(findings: Sequence[Finding], summary: str, *evidence: str) -> list[Finding]:
    first = cause("differs-from-baseline", None, summary, *evidence, aside=True).finding()
    symptoms = (each for each in findings if each.id != UNKNOWN)
    return [first, *(each.model_copy(update={"consequence_of": first.id}) for each in symptoms)]
