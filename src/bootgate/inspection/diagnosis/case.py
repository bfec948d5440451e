"""A whole bundle, parsed, and what is to be expected of the cluster that it came from."""

import functools
import json
import re

from bootgate.addons.adapt import LABEL as ADDON
from bootgate.cni import ANY_CNI, CNIS
from bootgate.config.profile import subnets
from bootgate.core.failure import UNSAID, Wanted
from bootgate.core.families import Family, pick
from bootgate.inspection import logs
from bootgate.inspection.bundle import Bundle
from bootgate.inspection.rule import Layer
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.files import KUBELET_CONFIG, Files
from bootgate.inspection.subjects.machine import Machine
from bootgate.inspection.subjects.pods import Pods
from bootgate.kube.manifests import Object
from bootgate.kube.stages import Stage, rank
from bootgate.kube.status import condition_of

DNS, KUBE_PROXY = "Deployment/kube-system/coredns", "DaemonSet/kube-system/kube-proxy"
_KUBECONFIGS = ("/etc/kubernetes/kubelet.conf", "/etc/kubernetes/bootstrap-kubelet.conf")


def is_a_tests(namespace: str) -> bool:
    """Tests break their own pods on purpose."""
    return namespace.startswith("bootgate-")


def name_of(item: Object) -> str:
    return str(item["metadata"]["name"])


def _selects(selector: Object, labels: Object) -> bool:
    def holds(term: Object) -> bool:
        key, values = term["key"], term.get("values")
        has = labels.get(key) in values if values else key in labels
        return has == (term["operator"] in ("In", "Exists"))

    plain = (selector.get("matchLabels") or {}).items() <= labels.items()
    return plain and all(map(holds, selector.get("matchExpressions") or ()))


