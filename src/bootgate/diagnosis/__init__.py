"""Pure functions from a bundle to findings. Nothing here touches a live cluster."""

from bootgate.diagnosis import ranking
from bootgate.diagnosis.case import Case
from bootgate.diagnosis.lead import Lead, symptom
from bootgate.diagnosis.rules import RULES, fallback
from bootgate.evidence.bundle import Bundle
from bootgate.finding import UNKNOWN, Finding

# What evidence of an unexpected shape raises in a rule.
_MISSHAPEN = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def diagnose(bundle: Bundle) -> list[Finding]:
    """The likeliest cause first, each cause followed by its consequences."""
    case = Case(bundle)
    leads: list[Lead] = []
    unread = []
    for rule in RULES:
        try:
            leads.extend(rule(case))
        except _MISSHAPEN as error:
            unread.append(f"{rule.__module__.rpartition('.')[2]}.{rule.__name__}: {error!r}")
    findings = ranking.rank(leads, bundle.about)
    if findings or bundle.about.settling:
        return findings
    if unread:
        leads = [symptom(UNKNOWN, None, "part of the evidence is damaged", *unread)]
    else:
        leads = list(fallback.unexplained(case, leads))
    return [lead.finding() for lead in leads]
