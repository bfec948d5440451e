"""Read what one node of each role, and a pod on it, really get."""

import re
from contextlib import closing

from bootgate.cluster.canary.model import CanaryCluster
from bootgate.cluster.model import Cluster
from bootgate.core import redact, scope
from bootgate.core.converge import Condition, NotConverged, Seen, converge
from bootgate.core.errors import ClusterError
from bootgate.core.process import CommandTimeout
from bootgate.inspection import snapshot
from bootgate.inspection.behaviour import survey
from bootgate.inspection.behaviour.areas import AREAS, CONTAINERD, KUBELET, Recipe
from bootgate.inspection.canary import record as canary
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subject import Target
from bootgate.inspection.subjects.kubelet import Kubelet
from bootgate.inspection.subjects.kubelet_settings import KUBEADMS
from bootgate.inspection.subjects.pod_view import PATIENCE_SECONDS
from bootgate.inspection.subjects.services import Services
from bootgate.machines import containers
from bootgate.report import text
from bootgate.report.behaviour import Area, Behaviour, Source
from bootgate.report.digest import digest
from bootgate.workloads.node import Node

__all__ = ["AREAS", "read"]

_UUID = re.compile(r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|(?<=UUID=)[0-9A-Fa-f-]+")
# What the harness may add to containerd's file, to suit the host.
_FITTED = re.compile(r"restrict_oom_score_adj\b|\[plugins\.")
# In stored JSON, a line or an argument starts after one of these.
_AFTER_ESCAPE = r"(?<=\\n)|(?<=\\u0000)"
# Their values are their files, which may hold hashes and keys that change with every build.
_NOT_DIGESTED = ("account", "sudo", "ssh", "privilege")


def read(cluster: Cluster) -> Behaviour:
    """For a cluster at the stage `networked`. An area that cannot be read says why."""
    nodes = list({node.role: node for node in reversed(cluster.nodes)}.values())[::-1]
    with closing(scope.Scope()) as own, own.active():
        found = scope.each(lambda node: _of_node(cluster, node), nodes)
    if len(nodes) > 1 and cluster.images[nodes[0].name] == cluster.images[nodes[1].name]:
        _drop_identities(*(each["setting"] for each in found))
    return {node.role: each for node, each in zip(nodes, found, strict=True)}


def _of_node(cluster: Cluster, node: Node) -> dict[str, Area]:
    target = Target(node.name, node.shell, cluster, 60)
    recipes = canary.areas() if target.is_canary else AREAS
    subjects = {subject: None for recipe in recipes.values() for subject in recipe.subjects}
    areas: dict[str, Area] = {}
    taken: list[Snapshot] = []

    def look() -> Seen:
        # The target keeps what it has read, so only what failed is asked for again.
        whole = snapshot.take(target, subjects)
        stored = {name: _general(cluster, content) for name, content in whole.stored.items()}
        taken.append(Snapshot(whole.member, stored, whole.gaps, whole.taken))
        areas.update({name: _made(recipe, taken[-1]) for name, recipe in recipes.items()})
        return Seen(not any(area.unread for area in areas.values()), "read")

    try:
        converge(Condition(f"{node} can be read", look), timeout=PATIENCE_SECONDS)
    except NotConverged:
        for area in areas.values():
            area.unread = redact.text(_general(cluster, area.unread))
    except CommandTimeout as error:
        # A program of the image hangs, which is for the tests to judge.
        return dict.fromkeys(recipes, Area(unread=_general(cluster, snapshot.reason(error))))
    if isinstance(cluster, CanaryCluster):
        canary.fit(cluster, areas)
    _trace(areas, taken[-1], target)
    return areas


def _made(recipe: Recipe, node: Snapshot) -> Area:
    if why := next(filter(None, (node[each].unread for each in recipe.subjects)), ""):
        return Area(unread=text.first_line(why))
    try:
        area = recipe.make(node)
    except (LookupError, ValueError) as error:
        return Area(unread=f"the node's answer has an unknown form ({type(error).__name__})")
    area.values = {redact.text(name): value for name, value in sorted(area.values.items())}
    area.sources = recipe.sources | area.sources
    return area


def _trace(areas: dict[str, Area], node: Snapshot, target: Target) -> None:
    """Follow each unit among the sources with its files, and say what state those are in."""
    more = {KUBELET: node[Kubelet].files, CONTAINERD: areas["runtime"].sources.get("*", [])}
    for area in areas.values():
        area.sources = {
            name: [
                path
                for each in sources
                for path in (each, *node[Services].files_of(each), *more.get(each, ()))
            ]
            for name, sources in area.sources.items()
        }
    paths = sorted(
        {p for a in areas.values() for s in a.sources.values() for p in s if p[0] == "/"}
    )
    try:
        files, owners = survey.texts(target, paths), survey.owners(target, paths)
    except ClusterError:
        files, owners = {}, {}
    for name, area in areas.items():
        for key, sources in area.sources.items():
            kept = (p for p in sources if p[0] != "/" or (p in files and p not in KUBEADMS))
            area.sources[key] = list(dict.fromkeys(kept))
        for path in sorted({p for each in area.sources.values() for p in each if p in files}):
            lines = (each for each in survey.lines(files[path]["text"]) if not _FITTED.match(each))
            settings = _general(target.cluster, "\n".join(lines))
            package, version = owners.get(path, ("", ""))
            digested = "" if name in _NOT_DIGESTED else digest(path, settings)
            area.files[path] = Source(digest=digested, package=package, version=version)


def _general(cluster: Cluster, content: str) -> str:
    """Without the names, addresses and ids that differ from one run to the next."""
    if isinstance(cluster, CanaryCluster):
        return _UUID.sub("<id>", canary.general(cluster, content))
    for node in sorted(cluster.nodes, key=lambda node: -len(node.name)):
        name = rf"(?:{_AFTER_ESCAPE}|(?<![\w/-])){re.escape(node.name)}(?![\w-])"
        content = re.sub(name, "<node>", content)
        for address in node.addresses:
            whole = rf"(?:{_AFTER_ESCAPE}|(?<![\w.])){re.escape(address)}(?!\.?\w)"
            content = re.sub(whole, "<address>", content)
    return _UUID.sub("<id>", content.replace(containers.prefix(cluster.name), "<cluster>"))


def _drop_identities(first: Area, second: Area) -> None:
    """What differs between two nodes of one image was made at boot, anew each time."""
    for name in first.values.keys() & second.values.keys():
        if first.values[name] != second.values[name]:
            first.values[name] = second.values[name] = "its own on each node"