class Case:
    def __init__(self, bundle: Bundle, family: Family | None = None) -> None:
        """Addresses and ranges are those of `family`; by default, of the primary one."""
        self.about, self._files = bundle.about, bundle.files
        self.failure, self.is_of_a_failure = self.about.failed or UNSAID, bool(self.about.failed)
        self.families = subnets.families_of(self.about.service_subnet)
        self.family = family or self.families[0]
        self.pod_subnet = pick(self.about.pod_subnet.split(","), self.family)
        self.service_subnet = pick(self.about.service_subnet.split(","), self.family)
        self.hosts = [bundle.snapshot(member, self.family) for member in bundle.about.nodes]
        self.control_planes = [host for host in self.hosts if host.is_control_plane]
        self.everyone = {host.name for host in self.hosts}
        cni = CNIS.get(self.about.cni, CNIS["custom"])
        self.cni, self.kernel_features = cni.traits, cni.kernel
        self._json = functools.cache(lambda path: json.loads(self._files.get(path, "null")))

    def over(self, family: Family) -> "Case":
        return Case(Bundle(self.about, self._files), family)

    def host(self, name: str | None) -> Snapshot | None:
        return next((host for host in self.hosts if host.name == name), None)

    def reached(self, stage: Stage) -> bool:
        return rank(self.about.stage) >= rank(stage)

    def aims_at(self, stage: Stage) -> bool:
        return rank(self.about.goal) >= rank(stage)

    def scaled(self, seconds: float) -> float:
        """How long to give a slow machine for what takes `seconds` at most on a usual one."""
        return seconds * max(1, self.about.timeout_scale)

    @property
    def machines(self) -> list[Snapshot]:
        """Before boot, the nodes that have a kernel of their own. Otherwise all."""
        if self.about.before_boot == "image":
            return []
        return [h for h in self.hosts if not (self.about.before_boot and h[Machine].container)]

    def kubelet_is_due(self, host: Snapshot) -> bool:
        """Until kubeadm has set it up, a kubelet is off, or exits again and again."""
        if self.reached("no-pod-cidr") or self.about.stage == self.about.goal:
            return True
        joining = any(host[Files].age(path) > 3 for path in _KUBECONFIGS)
        return host[Files].age(KUBELET_CONFIG) > 3 and (joining or self.about.goal == "standalone")

    @functools.cached_property
    def now(self) -> float:
        """By the clock that the API's times come from."""
        return self.control_planes[0].now if self.control_planes else self.about.taken

    def since(self, stamp: str | None) -> float:
        return self.now - logs.seconds(stamp) if stamp else 0

    def age(self, item: Object) -> float:
        return self.since(item["metadata"].get("creationTimestamp"))

    def wanted(self, *kinds: Wanted) -> bool:
        return self.failure.wanted in kinds

    def saw(self, error: str) -> bool:
        """Whether the kernel, the runtime, the kubelet or the API answered the failure with it."""
        return bool(re.search(error, self.failure.seen, re.IGNORECASE))

    def has_failed(self, host: Snapshot, pod: str) -> bool:
        return bool({pod, pod.removesuffix(f"-{host}")} & {*self.failure.pods})

    def knows(self, kind: str) -> bool:
        return f"api/{kind}.json" in self._files

    def items(self, kind: str) -> list[Object]:
        return self._json(f"api/{kind}.json") or []

    def find(self, kind: str, name: str, namespace: str | None = None) -> Object | None:
        for item in self.items(kind):
            if (name_of(item), item["metadata"].get("namespace")) == (name, namespace):
                return item
        return None

    def setting(self, config_map: str, key: str) -> str | None:
        maps = (each for each in self.items("configmaps") if name_of(each) == config_map)
        return next(((each.get("data") or {}).get(key) for each in maps), None)

    def cni_setting(self, key: str) -> tuple[str, str]:
        """The name of the CNI's ConfigMap that has `key`, and the value there."""
        found = ((name, self.setting(name, key) or "") for name in ANY_CNI.config_maps)
        return next((each for each in found if each[1]), ("", ""))

    @property
    def readiness(self) -> dict[str, Object]:
        return self._json("api/readyz.json") or {}

    def api_is_ready(self, host: Snapshot | None = None) -> bool:
        answers = self.readiness.items()
        return any(a["status"] == 200 for name, a in answers if not host or name == host.name)

    @property
    def probes(self) -> Object:
        return self._json("probes.json") or {}

    @property
    def workloads(self) -> list[str]:
        """Those that the cluster is meant to have by now."""
        proxy = [] if self.about.kube_proxy_mode == "none" else [KUBE_PROXY]
        wanted = [*proxy, DNS] if self.aims_at("no-cni") else []
        return wanted + (self.about.workloads if self.aims_at("networked") else [])

    def workload(self, title: str) -> Object | None:
        kind, namespace, name = title.split("/")
        return self.find(f"{kind.lower()}s", name, namespace)

    def pods_of(self, title: str | None, host: Snapshot | None = None) -> list[Object]:
        """Less those that are being deleted, or that an eviction or a shutdown has ended."""
        if not (workload := self.workload(title) if title else None):
            return []
        return [
            pod
            for pod in self.items("pods")
            if pod["metadata"]["namespace"] == workload["metadata"]["namespace"]
            and _selects(workload["spec"]["selector"], pod["metadata"].get("labels") or {})
            and "deletionTimestamp" not in pod["metadata"]
            and pod["status"].get("phase") not in ("Failed", "Succeeded")
            and (not host or pod["spec"].get("nodeName") == host.name)
        ]

    def ready_for(self, title: str | None, host: Snapshot) -> float:
        """Seconds that the workload's pod on that node has been ready; 0 if it is not."""
        states = [condition_of(pod, "Ready") for pod in self.pods_of(title, host)]
        ready = [state for state in states if state.get("status") == "True"]
        return max((self.since(state.get("lastTransitionTime")) for state in ready), default=0)

    def network_is_due(self, host: Snapshot) -> bool:
        """The CNI has had its chance on this node."""
        return self.reached("networked") or self.agent_has_settled(host)

    def agent_has_settled(self, host: Snapshot) -> bool:
        """A manifest without probes calls its pod ready before it has done anything."""
        seconds = 8 if self.reached("networked") else 20
        return self.ready_for(self.about.agent, host) > self.scaled(seconds)

    def warnings(self, item: Object, seconds: float = 90) -> list[str]:
        """The API's recent warnings about an object, the newest first."""
        found = [
            (self.since(event.get("lastTimestamp") or event.get("eventTime")), event)
            for event in self.items("events")
            if event["involvedObject"].get("name") == name_of(item)
        ]
        found.sort(key=lambda pair: pair[0])
        return [
            f"{e['reason']}: {logs.plain(e['message'])}"
            for age, e in found
            if age < seconds and e["message"]
        ]

    def is_systems(self, namespace: str, pod: str = "") -> bool:
        """A user's add-on is not, even in kube-system."""
        about = (self.find("pods", pod, namespace) or {}).get("metadata", {})
        own = {"kube-system", *(each.split("/")[1] for each in self.about.workloads)}
        return namespace in own and ADDON not in (about.get("labels") or {})

    def layer_of(self, pod: str) -> Layer:
        """The layer that a system pod's work belongs to."""
        about = self.about
        owners: list[tuple[str | None, Layer]] = [
            (DNS, "dns"),
            (KUBE_PROXY, "services"),
            (about.agent, "cni-config"),
            (about.enforcer, "policy"),
            *((each, "policy" if about.agent else "cni-config") for each in about.workloads),
        ]
        for title, layer in owners:
            if title and re.match(rf"{re.escape(title.rpartition('/')[2])}(-|$)", pod):
                return layer
        return "static-pods"

    def pod_cidr(self, host: Snapshot) -> str:
        spec = (self.find("nodes", host.name) or {}).get("spec") or {}
        return pick([spec.get("podCIDR", ""), *spec.get("podCIDRs", [])], self.family)

    def pod_ip(self, pod: Object) -> str:
        listed = (each["ip"] for each in pod["status"].get("podIPs", []))
        return pick([pod["status"].get("podIP", ""), *listed], self.family)

    def cluster_ip(self, name: str, namespace: str) -> str:
        service = self.find("services", name, namespace)
        return str(service["spec"].get("clusterIP", "")) if service else ""

    @property
    def managers_complaints(self) -> list[str]:
        name = "kube-controller-manager"
        return [line for host in self.control_planes for line in host[Pods].complaints(name)]

    def awaits_cni(self, pod: Object) -> bool:
        """It rightly cannot run at the stage that the cluster is meant to be at."""
        return not (pod["spec"].get("hostNetwork") or self.aims_at("networked"))
