"""What a test sees of a user's cluster: the node under test, and the old one to send traffic to."""

import copy
import hashlib
import json
import secrets
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from bootgate.artifacts.images import ImageResolver, NodeImage, PodImage, Request
from bootgate.artifacts.images.model import Probe
from bootgate.cluster.canary import facts, probe_image, visit
from bootgate.cluster.canary.fence import FencedApi
from bootgate.cluster.canary.pods import CanaryKit, agent_manifest
from bootgate.cluster.model import Cluster
from bootgate.cluster.record import Record
from bootgate.config.canary import CANARY, Visit
from bootgate.config.profile import Profile
from bootgate.config.profile.options import ClusterOptions
from bootgate.config.versions import Version
from bootgate.core import events, scope
from bootgate.core.converge import Condition, Seen, converge
from bootgate.core.errors import ClusterError, HostError
from bootgate.core.families import with_port
from bootgate.kube import status
from bootgate.kube.manifests import Object
from bootgate.kube.stages import Stage
from bootgate.machines.base import Machine
from bootgate.machines.groups.base import Images, MachineGroup, Site
from bootgate.machines.pod import PodMachine
from bootgate.providers import Provider
from bootgate.workloads.node import Node

# Only their families count.
_RANGES = {"ipv4": "0.0.0.0/0", "ipv6": "::/0"}
# For the pods that tests share, and a few tests beside them.
_LEAST_ROOM, _PEERS_ROOM = 14, 4
_NEVER_SHOWN = {
    "the node's boot, its joining, and what it does before there is a network": (
        "a canary node has joined already; `bootgate gate` boots the image"
    ),
    "the node's labels, taints and static pods": "in a live cluster they need not be the image's",
}


class CanaryCluster(Cluster):
    def __init__(self, given: Visit) -> None:
        asked = given.asked
        self.visit = given
        self._api = FencedApi(visit.connect(asked.kubeconfig, asked.context), given)
        # The old node's run leaves the new one out, whose faults would count against it.
        names = asked.nodes if given.of_baseline is None else asked.nodes[1:]
        self._machines = [self._machine(name, under_test=name == names[0]) for name in names]
        self._machines[0].disposable = asked.disposable == names[0]
        profile = _profile(given)
        site = Site(CANARY, profile, Path(), _Supplied(given.probe_image), None)
        record = Record.model_construct(name=CANARY, profile=profile, options=ClusterOptions())
        group = _Joined(site, self._machines[0])
        super().__init__(record, _Nobody(group), _image(self._machines[0].node))
        pull = "IfNotPresent" if asked.probe_image else "Never"
        self.kit = CanaryKit(
            given.probe_image,
            lambda: self._api,
            asked.namespace,
            families=given.families,
            lease=given.lease,
            pull_policy=pull,
        )
        self.peers = [Node(each, self.probe.binary, self.kit) for each in self._machines[1:]]
        self.worker.kit, self.node_object = self.kit, self._machines[0].node
        # By feature, why this run goes without it.
        self.lacking: dict[str, str] = {}
        self.facts: dict[str, facts.Facts] = {}

    def __repr__(self) -> str:
        return f"the cluster of {self._api.context}"

    @property
    def api(self) -> FencedApi:
        return self._api

    @property
    def api_address(self) -> str:
        service = self.api.get("Service", "kubernetes", "default")["spec"]
        return with_port(service["clusterIP"], service["ports"][0]["port"])

    @property
    def control_planes(self) -> list[Node]:
        """None is in reach, so the node under test takes the part that one has in a test."""
        return self.nodes

    @property
    def features(self) -> set[str]:
        have = {"worker", "two-nodes", "own-kernel", "reboot", "disposable", "static-pods", "ctr"}
        return {*have, *self.cni.features} - self.lacking.keys()

    def new_namespace(self, labels: Mapping[str, str] | None = None) -> str:
        if labels:
            raise HostError("a canary run has one namespace, whose labels it leaves alone")
        return self.namespace

    def health(self, stage: Stage | None = None) -> list[Condition]:
        node = self.worker
        return [
            *(node.kubelet.is_running(), node.containerd.is_running()),
            status.node_is_ready(self.api, node.name),
        ]

    def move_in(self) -> None:
        """Start the agents, and learn what the nodes allow."""
        with events.span("step", f"start an agent on {' and '.join(map(str, self.reachable))}"):
            scope.each(self._enter, self.reachable)
        self.lacking = facts.lacking(self.facts[self.worker.name], self.visit, self.worker.machine)
        if "own-kernel" in self.lacking:
            blind = {"the image's kernel, modules and swap": self.lacking["own-kernel"]}
            self.group.blind_spots = blind
        self.record.stage, self.record.started = "networked", True
        events.record("added", f"a privileged pod, and the image {self.visit.probe_image}")

    def move_out(self) -> None:
        """The run's lease takes whatever is left."""
        self.scope.close()
        self.disconnect()

    def _machine(self, name: str, *, under_test: bool) -> PodMachine:
        pod, node = f"agent-{secrets.token_hex(3)}", self._api.get("Node", name)
        return PodMachine(self._api, node, self.visit.asked.namespace, pod, under_test=under_test)

    def _enter(self, node: Node) -> None:
        try:
            self._start_agent(node)
        except ClusterError as error:
            if node in self.peers:
                raise HostError(f"the old node cannot be used: {error}") from None
            raise

    def _start_agent(self, node: Node) -> None:
        machine, config = node.machine, dict[str, object]()
        assert isinstance(machine, PodMachine)
        assert isinstance(self.kit, CanaryKit)

        def read_config() -> Seen:
            config.update(self.api.ask_kubelet(node.name, "configz")["kubeletconfig"])
            return Seen(True, "it does")

        answers = Condition(
            f"the kubelet on {node} answers the API server", read_config, node.about()
        )
        converge(status.node_is_ready(self.api, node.name), answers)
        node.static_pods.folder = folder = str(config.get("staticPodPath") or "").rstrip("/")
        leftovers = [f"{folder}/bootgate-*"] if folder and machine.disposable else []
        machine.start(agent_manifest(self.visit, machine.pod, node.name, leftovers))
        if machine.link.probe_source != probe_image.source_digest():
            raise HostError(
                f"{self.kit.image} is the probe of another bootgate. {probe_image.HOW_TO_SUPPLY}"
            )
        self.facts[node.name] = known = facts.read(node, machine, config)
        beside = node in self.peers or self.visit.of_baseline is not None
        if known.room < (least := _PEERS_ROOM if beside else _LEAST_ROOM):
            raise HostError(
                f"{node} has room for {known.room} more pods, and bootgate needs {least}"
            )
        self.kit.taken_ports |= known.ports
        # A copy shares the counter of names and ports, and the record of who reached whom.
        node.kit = kit = copy.copy(self.kit)
        kit.node, kit.volume, kit.room = node, known.volume, known.room
        kit.placing = threading.Lock()
        kit.domain = str(config.get("clusterDomain") or kit.domain).rstrip(".")


