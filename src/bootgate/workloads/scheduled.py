"""Pods and other objects that go through the API, and are deleted when their test is over."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bootgate.core import paths, scope
from bootgate.core.converge import Condition, Seen
from bootgate.kube import manifests
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.kube.status import describe_pod
from bootgate.workloads.node import Node
from bootgate.workloads.pod import ProbePod
from bootgate.workloads.traffic import Endpoint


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
        # By selector and not by nodeName, so that the scheduler has its part.
        placed = {
            "nodeSelector": {"kubernetes.io/hostname": self.node.name},
            "tolerations": [{"operator": "Exists"}],
        }
        self._api.apply(manifests.merge({"spec": placed}, self.manifest))

    def set_labels(self, labels: Mapping[str, str | None]) -> None:
        self._api.patch("Pod", self.name, {"metadata": {"labels": labels}}, self.namespace)

    def remove(self) -> None:
        self._api.delete("Pod", self.name, self.namespace)

    def answers(self, reply: str | None = None) -> Condition:
        answered = super().answers(reply)

        def look() -> Seen:
            seen = answered.observe()
            if seen.ok or "is not running" not in seen.text:
                return seen
            pod = self._api.get("Pod", self.name, self.namespace)
            return Seen(False, f"its container does not answer; {describe_pod(self._api, pod)}")

        return Condition(answered.wants, look)


@dataclass(frozen=True)
class Service:
    name: str
    address: str
    backend: ProbePod

    def __str__(self) -> str:
        return f"the Service of {self.backend}"

    @property
    def dns_name(self) -> str:
        return f"{self.name}.{self.backend.namespace}.svc.cluster.local."

    def endpoint(self) -> Endpoint:
        pod = self.backend
        return Endpoint(self.address, pod.port, pod.label, pod.node.name, "Service")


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


def expose(api: Api, pod: ProbePod, selector: Mapping[str, str] | None) -> Service:
    name, _ = pod.kit.allocate("service")
    values = {"name": name, "namespace": pod.namespace, "selector": selector or pod.selector}
    (document,) = manifests.load(
        paths.MANIFESTS / "service.yaml", values | {"port": pod.port, "next": pod.port + 1}
    )
    return Service(name, apply(api, document)["spec"]["clusterIP"], pod)
