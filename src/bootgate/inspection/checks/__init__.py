"""What a node image holds, and whether it is fit, before Kubernetes starts on it."""

import contextlib
from collections.abc import Iterator

from pydantic import BaseModel, ValidationError

from bootgate.cluster import components
from bootgate.cluster.model import Cluster
from bootgate.core import atomic, scope
from bootgate.inspection.checks import inventory, ipv6
from bootgate.inspection.checks.node import CHECKS as _OF_ANY_NODE
from bootgate.inspection.checks.node import Problem, Subject
from bootgate.machines import containers
from bootgate.machines.confinement import SET_PATH
from bootgate.workloads.node import Node

CHECKS = {**_OF_ANY_NODE, "ipv6": ipv6.ipv6}
_FILE = "checks.json"
# If bootgate is killed, the container ends by itself.
_THROWAWAY_SECONDS = "600"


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
        subjects = [Subject(node, nodes if booted else [node], cluster, booted) for node in nodes]

        def check(name: str) -> list[Problem]:
            found = scope.each(lambda subject: list(CHECKS[name](subject)), subjects)
            return [problem for problems in found for problem in problems]

        held = scope.background(lambda: inventory.read(nodes[-1], booted=booted))
        return Outcome(
            problems=dict(zip(CHECKS, scope.each(check, CHECKS), strict=True)),
            components=components.programs(nodes[-1]),
            inventory=held.result(),
        )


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
