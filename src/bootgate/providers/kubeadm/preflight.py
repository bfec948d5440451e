"""kubeadm's own checks of a node: which may fail, and what they found."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import yaml

from bootgate.core import events
from bootgate.core.errors import Explained, HostError
from bootgate.core.failure import Failure
from bootgate.machines.groups.base import Site
from bootgate.node.shell import CommandFailed
from bootgate.providers import supplies
from bootgate.providers.kubeadm import program
from bootgate.providers.kubeadm.config import Config
from bootgate.providers.kubeadm.facts import Facts
from bootgate.providers.kubeadm.own import at
from bootgate.workloads.node import Node

# In a container these judge the host, and not the image. kubeadm still runs them, and warns.
_OF_THE_HOST = (
    *("SystemVerification", "Swap", "NumCPU", "Mem"),
    "FileContent--proc-sys-net-bridge-bridge-nf-call-iptables",
)
# The static pods of tests that began at the standalone stage are there.
_MANIFESTS = "DirAvailable--etc-kubernetes-manifests"
_FOUND = re.compile(r"\[(WARNING|ERROR) ?([^\]]*)\]: (.*)")


def prepare(site: Site, node: Node, config: Config) -> None:
    """The checks pull the pause image of kubeadm's choice, which need not be the runtime's."""
    supplies.prepare(site, node)
    repository = config.cluster().get("imageRepository", "registry.k8s.io")
    script = 'kubeadm config images list --kubernetes-version "$1" --image-repository "$2"'
    with suppress(CommandFailed):
        for name in node.shell.run(script, config.facts.release, repository).stdout.split():
            if "/pause:" in name:
                supplies.name_pause(site, node, name)


class Checks:
    def __init__(
        self, facts: Facts, *, after_standalone: bool = False, excused: Sequence[str] = ()
    ) -> None:
        self._unreported = [*excused, *[_MANIFESTS] * after_standalone]
        self._tolerated = [*(_OF_THE_HOST if facts.container else ()), *self._unreported]
        self._warnings: dict[str, list[str]] = {}

    def run(self, node: Node, command: str, config: str, *flags: str) -> None:
        """Run a kubeadm command that begins with the checks."""
        tolerated = [f"--ignore-preflight-errors={name}" for name in self._tolerated]
        theirs = at(next(yaml.safe_load_all(config), {}), "nodeRegistration.ignorePreflightErrors")
        if "all" in (str(name).lower() for name in theirs or ()):
            # kubeadm takes no other name beside it.
            tolerated = []
        try:
            self._note(node, program.run(node, command, config, *tolerated, *flags))
        except program.Failed as failure:
            if not (errors := self._note(node, failure.output)):
                raise
            if all(error.startswith("ImagePull") for error in errors):
                raise HostError(
                    f"{node} lacks {len(errors)} of kubeadm's images, and cannot pull them. Put "
                    f"them there, or set `imageRepository` to one that it has.\n{errors[0]}"
                ) from None
            listed = "\n".join(errors)
            message = f"kubeadm's preflight refuses {node}:\n{listed}"
            refusal = Failure("preflight", (node.name,), seen=listed)
            raise Explained(message, failure=refusal) from None

    @contextmanager
    def reported(self) -> Iterator["Checks"]:
        """Each warning is told once, with all the nodes that it is about."""
        try:
            yield self
        finally:
            for warning, nodes in self._warnings.items():
                on = ", ".join(sorted(set(nodes)))
                events.record("warning", f"kubeadm's preflight on {on}: {warning}")

    def _note(self, node: Node, output: str) -> list[str]:
        errors = []
        for level, check, text in _FOUND.findall(output):
            if level == "ERROR":
                errors.append(f"{check}: {text}")
            elif check not in self._unreported:
                self._warnings.setdefault(f"{check}: {text}", []).append(node.name)
        return errors
