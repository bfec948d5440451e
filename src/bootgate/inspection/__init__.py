"""Read a node once, and judge what was read.

`subjects/` says what a snapshot holds, and `bundle/` stores a cluster's snapshots. `rules/` finds
causes in those, which `diagnosis/` weighs. `behaviour/` records what a site may choose, and
`compare.py` compares two records. `live/` puts all this to work on a running cluster.
"""

from bootgate.config.canary import CANARY
from bootgate.inspection.bundle import Bundle
from bootgate.inspection.canary import evidence as canary
from bootgate.inspection.diagnosis import ranking
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import RULES, Observation, symptom
from bootgate.inspection.rules import fallback
from bootgate.report.finding import UNKNOWN, Finding

# What evidence of an unexpected shape raises in a rule.
_MISSHAPEN = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def diagnose(bundle: Bundle) -> list[Finding]:
    """The likeliest cause first, each cause followed by its consequences."""
    case = Case(bundle)
    observations: list[Observation] = []
    unread = []
    cases = [case, *map(case.over, case.families[1:])]
    for rule, each_family, *_ in (each for each in RULES if not each.only_before_boot):
        try:
            for one in cases if each_family else [case]:
                observations.extend(rule(one))
        except _MISSHAPEN as error:
            unread.append(f"{rule.__module__.rpartition('.')[2]}.{rule.__name__}: {error!r}")
    if bundle.about.provider == CANARY:
        observations = [each for each in observations if each.id in canary.FINDINGS]
    findings = ranking.rank(observations, bundle.about)
    if findings or bundle.about.settling:
        return findings
    if unread:
        observations = [symptom(UNKNOWN, None, "part of the evidence is damaged", *unread)]
    else:
        observations = list(fallback.unexplained(case, observations))
    return [observation.finding() for observation in observations]
