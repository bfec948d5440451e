"""What scenarios ask of a running node's own settings, each judged from a snapshot."""

from bootgate.cluster import shutdown
from bootgate.cluster.model import Cluster
from bootgate.core import events, redact, scope
from bootgate.core.converge import Condition, Impossible, Seen, sparingly
from bootgate.core.errors import ClusterError
from bootgate.core.failure import Failure, Wanted
from bootgate.inspection.diagnosis import dormant, unit_verdicts
from bootgate.inspection.live.second_starts import SecondStarts
from bootgate.inspection.snapshot import Snapshot, take
from bootgate.inspection.subject import Subject, Target
from bootgate.inspection.subjects.boot import Boot
from bootgate.inspection.subjects.features import Features
from bootgate.inspection.subjects.processes import Processes, flags
from bootgate.inspection.subjects.pulling import Pulling
from bootgate.inspection.subjects.triggers import Triggers
from bootgate.workloads.node import Node


def no_unit_has_failed(*nodes: Node) -> Condition:
    """The boot is over, and no unit has failed, was given up on, or crashes again and again.

    One that fails only because its node is a container is listed as not covered.
    """
    by_name, again = {node.name: node for node in nodes}, SecondStarts()

    def look() -> Seen:
        taken = scope.each(lambda node: _take(node, Boot), nodes)
        verdicts = [(each, *found) for each in taken for found in unit_verdicts.judge(each).items()]
        bad = [(node, name, found) for node, name, found in verdicts if found.kind != "not covered"]
        text = redact.text("\n".join(f"{name} on {node} {found.why}" for node, name, found in bad))
        # The failure names every unit, or a waiver for the first would cover the later ones.
        booting = (each for each in taken if not each[Boot].is_over)
        if jobs := [f"{x} still boots: {', '.join(x[Boot].state[1:])}" for x in booting]:
            return Seen(False, "\n".join((*jobs, text)))
        for _, name, found in verdicts:
            if found.kind == "not covered":
                events.record("not-covered", name, detail=redact.text(found.why))
        failure = Failure(
            nodes=tuple(dict.fromkeys(node.name for node, _, _ in bad)),
            units=tuple(dict.fromkeys(name for _, name, _ in bad)),
        )
        if bad and all(found.kind == "failed" for _, _, found in bad):
            if again.call_for_another_look([(by_name[x.name], name, why) for x, name, why in bad]):
                return Seen(False, text, failure)
            raise Impossible(text, failure=failure)
        return Seen(not bad, text or "none has", failure)

    names = tuple(node.name for node in nodes)
    wanted = f"the boot of {' and '.join(names)} is over, with no failed unit"
    return sparingly(Condition(wanted, look, Failure("unit-runs", names)))


def all_that_is_enabled_can_run(*nodes: Node) -> Condition:
    """No unit, timer, cron job or file of logrotate's is switched on and can never be triggered.

    A unit that waits for a file which a machine may get is listed as not covered.
    """

    def look() -> Seen:
        taken = scope.each(lambda node: _take(node, Triggers), nodes)
        found = {each.name: dormant.find(each[Triggers]) for each in taken}
        never = {name: why for each in found.values() for name, why in each.items()}
        for each in taken:
            for name, why in dormant.undecided(each[Triggers]).items():
                if name not in never:
                    events.record("not-covered", name, detail=redact.text(why))
        if said := redact.text("\n".join(f"{name} can never run: {never[name]}" for name in never)):
            where = tuple(name for name in found if found[name])
            raise Impossible(said, failure=Failure("job-runs", where, units=(*never,), seen=said))
        return Seen(True, "all can")

    return Condition(f"all that is enabled on {' and '.join(map(str, nodes))} can run", look)


def features_have_started(cluster: Cluster, node: Node) -> Condition:
    """The kubelet and containerd run on without a part that they could not start."""

    def look() -> Seen:
        features = _take(node, Features)[Features]
        _require_none(node, "features", features.not_started)
        # It takes the lock a moment after it has started, so this can still come right.
        if "kubelet" not in features.inhibitors and shutdown.periods(cluster, node):
            said = "the kubelet has a shutdown grace period, and holds no lock that delays one"
            return Seen(False, said)
        return Seen(True, "all have")

    return Condition(f"the kubelet and containerd on {node} have started all their features", look)


def pull_settings_are_usable(node: Node) -> Condition:
    """containerd and the kubelet pass over a mirror or a login that they cannot read."""

    def look() -> Seen:
        _require_none(node, "pull-settings", _take(node, Pulling)[Pulling].problems)
        return Seen(True, "they are")

    return Condition(f"the mirror and credential settings of {node} are usable", look)


def keeps_its_pause_image(cluster: Cluster, node: Node) -> Condition:
    """No container is made from it, so the kubelet takes it for unused unless it is told."""

    def look() -> Seen:
        name = node.runtime.config().sandbox_image
        image = node.runtime.query("inspecti", name)["status"]
        if image.get("pinned") and cluster.version >= (1, 23):
            return Seen(True, f"{name} is pinned")
        said = f"the runtime does not report {name} as pinned"
        words = _take(node, Processes)[Processes].command("kubelet")
        if (flagged := flags(words).get("pod-infra-container-image")) and cluster.version < (1, 29):
            said = f"sandboxes use {name}, and the kubelet spares {flagged}"
            if node.runtime.query("inspecti", flagged)["status"]["id"] == image["id"]:
                return Seen(True, said)
        raise Impossible(said, failure=Failure("pause-image", (node.name,), seen=said))

    return Condition(f"image garbage collection on {node} spares the pause image", look)


def _take(node: Node, subject: type[Subject]) -> Snapshot:
    taken = take(Target(node.name, node.shell), [subject])
    if why := taken[subject].unread:
        raise ClusterError(redact.text(why))
    return taken


def _require_none(node: Node, wanted: Wanted, problems: list[str]) -> None:
    if said := redact.text("\n".join(problems)):
        raise Impossible(said, failure=Failure(wanted, (node.name,), seen=said))
