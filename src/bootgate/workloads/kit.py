"""What all test pods of one cluster share: the image, a namespace, and names and ports."""

import copy
import itertools
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from bootgate.core.errors import UsageError
from bootgate.core.families import Family, chosen
from bootgate.kube import manifests
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object

STATE_ROOT = "/var/lib/bootgate/pods"
POD_LABEL = "bootgate/pod"
# The image that a manifest names to get the probe.
PROBE_IMAGE = "probe"
# Each pod has four ports, above kube-router's and below the NodePort range.
_PORTS = range(21000, 29000, 4)
# On a busy node, a pod that asks for no processor time can go without any for seconds, and its
# silence would be taken for the network's. Little enough that a wave fits on two cores.
_LEAST_CPU = {"requests": {"cpu": "5m"}}
_NOBODY = 65534


@dataclass
class Kit:
    image: str
    # There is none yet when the kit is made.
    api: Callable[[], Api]
    namespace: str = field(default_factory=lambda: f"bootgate-{secrets.token_hex(3)}")
    # The last result of each client against each target, by the places of both and the means.
    reach: dict[tuple[str, str, str], dict[str, tuple[bool, str]]] = field(default_factory=dict)
    # The cluster's, the primary one first.
    families: tuple[Family, ...] = ("ipv4",)
    domain: str = "cluster.local"
    # Those that something on a canary node uses. Not even a hostPort may take one.
    taken_ports: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        # From a random start, so that a run on a kept cluster misses the last run's pods.
        self._numbers = itertools.count(secrets.randbelow(len(_PORTS)))

    @property
    def family(self) -> Family:
        """The one that traffic goes over: the current test's, or else the primary one."""
        return chosen() or self.families[0]

    def allocate(self, stem: str, avoiding: Iterable[int] = ()) -> tuple[str, int]:
        """A name and a first port that no other pod has."""
        taken = self.taken_ports.union(avoiding)
        for number in itertools.islice(self._numbers, len(_PORTS)):
            port = _PORTS[number % len(_PORTS)]
            if taken.isdisjoint(range(port, port + _PORTS.step)):
                break
        return f"{stem[:20].rstrip('-.')}-{secrets.token_hex(2)}{port // 4 % 100:02}", port

    def state_folder(self, name: str) -> str:
        return f"{STATE_ROOT}/{self.namespace}/{name}"

    def make_state_folder(self, name: str) -> None:
        """The kubelet does that."""

    def complete(self, pod: Object, name: str, namespace: str) -> Object:
        """`pod` with its name, and with all that its probe containers need."""
        if pod.get("kind") != "Pod":
            raise UsageError(f"the manifest of {name} must hold one Pod")
        about = {"name": name, "namespace": namespace, "labels": {POD_LABEL: name}}
        state = {"path": self.state_folder(name), "type": "DirectoryOrCreate"}
        spec = {"volumes": [{"name": "probe-state", "hostPath": state}]}
        whole: Object = manifests.merge(pod, {"metadata": about, "spec": spec})
        for container in manifests.containers(whole):
            if container.get("image") == PROBE_IMAGE:
                container.update(manifests.merge(container, self._wiring(name, container["name"])))
                container.setdefault("resources", copy.deepcopy(_LEAST_CPU))
                # The image names no user, so the kubelet would refuse it as root's.
                rights = whole["spec"].get("securityContext", {}) | container["securityContext"]
                if rights.get("runAsNonRoot") and "runAsUser" not in rights:
                    container["securityContext"]["runAsUser"] = _NOBODY
        return whole

    def place(self, pod: Object, node: str) -> Object:
        """What `complete` gave, as it goes to the API."""
        # By selector and not by nodeName, so that the scheduler has its part.
        placed = {
            "nodeSelector": {"kubernetes.io/hostname": node},
            "tolerations": [{"operator": "Exists"}],
        }
        whole: Object = manifests.merge({"spec": placed}, pod)
        return whole

    def _wiring(self, pod: str, container: str) -> Object:
        return {
            "image": self.image,
            "imagePullPolicy": "Never",
            "env": [
                {"name": "PROBE_POD", "value": pod},
                {"name": "PROBE_CONTAINER", "value": container},
            ],
            "volumeMounts": [{"name": "probe-state", "mountPath": "/state"}],
            # Under SELinux, no other type may write to a hostPath.
            "securityContext": {"seLinuxOptions": {"type": "spc_t"}},
        }
