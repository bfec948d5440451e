"""A test pod, static or not: judged through the runtime and by what it answers."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bootgate.core import process
from bootgate.core.converge import Condition, Impossible, Seen, insist, scaled
from bootgate.core.errors import ClusterError, UsageError
from bootgate.core.failure import Failure
from bootgate.core.families import TITLES, Family, pick
from bootgate.kube import manifests
from bootgate.kube.manifests import Object
from bootgate.kube.pod_access import PodAccess
from bootgate.node.runtime import RuntimePod
from bootgate.node.shell import CommandFailed
from bootgate.workloads.container import ProbeContainer
from bootgate.workloads.journal import Journal
from bootgate.workloads.kit import POD_LABEL
from bootgate.workloads.traffic import Client, Endpoint, result_of

if TYPE_CHECKING:
    from bootgate.workloads.node import Node


class ProbePod(RuntimePod, Client):
    """Its manifest may use `${port}`, `${http_port}`, `${tcp_port}`, `${reply}` and `values`."""

    def __init__(
        self,
        node: "Node",
        manifest: str | Path,
        patch: Object | None,
        values: Mapping[str, object],
        namespace: str | None = None,
    ) -> None:
        documents = manifests.load(manifest)
        if len(documents) != 1:
            raise UsageError(f"{manifest} must hold one Pod")
        self.node, self.kit = node, node.kit
        self._template: Object = manifests.merge(documents[0], patch or {})
        stem = Path(manifest).stem.lower().replace("_", "-")
        used: set[int] = set()
        if self.host_network:
            # A test may make a pod for a node that is down.
            with suppress(ClusterError):
                used = node.used_ports()
        # The name in its manifest. The kubelet adds the node's name to a static pod's.
        self.label, self.port = self.kit.allocate(stem, used)
        self.port = int(str(values.get("port", self.port)))
        ports = {"port": self.port, "http_port": self.port + 2, "tcp_port": self.port + 3}
        self._values = {"reply": "hello", **ports, **values}
        self.journal = Journal(node.shell, self.kit.state_folder(self.label), self.label, node.name)
        super().__init__(node.runtime, self.label, namespace or self.kit.namespace)

    def __str__(self) -> str:
        return f"{self.label} on {self.node.name}"

    @abstractmethod
    def remove(self) -> None:
        """Ask for the pod to go, and do not wait."""

    @property
    def manifest(self) -> Object:
        filled = manifests.fill(self._template, self._values)
        return self.kit.complete(filled, self.label, self.namespace)

    @property
    def selector(self) -> dict[str, str]:
        """Labels that match this pod alone."""
        return {POD_LABEL: self.label}

    @property
    def host_network(self) -> bool:
        return bool(self._template.get("spec", {}).get("hostNetwork"))

    def ask(self, op: str, timeout: float, **fields: object) -> Any:
        container = self._named(str(fields.pop("container", "")))
        socket = f"{self.kit.state_folder(self.label)}/{container}.sock"
        return result_of(self.node.agent.call(op, timeout, socket=socket, **fields), self)

    def container(self, name: str = "") -> ProbeContainer:
        """By default, its first."""
        return ProbeContainer(self, self._named(name))

    def access(self, container: str = "") -> PodAccess:
        """The way to it through the API. A static pod needs its mirror pod for that."""
        return PodAccess(self.kit.api(), self.name, self.namespace, self._named(container))

    def logs(self, container: str = "", *, previous: bool = False, tail: int | None = None) -> str:
        """What `kubectl logs` gives."""
        return self.access(container).logs(previous=previous, tail=tail)

    def has_logged(self, text: str, container: str = "", *, previous: bool = False) -> Condition:
        def look() -> Seen:
            logs = self.logs(container, previous=previous)
            return Seen(
                text in logs, f"they end with {logs[-300:]!r}" if logs else "they are empty"
            )

        which = "previous logs" if previous else "logs"
        return Condition(f"the {which} of {self} have {text[:60]!r}", look, self.about("logs"))

    def exec(
        self,
        *command: str | Sequence[str],
        container: str = "",
        timeout: float = 30,
        check: bool = True,
    ) -> process.Result:
        """Run a command, as words or as a list of them, the way that `kubectl exec` does."""
        words = [word for part in command for word in ([part] if isinstance(part, str) else part)]
        if not words:
            raise UsageError(f"exec in {self} needs a command")
        done = self.access(container).run(words, timeout)
        if check and not done.ok:
            raise CommandFailed(
                f"in {self}, {done.describe()}", failure=self.about() | Failure(seen=done.stderr)
            )
        return done

    def place(self) -> str:
        return f"{'hostNetwork pod' if self.host_network else 'pod'} on {self.node.name}"

    def inside(self, container: str = "") -> dict[str, Any]:
        """Its own view: `instance`, `reply`, `addresses`, `resolver`, `hostname`, `environment`."""
        view: dict[str, Any] = insist(lambda: self.ask("self", scaled(5), container=container))
        return view

    @property
    def address(self) -> str:
        """The primary address that it really has, whatever the API or the runtime remember."""
        return self.address_in(self.kit.families[0])

    def address_in(self, family: Family) -> str:
        if self.host_network:
            return self.node.address_in(family)
        addresses = self.inside()["addresses"]
        if not (address := pick(addresses, family)):
            which = f"{TITLES[family]} address" if addresses else "address"
            raise ClusterError(f"{self} runs, and has no {which} inside")
        return address

    def endpoint(self) -> Endpoint:
        via = "hostNetwork pod" if self.host_network else "pod address"
        return Endpoint(
            self.address_in(self.kit.family), self.port, self.label, self.node.name, via
        )

    def answers(self, reply: str | None = None) -> Condition:
        """It gives a real echo to its own node."""
        reached = self.node.reaches(self, reply=reply)
        saying = "" if reply is None else f" {reply!r}"
        return Condition(f"{self} answers{saying}", reached.look, self.about("pod-starts"))

    def says(self, reply: str) -> Condition:
        """As `answers`, for a pod that opens no port."""

        def look() -> Seen:
            said = self.inside()["reply"]
            return Seen(said == reply, f"it says {said!r}")

        return Condition(f"{self} says {reply!r}", look, self.about("pod-starts"))

    def has_started_no_more(self) -> Condition:
        """No container starts from now on. It costs the node less than asking the runtime."""
        before = len(self.journal.entries("start"))

        def look() -> Seen:
            if new := self.journal.entries("start")[before:]:
                raise Impossible(f"the container {new[0].container} of {self} started again")
            return Seen(True, f"{before} start(s)")

        return Condition(f"no container of {self} starts again", look, self.about("pod-stays"))

    def never_ran_twice(self) -> Condition:
        """A container notes it when it starts while another copy of it still holds their lock."""

        def look() -> Seen:
            if self.journal.entries("overlap"):
                story = ", ".join(f"{e} ({e.instance})" for e in self.journal.entries()[-8:])
                twice = self.about("one-copy") | Failure(seen=story)
                raise Impossible(f"two copies of {self} ran at once: {story}", failure=twice)
            return Seen(True, "one copy at a time")

        return Condition(f"no two copies of {self} ever run at once", look)

    def exit(self, code: int = 0, container: str = "") -> None:
        """Make a container end by itself."""
        self.ask("exit", scaled(5), container=container, code=code)

    def _named(self, container: str) -> str:
        return container or str(self._template["spec"]["containers"][0]["name"])

    def _admit_its_users(self) -> None:
        """The kubelet would make the state folder, and the first container the journal, root's."""
        self.kit.make_state_folder(self.label)
        whole = self.manifest
        parts = [whole["spec"], *manifests.containers(whole)]
        if any(part.get("securityContext", {}).get("runAsUser") for part in parts):
            self.node.shell.run(
                'mkdir -p "$1" && cd "$1" && touch journal && chmod 777 . && chmod 666 journal',
                self.kit.state_folder(self.label),
            )
