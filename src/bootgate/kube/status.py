"""What the API says of pods, workloads and nodes. It can be stale, and proves no traffic."""

import re
from dataclasses import dataclass

from bootgate.core.converge import Condition, Impossible, Seen
from bootgate.core.errors import ClusterError
from bootgate.core.failure import Failure
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object


def condition_of(item: Object | None, name: str) -> Object:
    conditions = ((item or {}).get("status") or {}).get("conditions") or []
    return next((each for each in conditions if each["type"] == name), {})


def is_ready(item: Object) -> bool:
    return condition_of(item, "Ready").get("status") == "True"


def phase(pod: Object) -> str:
    return str(pod.get("status", {}).get("phase"))


def is_live(pod: Object) -> bool:
    return phase(pod) not in ("Succeeded", "Failed") and "deletionTimestamp" not in pod["metadata"]


def belongs(pod: Object, kind: str, name: str) -> bool:
    """By its owner, since a chart's test pods often have the labels of its workloads."""
    about = pod["metadata"]
    if kind == "Deployment":
        kind, name = "ReplicaSet", f"{name}-{about.get('labels', {}).get('pod-template-hash')}"
    owners = [(each["kind"], each["name"]) for each in about.get("ownerReferences", [])]
    return (kind, name) in [*owners, ("Pod", about["name"])]


def ready_endpoints(slices: list[Object], namespace: str, service: str) -> dict[str, str]:
    """By address, the node that each is on, if any."""
    return {
        endpoint["addresses"][0]: endpoint.get("nodeName", "")
        for each in slices
        if each["metadata"]["namespace"] == namespace
        and (each["metadata"].get("labels") or {}).get("kubernetes.io/service-name") == service
        for endpoint in each.get("endpoints") or []
        if (endpoint.get("conditions") or {}).get("ready")
    }


def container_states(pod: Object) -> list[Object]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]


def seen_pod(ok: bool, api: Api, pod: Object) -> Seen:
    """Its state and, unless it is ready, the last warning about it."""
    about, status = pod["metadata"], pod.get("status", {})
    words = [f"{about['name']} is {status.get('phase')}", status.get("message")]
    node = pod["spec"].get("nodeName")
    failure = Failure(None, (node,) if node else (), (about["name"],))
    if is_ready(pod):
        return Seen(ok, f"{words[0]} and ready", failure)
    for container in container_states(pod):
        if waiting := container["state"].get("waiting"):
            words.append(f"{container['name']}: {waiting.get('reason')}")
    everyones = api.warnings(about["namespace"])
    if warnings := [w for w in everyones if w["involvedObject"].get("uid") == about["uid"]]:
        last = max(warnings, key=lambda event: event.get("lastTimestamp") or "")
        failure |= Failure(seen=last.get("message", "")[:400])
        words.append(f"last warning: {failure.seen}")
    return Seen(ok, "; ".join(filter(None, words)), failure)


@dataclass(frozen=True)
class PodStatus:
    """One pod in the API; for a static pod, its mirror."""

    api: Api
    name: str
    namespace: str

    def get(self) -> Object:
        return self.api.get("Pod", self.name, self.namespace)

    def is_ready(self, ready: bool = True) -> Condition:
        def look() -> Seen:
            pod = self.get()
            return seen_pod(is_ready(pod) == ready, self.api, pod)

        return Condition(f"the API shows {self.name} as {'' if ready else 'not '}ready", look)

    def has_phase(self, phase: str) -> Condition:
        def look() -> Seen:
            pod = self.get()
            now = pod["status"].get("phase")
            seen = seen_pod(now == phase, self.api, pod)
            if now == "Failed" and phase != "Failed":
                raise Impossible(seen.text, failure=seen.failure)
            return seen

        return Condition(f"the API shows {self.name} as {phase}", look)

    def is_seen_by_the_kubelet(self) -> Condition:
        def look() -> Seen:
            pod = self.get()
            return seen_pod("startTime" in pod["status"], self.api, pod)

        return Condition(f"a kubelet has reported on {self.name}", look)

    def has_restarted(self) -> Condition:
        def look() -> Seen:
            statuses = container_states(self.get())
            count = sum(each["restartCount"] for each in statuses if "running" in each["state"])
            return Seen(count > 0, f"{count} restarts of running containers")

        return Condition(
            f"the API shows that a container of {self.name} runs again",
            look,
            Failure("pod-starts", pods=(self.name,)),
        )

    def has_warning(self, reason: str) -> Condition:
        def look() -> Seen:
            found = [
                event
                for event in self.api.warnings(self.namespace)
                if (event["involvedObject"].get("name"), event.get("reason")) == (self.name, reason)
            ]
            return (
                Seen(True, found[0]["message"]) if found else seen_pod(False, self.api, self.get())
            )

        return Condition(f"{self.name} has had a {reason} event", look)

    def is_absent(self) -> Condition:
        def look() -> Seen:
            pod = self.api.find("Pod", self.name, self.namespace)
            return seen_pod(False, self.api, pod) if pod else Seen(True, "no such pod")

        return Condition(f"{self.name} is gone from the API", look, Failure("pod-goes"))