class _Joined(MachineGroup):
    def __init__(self, site: Site, machine: Machine) -> None:
        super().__init__(site)
        self._machine = machine

    def machines(self) -> list[Machine]:
        return [self._machine]

    def start(self, images: Images) -> None:
        raise HostError("a canary node is not bootgate's to start")

    def destroy(self) -> None:
        raise HostError("a canary node is not bootgate's to remove")


class _Nobody(Provider):
    stages = ()
    blind_spots = _NEVER_SHOWN

    def enter(
        self, stage: Stage, since: Stage | None, nodes: Sequence[Node], images: Images
    ) -> None:
        raise HostError("a canary node has been through its bootstrap")


class _Supplied(ImageResolver):
    """The nodes get the probe by its name, so nothing is built or fetched."""

    def __init__(self, ref: str) -> None:
        super().__init__(Request(), None, "")
        self._probe = Probe(Path(), PodImage(ref, "", Path(), "named"))

    def probe(self) -> Probe:
        return self._probe


def _profile(given: Visit) -> Profile:
    ranges = ",".join(_RANGES[family] for family in given.families)
    keys: Object = {"name": CANARY, "provider": CANARY, "cni": "custom", "control_planes": 0}
    keys |= {"pod_subnet": ranges, "service_subnet": ranges, "kube_proxy_mode": "none"}
    # No file may say these, so they are not validated.
    return Profile.model_construct(**keys, cni_policy=given.asked.network_policy)


def _image(node: Object) -> NodeImage:
    """A node does not say what it was booted from, so its versions stand for that."""
    about = node["status"]["nodeInfo"]
    keys = ("osImage", "kernelVersion", "kubeletVersion", "containerRuntimeVersion", "architecture")
    digest = hashlib.sha256(json.dumps([about.get(key) for key in keys]).encode()).hexdigest()
    ref = f"node {node['metadata']['name']}"
    return NodeImage(ref, f"sha256:{digest}", "named", Version.parse(about["kubeletVersion"]), ref)
