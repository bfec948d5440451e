"""Take a snapshot of an image before Kubernetes starts on it, and apply the rules to that."""

import contextlib
from collections.abc import Iterator

from pydantic import BaseModel, ValidationError

from bootgate.cluster.model import Cluster
from bootgate.core import atomic, redact, scope
from bootgate.core.errors import HostError
from bootgate.inspection import snapshot, subjects
from bootgate.inspection.bundle import Bundle, collect
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import RULES, Observation
from bootgate.inspection.snapshot import Member, Snapshot
from bootgate.inspection.subject import Target
from bootgate.inspection.subjects import runtime
from bootgate.inspection.subjects.inventory import Inventory
from bootgate.inspection.subjects.machine import Machine
from bootgate.inspection.subjects.programs import Programs
from bootgate.machines import containers
from bootgate.machines.confinement import SET_PATH
from bootgate.report.finding import Finding
from bootgate.workloads.node import Node

_SECONDS = 60
_FILE = "checks.json"
# If bootgate is killed, the container ends by itself.
_THROWAWAY_SECONDS = "600"


class Problem(BaseModel):
    finding: Finding
    # If not, it is a warning: whether it does harm, the run will show.
    fails: bool


class Outcome(BaseModel):
    # By the name of each check that ran.
    problems: dict[str, list[Problem]]
    inventory: dict[str, str]
    components: dict[str, str]


def uses_throwaway(cluster: Cluster) -> bool:
    """kind cannot be stopped between starting its nodes and running kubeadm on them."""
    return cluster.profile.provider == "kind" or not cluster.record.started


def run(cluster: Cluster) -> Outcome:
    with contextlib.ExitStack() as stack:
        booted = not uses_throwaway(cluster)
        # The image under test comes last.
        nodes = sorted(cluster.nodes, key=lambda node: cluster.images[node.name] == cluster.image)
        if not booted:
            refs = dict.fromkeys(cluster.images[node.name].boot_ref for node in nodes)
            nodes = [stack.enter_context(_throwaway(cluster, ref, n)) for n, ref in enumerate(refs)]
        about = collect.describe(cluster).model_copy(
            update={"before_boot": "machine" if booted else "image", "nodes": []}
        )
        bundle = Bundle(about)
        for node, taken in zip(
            nodes, scope.each(lambda n: _take(cluster, n, n is nodes[-1]), nodes), strict=True
        ):
            earlier = cluster.images[node.name].machine_id if booted else ""
            about.nodes.append(Member(name=node.name, earlier_machine_id=earlier or ""))
            bundle.files |= {f"nodes/{node.name}/{name}": x for name, x in taken.stored.items()}
            about.gaps |= {f"nodes/{node.name}/{name}": why for name, why in taken.gaps.items()}
    return judge(bundle)


def judge(bundle: Bundle) -> Outcome:
    booted = bundle.about.before_boot == "machine"

    def problem(seen: Observation) -> Problem:
        seen.summary = "in the image, " * (not booted) + redact.text(seen.summary)
        seen.evidence = [redact.text(line) for line in seen.evidence]
        seen.node, seen.permanent = seen.node if booted else None, seen.role == "cause"
        return Problem(finding=seen.finding(), fails=seen.permanent)

    case = Case(bundle)
    problems: dict[str, list[Problem]] = {}
    for rule in (each for each in RULES if each.check):
        problems.setdefault(rule.check, []).extend(map(problem, rule.apply(case)))
    image = case.hosts[-1]
    inventory = image[Inventory].entries
    if not booted:
        inventory["/etc/machine-id"] = image[Machine].id
    return Outcome(
        problems=problems,
        inventory=dict(sorted(inventory.items())),
        components=image[Programs].components,
    )


def _take(cluster: Cluster, node: Node, with_inventory: bool) -> Snapshot:
    chosen = [each for each in subjects.every() if with_inventory or each is not Inventory]
    target = Target(node.name, node.shell, cluster, _SECONDS)
    taken = snapshot.take(target, chosen, lambda reading: reading.before_boot)
    # That containerd cannot print its configuration is for a rule to judge.
    if gaps := {name: why for name, why in taken.gaps.items() if name != runtime.CONFIG}:
        raise HostError("; ".join(f"{name} of {node}: {why}" for name, why in gaps.items()))
    return taken


def remember(cluster: Cluster, outcome: Outcome) -> None:
    atomic.write_text(cluster.provider.site.folder / _FILE, outcome.model_dump_json())


def recall(cluster: Cluster) -> Outcome | None:
    """What was found when a cluster that stays was made."""
    try:
        return Outcome.model_validate_json((cluster.provider.site.folder / _FILE).read_bytes())
    except (OSError, ValidationError):
        return None


@contextlib.contextmanager
def _throwaway(cluster: Cluster, image: str, number: int) -> Iterator[Node]:
    """The image as it is: no entrypoint, no privileges and no network."""
    engine, name = (
        cluster.provider.site.require_engine(),
        f"{containers.prefix(cluster.name)}-check{number or ''}",
    )
    node = Node(containers.Container(engine, name, "worker"), cluster.probe.binary, cluster.kit)
    try:
        engine.run(
            *("run", "--detach", "--rm", f"--name={name}", *containers.labels(cluster.name)),
            *("--network=none", "--user=0", "--pull=never", "--entrypoint=/bin/sh"),
            *(image, "-c", f"{SET_PATH}; exec sleep {_THROWAWAY_SECONDS}"),
        )
        yield node
    finally:
        node.agent.close()
        engine.run("rm", "--force", "--volumes", name, check=False)