@dataclass(frozen=True)
class Workload:
    """A DaemonSet, a Deployment or a StatefulSet."""

    kind: str
    namespace: str
    name: str

    @classmethod
    def parse(cls, text: str) -> "Workload":
        kind, namespace, name = text.split("/")
        kinds = {each.lower(): each for each in ("DaemonSet", "Deployment", "StatefulSet")}
        return cls(kinds[kind.lower()], namespace, name)

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"

    def pods(self, api: Api) -> list[Object]:
        """Those that are not being deleted."""
        return self._pods(api, api.get(self.kind, self.name, self.namespace))

    def pod_on(self, api: Api, node_name: str) -> Object:
        for pod in self.pods(api):
            if pod["spec"].get("nodeName") == node_name:
                return pod
        raise ClusterError(f"{self} has no pod on {node_name}")

    def is_ready(self, api: Api, nodes: int = 1) -> Condition:
        """Every pod is ready, and a DaemonSet has one for each of `nodes` at least."""

        def look() -> Seen:
            workload = api.get(self.kind, self.name, self.namespace)
            pods = self._pods(api, workload)
            if self.kind == "DaemonSet":
                wanted = max(nodes, workload.get("status", {}).get("desiredNumberScheduled", 0))
            else:
                wanted = max(1, workload["spec"]["replicas"])
            for pod in pods:
                if not is_ready(pod):
                    return seen_pod(False, api, pod)
            return Seen(len(pods) >= wanted, f"{len(pods)} of {wanted} pods")

        return Condition(f"every pod of {self} is ready", look, Failure("pod-starts"))

    def _pods(self, api: Api, workload: Object) -> list[Object]:
        # The labels only shorten the list: a selector may have none, or match others' pods too.
        labels = workload["spec"]["selector"].get("matchLabels", {})
        selector = ",".join(f"{key}={value}" for key, value in labels.items())
        pods = api.items("Pod", self.namespace, labels=selector)
        # A pod that an eviction or a shutdown has ended stays listed beside its replacement.
        return [pod for pod in pods if is_live(pod) and belongs(pod, self.kind, self.name)]


DNS = Workload("Deployment", "kube-system", "coredns")
KUBE_PROXY = Workload("DaemonSet", "kube-system", "kube-proxy")


def kubelet_reports(api: Api, name: str, version: str) -> Condition:
    def look() -> Seen:
        said = api.get("Node", name)["status"]["nodeInfo"]["kubeletVersion"]
        return Seen(re.split("[-+]", said)[0] == version, said)

    return Condition(f"the kubelet on {name} reports {version}", look)


def node_is_ready(api: Api, name: str, ready: bool = True) -> Condition:
    def look() -> Seen:
        node = api.get("Node", name)
        said = condition_of(node, "Ready").get("message", "no status yet")
        return Seen(is_ready(node) == ready, said)

    return Condition(
        f"node {name} is {'Ready' if ready else 'NotReady'}", look, Failure(nodes=(name,))
    )


def kubelet_has_its_pods(api: Api, name: str) -> Condition:
    """For a second after its start it has only the static ones, and answers 404 for the others."""

    def look() -> Seen:
        running = api.items("Pod", fields=f"spec.nodeName={name},status.phase=Running")
        known = api.ask_kubelet(name, "pods")["items"] or ()
        wanted, had = ({pod["metadata"]["name"] for pod in pods} for pods in (running, known))
        return Seen(wanted <= had, f"it lacks {len(wanted - had)}")

    return Condition(f"the kubelet of {name} has its pods", look, Failure(nodes=(name,)))


def node_is_registered(api: Api, name: str, *, with_pod_cidr: bool) -> Condition:
    def look() -> Seen:
        cidr = api.get("Node", name)["spec"].get("podCIDR")
        return Seen(bool(cidr) == with_pod_cidr, f"pod CIDR {cidr or 'none'}")

    return Condition(
        f"node {name} is registered {'with' if with_pod_cidr else 'without'} a pod CIDR", look
    )
