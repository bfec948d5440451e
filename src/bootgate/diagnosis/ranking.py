"""Tell causes from their consequences, and put the first broken layer first."""

import itertools
import re
from collections.abc import Iterable

from bootgate.diagnosis.catalog import CATALOG, LAYERS
from bootgate.diagnosis.lead import Lead
from bootgate.evidence.bundle import About
from bootgate.finding import Finding

# Every layer from the static pods up talks over these, so a fault here shows below itself too.
_CARRIERS = ("routes", "firewall", "services")
_UNANSWERED = re.compile(r"dial |time(d )?out|refused|no route|unreachable|deadline|silent")
# The loss of a state file must do no harm at all, so it excuses nothing.
_HARMLESS = re.compile(r"remove /var/lib/cni/")
_ORDER = {id_: index for index, id_ in enumerate(CATALOG)}
_MOST_CONSEQUENCES = 8


def rank(leads: Iterable[Lead], about: About) -> list[Finding]:
    planes = {node.name for node in about.nodes if node.role == "control-plane"}
    ordered = sorted(_unprovoked(leads, about, planes), key=_position)
    ordered = list({(lead.id, lead.node, lead.summary): lead for lead in ordered}.values())
    parents: dict[Lead, Lead] = {}

    def adopt(parent: Lead, *, by_name: bool) -> bool:
        children = [
            lead
            for lead in ordered
            if lead not in parents
            and lead.role != "suspect"
            and lead is not _root(parent, parents)
            and (_names if by_name else _underlies)(parent, lead, planes)
        ]
        parents.update(dict.fromkeys(children, parent))
        return bool(children)

    causes = [lead for lead in ordered if lead.role == "cause"]
    for by_name, lead in itertools.product((True, False), causes):
        adopt(lead, by_name=by_name)
    suspects = sorted((x for x in ordered if x.role == "suspect"), key=_weight)
    promoted = []
    for _, alike in itertools.groupby(suspects, _weight):
        # The same oddity on two nodes is named on both.
        open_ = [lead for lead in ordered if lead not in parents and lead.role != "suspect"]
        fitting = [each for each in alike if any(_names(each, x, planes) for x in open_)]
        for by_name, lead in itertools.product((True, False), fitting):
            adopt(lead, by_name=by_name)
        promoted += fitting
    for lead in ordered:
        if lead.role == "symptom" and lead not in parents:
            adopt(lead, by_name=False)
    roots = [x for x in ordered if x not in parents and (x.role != "suspect" or x in promoted)]
    for root in roots:
        root.aside &= root not in parents.values()
    roots.sort(key=lambda lead: (lead.aside, lead.role == "symptom"))
    findings = []
    for root in roots:
        following = [lead for lead in ordered if lead in parents and _root(lead, parents) is root]
        root.permanent |= any(lead.permanent for lead in following)
        if root.permanent or not about.settling:
            findings.append(root.finding())
            findings += [lead.finding(root.id) for lead in following[:_MOST_CONSEQUENCES]]
    return findings


def _position(lead: Lead) -> tuple[int, bool, int]:
    # A component that only waits for its layer comes after what is said of the layer itself.
    waits = lead.role == "symptom" and lead.id == "static-pod-exits" and lead.layer == "api"
    return LAYERS.index(lead.layer), waits, _ORDER[lead.id]


def _weight(suspect: Lead) -> tuple[bool, int]:
    """One with harder evidence gets the first chance to explain a symptom."""
    return not suspect.permanent, _ORDER[suspect.id]


def _root(lead: Lead, parents: dict[Lead, Lead]) -> Lead:
    while lead in parents:
        lead = parents[lead]
    return lead


def _names(parent: Lead, lead: Lead, planes: set[str]) -> bool:
    return (
        lead.id in parent.explains
        and _reaches(parent, lead, planes)
        and bool(re.search(parent.mentioning, lead.text, re.IGNORECASE))
    )


def _underlies(parent: Lead, lead: Lead, planes: set[str]) -> bool:
    if parent.aside or lead.role != "symptom" or not _reaches(parent, lead, planes):
        return False
    if parent.role == "symptom":
        return parent.id != lead.id and _position(parent) < _position(lead)
    if LAYERS.index(parent.layer) <= LAYERS.index(lead.layer):
        return True
    waits_for_network = lead.layer in (*_CARRIERS, "cni-config", "cni-plugins", "addresses")
    return parent.layer in _CARRIERS and (waits_for_network or bool(_UNANSWERED.search(lead.text)))


def _reaches(parent: Lead, lead: Lead, planes: set[str]) -> bool:
    """Whether a fault in the one place can show in the other."""
    if not (parent.node and lead.node) or {parent.node, *parent.peers} & {lead.node, *lead.peers}:
        return True
    if parent.node in planes and LAYERS.index(parent.layer) <= LAYERS.index("api"):
        return LAYERS.index(lead.layer) >= LAYERS.index("api")
    return lead.layer == "dns"


def _unprovoked(leads: Iterable[Lead], about: About, planes: set[str]) -> Iterable[Lead]:
    """While a test holds a fault, only a plain cause on another node is sure to be none of its."""
    faulted = {fault.node for fault in about.faults if not _HARMLESS.match(fault.name)}
    if not faulted:
        return leads
    if faulted & {None, *planes}:
        faulted.add(None)
    return [
        lead
        for lead in leads
        if lead.role == "cause" and lead.permanent and not faulted & {lead.node, *lead.peers}
    ]
