"""Start a new pod on every node, and note what each can reach. Nothing is judged here."""

import contextlib
import functools
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bootgate.cluster import preload
from bootgate.cluster.model import Cluster
from bootgate.core import converge, families, scope
from bootgate.core.converge import Condition, Seen
from bootgate.core.errors import BootgateError, ClusterError
from bootgate.core.families import Family, pick, with_port
from bootgate.kube import manifests
from bootgate.kube.manifests import Object
from bootgate.kube.status import ready_endpoints
from bootgate.machines.groups import API_PORT
from bootgate.workloads.node import Node
from bootgate.workloads.scheduled import ApiPod, Service
from bootgate.workloads.traffic import Client, NoAnswer, Target, Transport

_START_SECONDS = 11
_ANSWER_SECONDS = 1.5
# How long a rule for a new pod or Service may take to be written.
_SETTLE_SECONDS = 3.5
_LONG_BYTES, _LONG_DATAGRAM = 20_000, 4000
_NEIGHBOURS = 3
_API_NAME = "kubernetes.default.svc.cluster.local."


def probe(cluster: Cluster, seen: Object) -> None:
    """Fills in `seen` as it goes, so that a failure half-way loses nothing."""
    seen.update(pods=[], traffic=[], began=time.time())
    scope.each(lambda node: _load_image(cluster, node), cluster.nodes)
    try:
        namespace = cluster.new_namespace()
        # A single node gets two, so that there is a pair.
        nodes = cluster.nodes * (2 if len(cluster.nodes) == 1 else 1)
        pods = [cluster.start_pod("echo.yaml", node, namespace=namespace) for node in nodes]
        for pod in pods:
            remove = 'rm -rf "$1"; rmdir "${1%/*}"; true'
            scope.defer(
                functools.partial(pod.node.shell.run, remove, pod.kit.state_folder(pod.label))
            )
        services = {pod.name: cluster.expose(pod) for pod in pods}
    except ClusterError as error:
        seen["refused"] = str(error)
        return
    seen["pods"] = scope.each(lambda pod: _start(cluster, pod), pods)
    held = {pod: state["addresses"] for pod, state in zip(pods, seen["pods"], strict=True)}
    started = {
        family: [pod for pod in pods if pick(held[pod], family)]
        for family in cluster.profile.families
    }
    # A Service gets its rules only after its endpoint, which waits for the kubelet's report.
    backed = [services[pod.name] for pod in pods if held[pod]]
    _failure(_have_endpoints(cluster, namespace, backed), _SETTLE_SECONDS)
    attempts = [
        each
        for family, some in started.items()
        for pod in some
        for each in _attempts(cluster, family, pod, some, services)
    ]
    seen["traffic"] = scope.each(lambda attempt: attempt(), attempts)
    slices = cluster.api.items("EndpointSlice", namespace)
    seen["endpoints"] = [e["addresses"][0] for s in slices for e in s.get("endpoints") or []]
    clear = not any(each["error"] for each in seen["traffic"])
    enforces = "policy" in cluster.cni.features and not cluster.cni.enforcer_is_omitted
    if enforces and clear and min(map(len, started.values())) > 1:
        enforced = {f: started[f] for f in started if f not in cluster.cni.policy_gaps}
        seen["policy"] = _denials(cluster, namespace, enforced)


def _load_image(cluster: Cluster, node: Node) -> None:
    with contextlib.suppress(BootgateError):
        preload.restore_probe(cluster, node)


def _failure(condition: Condition, seconds: float) -> str:
    try:
        converge.converge(condition, timeout=seconds)
    except converge.NotConverged as error:
        return error.last_seen
    return ""


def _error(wants: str, act: Callable[[], object], seconds: float) -> str:
    """Empty as soon as `act` has worked."""

    def look() -> Seen:
        act()
        return Seen(True, "")

    return _failure(Condition(wants, look), seconds)


def _have_endpoints(cluster: Cluster, namespace: str, services: Sequence[Service]) -> Condition:
    def look() -> Seen:
        slices = cluster.api.items("EndpointSlice", namespace)
        lacking = [each for each in services if not ready_endpoints(slices, namespace, each.name)]
        return Seen(not lacking, f"{len(lacking)} have none")

    return Condition("the new Services have endpoints", look)


def _start(cluster: Cluster, pod: ApiPod) -> Object:
    inside: dict[str, Any] = {}
    state: Object = {"node": pod.node.name, "name": pod.name, "namespace": pod.namespace}
    with contextlib.suppress(BootgateError):
        state["error"] = _error(f"{pod} runs", lambda: inside.update(pod.inside()), _START_SECONDS)
        state["object"] = cluster.api.get("Pod", pod.name, pod.namespace)
        about = f"involvedObject.name={pod.name},type=Warning"
        state["events"] = cluster.api.items("Event", pod.namespace, fields=about)
    return {**state, "addresses": inside.get("addresses") or [], "resolver": inside.get("resolver")}


