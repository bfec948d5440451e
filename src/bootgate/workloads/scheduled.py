"""Pods and other objects that go through the API, and are deleted when their test is over."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bootgate.core import paths, scope
from bootgate.core.converge import Condition, Impossible, Seen, scaled, sparingly
from bootgate.core.errors import ClusterError, UsageError
from bootgate.core.failure import Failure
from bootgate.core.families import TITLES, Family, pick
from bootgate.kube import manifests
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.kube.status import is_ready, seen_pod
from bootgate.workloads.node import Node
from bootgate.workloads.pod import ProbePod
from bootgate.workloads.traffic import Endpoint, NotRunning

# Long enough for the kubelet to have tried again.
_FAILING_SECONDS = 20


class ApiPod(ProbePod):
    def __init__(
        self,
        api: Api,
        node: Node,
        manifest: str | Path,
        patch: Object | None,
        values: Mapping[str, object],
        namespace: str | None,
    ) -> None:
        super().__init__(node, manifest, patch, values, namespace)
        self._api = api

    def create(self) -> None:
        self._admit_its_users()
        self._api.apply(self.kit.place(self.manifest, self.node.name))

    def set_labels(self, labels: Mapping[str, str | None]) -> None:
        self._api.patch("Pod", self.name, {"metadata": {"labels": labels}}, self.namespace)

    def remove(self) -> None:
        self._api.delete("Pod", self.name, self.namespace)

    def is_up(self) -> Condition:
        """The API shows it as ready, and each probe container answers.

        A container that keeps failing to start ends the wait, with the reason.
        """
        wanted = self.manifest["spec"]["containers"]
        probes = [
            self.container(each["name"]) for each in wanted if each["image"] == self.kit.image
        ]
        began_failing: float | None = None

        def look() -> Seen:
            nonlocal began_failing
            pod = self._api.get("Pod", self.name, self.namespace)
            silent = (probe.answers().observe() for probe in probes)
            if is_ready(pod):
                return next((seen for seen in silent if not seen.ok), Seen(True, "it is"))
            if not (error := self._failure_to_start(pod)):
                return seen_pod(False, self._api, pod)
            began_failing = began_failing or time.monotonic()
            if time.monotonic() - began_failing > scaled(_FAILING_SECONDS):
                raise Impossible(f"{self} cannot start: {error}", failure=Failure(seen=error))
            return Seen(False, error, Failure(seen=error))

        return sparingly(Condition(f"{self} is up", look, self.about("pod-starts")), 0.5)

    def _failure_to_start(self, pod: Object) -> str:
        for status in pod["status"].get("containerStatuses", []):
            name, waiting = status["name"], status["state"].get("waiting", {})
            ended = status["state"].get("terminated") or status["lastState"].get("terminated")
            if waiting.get("reason") == "CreateContainerError":
                return f"{name}: {waiting.get('message')}"
            has_run = status["ready"] or self.journal.entries("start", container=name)
            if ended and ended["exitCode"] and not has_run:
                return f"{name} exited {ended['exitCode']}: {ended.get('message', 'see its logs')}"
        return ""

    def answers(self, reply: str | None = None) -> Condition:
        answered = super().answers(reply)

        def look() -> Seen:
            try:
                return answered.look()
            except NotRunning:
                seen = seen_pod(False, self._api, self._api.get("Pod", self.name, self.namespace))
                return seen._replace(text=f"its container does not answer; {seen.text}")

        return Condition(answered.wants, look, answered.about)


@dataclass(frozen=True)
class Service:
    name: str
    address: str
    backend: ProbePod
    # What the nodes open for the first echo port, over TCP and UDP alike.
    node_port: int | None = None
    # In a dual-stack cluster, that of the other family.
    second_address: str = ""

    def __str__(self) -> str:
        return f"the Service of {self.backend}"

    @property
    def dns_name(self) -> str:
        return f"{self.name}.{self.backend.namespace}.svc.{self.backend.kit.domain}."

    def address_in(self, family: Family) -> str:
        if not (address := pick((self.address, self.second_address), family)):
            raise ClusterError(f"{self} has no {TITLES[family]} address")
        return address

    def endpoint(self) -> Endpoint:
        pod = self.backend
        address = self.address_in(pod.kit.family)
        return Endpoint(address, pod.port, pod.label, pod.node.name, "Service")

    def on(self, node: Node) -> "NodePort":
        if self.node_port is None:
            raise UsageError(f"{self} has no NodePort; make it with expose(pod, node_port=True)")
        return NodePort(node, self.node_port, self.backend, "NodePort")


@dataclass(frozen=True)
class NodePort:
    """A port of a node that leads to a pod: a Service's NodePort, or the pod's hostPort."""

    node: Node
    port: int
    backend: ProbePod
    via: str = "hostPort"

    def __str__(self) -> str:
        return f"{self.via} {self.port} of {self.node.name} (for {self.backend})"

    def endpoint(self) -> Endpoint:
        address = self.node.address_in(self.node.kit.family)
        return Endpoint(address, self.port, self.backend.label, self.node.name, self.via)


def apply(api: Api, document: Object) -> Object:
    about = document["metadata"]
    kind = f"{document['apiVersion']}/{document['kind']}"
    scope.defer(lambda: api.delete(kind, about["name"], about.get("namespace")))
    return api.apply(document)


def create_namespace(api: Api, name: str, labels: Mapping[str, str]) -> None:
    namespace, account = manifests.load(
        paths.MANIFESTS / "namespace.yaml", {"name": name, "labels": dict(labels)}
    )
    apply(api, namespace)
    # A pod is refused until this exists, and the controller manager may be slow or away.
    api.apply(account)


def expose(
    api: Api, pod: ProbePod, selector: Mapping[str, str] | None, *, node_port: bool = False
) -> Service:
    name, _ = pod.kit.allocate("service")
    values = {"name": name, "namespace": pod.namespace, "selector": selector or pod.selector}
    (document,) = manifests.load(
        paths.MANIFESTS / "service.yaml", values | {"port": pod.port, "next": pod.port + 1}
    )
    if node_port:
        document["spec"]["type"] = "NodePort"
    # A new Service's ports of one number get one NodePort.
    made = apply(api, document)["spec"]
    address, *others = made["clusterIPs"]
    return Service(name, address, pod, made["ports"][0].get("nodePort"), *others)
