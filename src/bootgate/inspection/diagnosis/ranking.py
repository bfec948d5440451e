"""Tell causes from their consequences, and put the first broken layer first."""

import itertools
import re
from collections.abc import Iterable

from bootgate.inspection.bundle import About
from bootgate.inspection.rule import CATALOG, LAYERS, Observation
from bootgate.report.finding import Finding

# Every layer from the static pods up talks over these, so a fault here shows below itself too.
_CARRIERS = ("routes", "firewall", "services")
_UNANSWERED = re.compile(r"dial |time(d )?out|refused|no route|unreachable|deadline|silent")
_MOST_CONSEQUENCES = 8


def rank(observations: Iterable[Observation], about: About) -> list[Finding]:
    planes = {node.name for node in about.nodes if node.role == "control-plane"}
    ordered = sorted(_unprovoked(observations, about, planes), key=_position)
    ordered = list({(each.id, each.node, each.summary): each for each in ordered}.values())
    parents: dict[Observation, Observation] = {}

    def adopt(parent: Observation, *, by_name: bool) -> bool:
        children = [
            each
            for each in ordered
            if each not in parents
            and each.role != "suspect"
            and each is not _root(parent, parents)
            and (_names if by_name else _underlies)(parent, each, planes)
        ]
        parents.update(dict.fromkeys(children, parent))
        return bool(children)

    causes = [each for each in ordered if each.role == "cause"]
    for by_name, each in itertools.product((True, False), causes):
        adopt(each, by_name=by_name)
    suspects = sorted((x for x in ordered if x.role == "suspect"), key=_weight)
    promoted = []
    for _, alike in itertools.groupby(suspects, _weight):
        # The same oddity on two nodes is named on both.
        open_ = [each for each in ordered if each not in parents and each.role != "suspect"]
        fitting = [each for each in alike if any(_names(each, x, planes) for x in open_)]
        for by_name, each in itertools.product((True, False), fitting):
            adopt(each, by_name=by_name)
        promoted += fitting
    for each in ordered:
        if each.role == "symptom" and each not in parents:
            adopt(each, by_name=False)
    roots = [x for x in ordered if x not in parents and (x.role != "suspect" or x in promoted)]
    apart = {each for each in roots if each.aside and each not in parents.values()}
    roots.sort(key=lambda x: (x in apart and not x.fits, x.role == "symptom", x in apart))
    findings = []
    for root in roots:
        following = [each for each in ordered if each in parents and _root(each, parents) is root]
        root.permanent |= any(each.permanent for each in following)
        root.aside &= all(each.aside for each in following)
        if root.permanent or not about.settling:
            findings.append(root.finding())
            findings += [each.finding(root.id) for each in following[:_MOST_CONSEQUENCES]]
    return findings


def _position(observation: Observation) -> tuple[int, bool, tuple[int, int]]:
    # A component that only waits for its layer comes after what is said of the layer itself.
    waits = (
        observation.role == "symptom"
        and observation.id == "static-pod-exits"
        and observation.layer == "api"
    )
    return LAYERS.index(observation.layer), waits, CATALOG[observation.id].position


def _weight(suspect: Observation) -> tuple[bool, tuple[int, int]]:
    """One with harder evidence gets the first chance to explain a symptom."""
    return not suspect.permanent, CATALOG[suspect.id].position


def _root(observation: Observation, parents: dict[Observation, Observation]) -> Observation:
    while observation in parents:
        observation = parents[observation]
    return observation


def _names(parent: Observation, observation: Observation, planes: set[str]) -> bool:
    return (
        observation.id in parent.explains
        and _reaches(parent, observation, planes)
        and bool(re.search(parent.mentioning, observation.text, re.IGNORECASE))
    )


def _underlies(parent: Observation, observation: Observation, planes: set[str]) -> bool:
    if parent.aside or observation.role != "symptom" or not _reaches(parent, observation, planes):
        return False
    if parent.role == "symptom":
        return parent.id != observation.id and _position(parent) < _position(observation)
    if LAYERS.index(parent.layer) <= LAYERS.index(observation.layer):
        return True
    waits_for_network = observation.layer in (*_CARRIERS, "cni-config", "cni-plugins", "addresses")
    return parent.layer in _CARRIERS and (
        waits_for_network or bool(_UNANSWERED.search(observation.text))
    )


def _reaches(parent: Observation, observation: Observation, planes: set[str]) -> bool:
    """Whether a fault in the one place can show in the other."""
    if not (parent.node and observation.node) or {parent.node, *parent.peers} & {
        observation.node,
        *observation.peers,
    }:
        return True
    if parent.node in planes and LAYERS.index(parent.layer) <= LAYERS.index("api"):
        return LAYERS.index(observation.layer) >= LAYERS.index("api")
    return observation.layer == "dns"


def _unprovoked(
    observations: Iterable[Observation], about: About, planes: set[str]
) -> Iterable[Observation]:
    """While a test holds a fault, only the image's own settings and a plain cause on another node
    are sure to be none of its doing."""
    faulted = {fault.node for fault in about.faults}
    if not faulted:
        return observations
    if faulted & {None, *planes}:
        faulted.add(None)
    return [
        each
        for each in observations
        if each.role == "cause"
        and (each.fits or (each.permanent and not faulted & {each.node, *each.peers}))
    ]
