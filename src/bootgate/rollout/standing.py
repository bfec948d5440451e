"""The workloads that stand through a rollout, and what must hold of them after each step."""

import itertools
import secrets
from collections import Counter
from dataclasses import dataclass

from bootgate.cluster import etcd, leaks
from bootgate.cluster.model import Cluster
from bootgate.core import events, paths
from bootgate.core.converge import Condition, Seen, converge, expect
from bootgate.core.errors import ClusterError
from bootgate.kube.status import Workload
from bootgate.workloads.node import Node
from bootgate.workloads.scheduled import ApiPod, Service
from bootgate.workloads.static import StaticPod
from bootgate.workloads.traffic import Endpoint

_MANIFESTS = paths.MANIFESTS / "rollout"
_PORT = 8080
_DATA = "/data/kept"
# More than one frame, so that the first fragment is as large as the sender's MTU allows.
_LARGE = 3000
_STEP_SECONDS = 180


@dataclass(frozen=True)
class Replicas:
    address: str
    dns_name: str

    def __str__(self) -> str:
        return "the replicated Service"

    def endpoint(self) -> Endpoint:
        return Endpoint(self.address, _PORT, "replicas", "any node", "Service")


@dataclass
class Client:
    pod: ApiPod
    # A new kubelet may give it another UID, and so replace it. It only has to be there.
    static: StaticPod
    service: Service
    # The run of its container that was last seen.
    instance: str


class Standing:
    """Made, and added to, inside the cluster's own scope."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._nonce = cluster, secrets.token_hex(8)
        *_, service = cluster.apply(_MANIFESTS / "replicas.yaml", image=cluster.kit.image)
        events.record("added", "a disruption budget for CoreDNS")
        name = f"replicas.{cluster.namespace}.svc.cluster.local."
        self.replicas = Replicas(service["spec"]["clusterIP"], name)
        self.denies = "policy" in cluster.features
        if self.denies:
            cluster.apply(_MANIFESTS / "policy.yaml", port=_PORT)
        self.clients: dict[Node, Client] = {}
        self._stored: list[str] = []

    def add_clients(self, nodes: list[Node]) -> None:
        cluster = self._cluster
        converge(*cluster.health(), timeout=_STEP_SECONDS)
        statics = [node.static_pods.drop("echo.yaml") for node in nodes]
        pods = [cluster.start_pod(_MANIFESTS / "client.yaml", node, port=_PORT) for node in nodes]
        converge(*(pod.says("") for pod in pods), timeout=_STEP_SECONDS)
        for pod, static in zip(pods, statics, strict=True):
            pod.container().write(_DATA, self._nonce)
            service = self._cluster.expose(pod)
            self.clients[pod.node] = Client(pod, static, service, pod.inside()["instance"])

    def pairs(self) -> list[tuple[Client, Client]]:
        return list(itertools.permutations(self.clients.values(), 2))

    def converge(self) -> None:
        __tracebackhide__ = True
        cluster, replicas = self._cluster, self.replicas
        pods = [client.pod for client in self.clients.values()]
        deployment = Workload("Deployment", cluster.namespace, "replicas")
        converge(*cluster.health(), deployment.is_ready(cluster.api), timeout=_STEP_SECONDS)
        members = [node for node in cluster.control_planes if node.component("etcd").running()]
        converge(
            *(one.pod.reaches(other.pod) for one, other in self.pairs()),
            *(one.pod.reaches(other.pod, "udp", size=_LARGE) for one, other in self.pairs()),
            *(one.pod.reaches(other.service) for one, other in self.pairs()),
            *(one.pod.reaches(other.static) for one, other in self.pairs()),
            *itertools.starmap(etcd.reaches_peer, itertools.permutations(members, 2)),
            *(client.static.answers() for client in self.clients.values()),
            *(pod.reaches(replicas) for pod in pods),
            *(pod.resolves(replicas.dns_name, replicas.address) for pod in pods),
        )
        converge(*map(leaks.nothing_is_doubled, cluster.nodes), self._addresses_are_unique())

    def await_denials(self, nodes: list[Node]) -> None:
        """For clients that are new. From then on, their traffic watches the denial."""
        __tracebackhide__ = True
        for one, other in self.pairs() if self.denies else ():
            if {one.pod.node, other.pod.node} & {*nodes}:
                allowed = one.pod.reaches(other.pod)
                converge(one.pod.is_denied(other.pod, second_port=True, while_=allowed))

    def restarted(self) -> list[ApiPod]:
        """The clients whose containers have started again since the last call."""
        found = []
        for client in self.clients.values():
            converge(client.pod.says(""))
            before, client.instance = client.instance, client.pod.inside()["instance"]
            found += [client.pod] * (before != client.instance)
        return found

    def use_connections(self) -> None:
        """Each is opened when first used, and must last as long as the containers at its ends."""
        __tracebackhide__ = True
        for one, other in self.pairs():
            try:
                one.pod.echo(other.service, keep_socket=other.instance, timeout=10)
            except ClusterError as error:
                lost = f"the long-lived connection from {one.pod} to {other.pod} broke"
                raise ClusterError(f"{lost}: {error}") from None

    def check_data(self) -> None:
        """All that was written before is still there, and one more write goes in."""
        __tracebackhide__ = True
        cluster, name = self._cluster, f"written-{len(self._stored)}"

        def store() -> Seen:
            about = {"name": name, "namespace": cluster.namespace}
            document = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": about}
            cluster.api.apply({**document, "data": {"nonce": self._nonce}})
            return Seen(True, "it does")

        def in_etcd() -> Seen:
            held = cluster.api.items("ConfigMap", cluster.namespace)
            whole = {
                e["metadata"]["name"] for e in held if self._nonce in e.get("data", {}).values()
            }
            lost = [each for each in self._stored if each not in whole]
            return Seen(not lost, f"lost: {', '.join(lost) or 'nothing'}")

        def on_volume(pod: ApiPod) -> Condition:
            def look() -> Seen:
                held = pod.container().read(_DATA)
                return Seen(held == self._nonce, f"{_DATA} holds {held!r}")

            return Condition(f"{pod} still has the data on its volume", look)

        converge(Condition("the API server takes a write", store))
        self._stored.append(name)
        converge(Condition("etcd still has all that was written to it", in_etcd), timeout=15)
        expect(*(on_volume(client.pod) for client in self.clients.values()))

    def _addresses_are_unique(self) -> Condition:
        def look() -> Seen:
            held = Counter(a for node in self._cluster.nodes for a in leaks.pod_addresses(node))
            twice = [address for address, count in held.items() if count > 1]
            return Seen(not twice, f"twice: {', '.join(twice) or 'none'}")

        return Condition("no two nodes have given out the same pod address", look)
