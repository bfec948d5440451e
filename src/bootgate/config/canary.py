"""What `bootgate canary` was asked to do."""

import re
from dataclasses import dataclass
from pathlib import Path

from bootgate.core.errors import UsageError
from bootgate.core.families import Family

NAMESPACE = "bootgate-canary"
# What reports, waivers and bundles give as the profile and the provider.
CANARY = "canary"
_NODE = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_NAMESPACE = re.compile(r"bootgate-[a-z0-9-]{0,40}[a-z0-9]")


@dataclass(frozen=True)
class Canary:
    kubeconfig: Path
    node: str
    against: str | None = None
    context: str | None = None
    namespace: str = NAMESPACE
    probe_image: str | None = None
    disposable: str | None = None
    network_policy: bool = False

    def check(self) -> None:
        check_names(self.namespace, self.node, self.against)
        if self.against == self.node:
            raise UsageError(f"--node and --against are both {self.node}; name two nodes")
        if self.disposable not in (None, self.node):
            raise UsageError(f"--disposable must name the node under test, {self.node}")
        for flag, given in (("--context", self.context), ("--probe-image", self.probe_image)):
            if given is not None and not given.strip():
                raise UsageError(f"{flag} is empty")

    @property
    def nodes(self) -> list[str]:
        return [self.node, *filter(None, [self.against])]

    def argv(self) -> list[str]:
        flags = {
            "--kubeconfig": self.kubeconfig.absolute(),
            "--context": self.context,
            "--node": self.node,
            "--against": self.against,
            "--namespace": self.namespace != NAMESPACE and self.namespace,
            "--probe-image": self.probe_image,
            "--disposable": self.disposable,
        }
        words = [str(word) for flag, value in flags.items() if value for word in (flag, value)]
        return words + ["--network-policy"] * self.network_policy


@dataclass(frozen=True)
class Visit:
    """One node's run, in a cluster that has been made ready for it."""

    asked: Canary
    # The Job that owns all that the run creates.
    lease: str
    lease_uid: str
    probe_image: str
    families: tuple[Family, ...]
    # Those of the nodes, if they are containers on this host, whose load then counts.
    cgroups: tuple[Path, ...] = ()
    # None for the node under test. For the old node, the tests and files to run there.
    of_baseline: tuple[str, ...] | None = None


def check_names(namespace: str, node: str | None, against: str | None) -> None:
    for flag, name in (("--node", node), ("--against", against)):
        if name is not None and not _NODE.fullmatch(name):
            raise UsageError(
                f"{flag}: {name!r} is not a node's name, as `kubectl get nodes` shows it"
            )
    if not _NAMESPACE.fullmatch(namespace):
        raise UsageError(
            f"--namespace: {namespace!r} must be a name that starts with bootgate-, "
            "so that it cannot be another workload's"
        )