def _attempts(
    cluster: Cluster,
    family: Family,
    pod: ApiPod,
    pods: Sequence[ApiPod],
    services: dict[str, Service],
) -> list[Callable[[], Object]]:
    found: list[Callable[[], Object]] = []

    def add(what: str, to: str, address: str, send: Callable[..., object], *args: object) -> None:
        def attempt() -> Object:
            wants = f"a probe ({what}) is answered"
            with families.over(family):
                error = _error(wants, lambda: send(*args), _SETTLE_SECONDS)
            about = {"what": what, "from": pod.node.name, "to": to}
            return {**about, "address": address, "family": family, "error": error}

        found.append(attempt)

    add("node to pod", pod.node.name, pod.address_in(family), _echo, pod.node, pod)
    at = pods.index(pod)
    for other in [*pods[at + 1 :], *pods[:at]][:_NEIGHBOURS]:
        there, address, service = other.node.name, other.address_in(family), services[other.name]
        add("pod to pod", there, address, _echo, pod, other)
        add("pod to pod, sender", there, address, _keeps_sender, pod, other)
        add("pod to pod, UDP", there, address, _echo, pod, other, "udp")
        add("pod to pod, long", there, address, _echo, pod, other, "tcp", _LONG_BYTES)
        # TCP hands the kernel one large piece, which can cross virtual links of any MTU.
        add("pod to pod, long UDP", there, address, _echo, pod, other, "udp", _LONG_DATAGRAM)
        add("pod to Service", there, service.address_in(family), _echo, pod, service)
    if cluster.profile.cni != "custom":
        own = services[pod.name]
        add("pod to its own Service", pod.node.name, own.address_in(family), _echo, pod, own)
    # The Services of the API and of DNS have the primary family alone.
    if family != cluster.profile.families[0]:
        return found
    slices = cluster.api.items("EndpointSlice")
    api_service = cluster.api.get("Service", "kubernetes", "default")["spec"]["clusterIP"]
    add("pod to API Service", "", api_service, _connect, pod, with_port(api_service, 443))
    for address in ready_endpoints(slices, "default", "kubernetes"):
        add("pod to API server", "", address, _connect, pod, with_port(address, API_PORT))
    add("DNS", "", "", _look_up, pod, "kubernetes.default", api_service, "udp", "")
    add("DNS, TCP", "", "", _look_up, pod, _API_NAME, api_service, "tcp", "")
    for address, there in ready_endpoints(slices, "kube-system", "kube-dns").items():
        add("DNS pod", there, address, _look_up, pod, _API_NAME, api_service, "udp", address)
    return found


def _echo(client: Client, target: Target, protocol: Any = "tcp", size: int = 0) -> None:
    client.echo(target, protocol, size=size, timeout=_ANSWER_SECONDS)


def _keeps_sender(client: ApiPod, server: ApiPod) -> None:
    try:
        seen_as = client.echo(server, timeout=_ANSWER_SECONDS)["client"]
    except NoAnswer:
        # Another probe tells of that.
        return
    if seen_as != (own := client.address_in(client.kit.family)):
        raise NoAnswer(f"{own} arrives as {seen_as}")


def _connect(pod: ApiPod, address: str) -> None:
    try:
        pod.ask("echo", converge.scaled(_ANSWER_SECONDS), address=address, protocol="tcp")
    except NoAnswer as error:
        # The far end speaks TLS, so only the connection can succeed.
        if str(error).startswith("dial "):
            raise


def _look_up(pod: ApiPod, name: str, wanted: str, protocol: Transport, server: str) -> None:
    if not (seen := pod.resolves(name, wanted, protocol, server=server).look()).ok:
        raise NoAnswer(f"{seen.text}, and should be {wanted}")


def _denials(
    cluster: Cluster, namespace: str, started: Mapping[Family, Sequence[ApiPod]]
) -> list[Object]:
    (policy,) = manifests.load("policies/diagnosis.yaml", {"namespace": namespace})
    cluster.api.apply(policy)

    def outcome(place: tuple[Family, int]) -> Object:
        family, index = place
        server, client = started[family][index], started[family][index - 1]
        with families.over(family):
            error = _failure(client.is_denied(server, while_=server.answers()), 2 * _SETTLE_SECONDS)
            answered = bool(error) and client.reaches(server).observe().ok
        return {"node": server.node.name, "family": family, "error": error, "answered": answered}

    return scope.each(outcome, [(f, index) for f in started for index in range(len(started[f]))])
