"""What a test sees of a cluster."""

import threading
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path

from bootgate.addons.installed import Addons
from bootgate.artifacts.images import NodeImage, PodImage
from bootgate.artifacts.reference import Reference
from bootgate.cluster import serving
from bootgate.cluster.access import ApiAccess, kubeconfig
from bootgate.cluster.record import Record
from bootgate.cni import CNIS
from bootgate.config.versions import Version
from bootgate.core import events, paths, scope
from bootgate.core.converge import Condition, converge
from bootgate.core.errors import UsageError
from bootgate.core.families import with_port
from bootgate.kube import manifests, status
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.kube.stages import Stage, rank
from bootgate.kube.status import PodStatus, Workload
from bootgate.kube.well_known import API_PORT
from bootgate.node.runtime import RuntimePod
from bootgate.providers import Provider
from bootgate.workloads import scheduled
from bootgate.workloads.kit import Kit
from bootgate.workloads.node import Node
from bootgate.workloads.pod import ProbePod
from bootgate.workloads.scheduled import ApiPod, Service


class Cluster:
    def __init__(self, record: Record, provider: Provider, image: NodeImage) -> None:
        site = provider.site
        self.record, self.provider, self.image = record, provider, image
        self.group = provider.group
        self.name, self.profile = record.name, record.profile
        self.probe = site.resolver.probe()
        self.kit = Kit(self.probe.image.ref, lambda: self.api, families=self.profile.families)
        self.nodes = [
            Node(machine, self.probe.binary, self.kit) for machine in self.group.machines()
        ]
        # What each node runs, by its name.
        self.images = {node.name: record.node_images.get(node.name, image) for node in self.nodes}
        leading = self.images[self.control_plane.name]
        self.cni = CNIS[self.profile.cni](self.profile, leading, site.resolver)
        self.cni.node_images = self.images
        self.access = ApiAccess(self.probe.binary, site.folder)
        self.addons = Addons(self, record.addons, record.save)
        # What outlives a test: the namespace and the resident pods.
        self.scope = scope.Scope()
        self.timings: dict[str, float] = {}
        # Of each of those, the seconds that other work on this host took.
        self.lost: dict[str, float] = {}
        # Nodes that tests send traffic to and from, and otherwise leave alone.
        self.peers: list[Node] = []
        # Whether the test or wave that is under way has rebooted a node.
        self.was_rebooted = False
        self.cni_loading: Future[None] | None = None
        self._residents: dict[tuple[str, bool], ApiPod] = {}
        self._seen_running: set[str] = set()
        self._residents_lock = threading.Lock()

    def __repr__(self) -> str:
        return f"cluster {self.name}"

    @property
    def stage(self) -> Stage | None:
        return self.record.stage

    @property
    def version(self) -> Version:
        """That of the API server; of the oldest, where they differ."""
        return min(map(self.version_of, self.control_planes))

    def version_of(self, node: Node) -> Version:
        return self.images[node.name].kubernetes

    @property
    def features(self) -> set[str]:
        """What a test may ask for with `needs`."""
        counted = {"worker": self.profile.workers > 0, "ha": self.profile.control_planes > 1}
        counted["etcd-quorum"] = self.profile.control_planes > 2
        counted["two-nodes"] = self.profile.node_count > 1
        counted["outside"] = self.provider.site.engine is not None
        counted["own-machines"] = counted["outside"] or bool(self.profile.vm)
        have = {name for name, present in counted.items() if present}
        return {*have, self.profile.provider, *self.group.features, *self.cni.features}

    @property
    def control_planes(self) -> list[Node]:
        return [node for node in self.nodes if node.role == "control-plane"]

    @property
    def control_plane(self) -> Node:
        return self.control_planes[0]

    @property
    def worker(self) -> Node:
        """The first worker, or the control plane if there is none."""
        return next((node for node in self.nodes if node.role == "worker"), self.control_plane)

    @property
    def reachable(self) -> list[Node]:
        """Every node on which a test may have an echo pod."""
        return [*self.nodes, *self.peers]

    @property
    def api_address(self) -> str:
        """HOST:PORT at which pods reach an API server."""
        return with_port(self.control_plane.address, API_PORT)

    @property
    def namespace(self) -> str:
        """Where this run's pods are."""
        return self.kit.namespace

    @property
    def api(self) -> Api:
        return self.access.api(self.control_plane)

    def kubeconfig(self) -> str:
        """The administrator's, as text. It works for as long as this process runs."""
        return kubeconfig(self.control_plane, self.api.port)

    def load_image(self, node: Node, image: PodImage, ref: str | None = None) -> None:
        """`ref` is for an image whose pods bootgate does not write, so cannot point elsewhere."""
        node.runtime.load_image(image.archive)
        if ref:
            wanted = Reference.parse(ref)
            by_digest = f"{wanted.registry}/{wanted.repository}@{wanted.digest}"
            if (name := by_digest if wanted.digest else wanted.name) != image.ref:
                node.runtime.tag_image(image.ref, name)
        events.record("added", f"the image {image.ref} ({image.digest})")

    def node(self, name: str) -> Node:
        """By its name, the end of its name, or its role."""
        named = [node for node in self.nodes if f"-{node.name}".endswith(f"-{name}")]
        exact = [node for node in named if node.name == name]
        if found := exact or named or [node for node in self.nodes if node.role == name]:
            return found[0]
        raise UsageError(f"{self} has no node {name}; it has {', '.join(map(str, self.nodes))}")

    def start_pod(
        self,
        manifest: str | Path,
        node: Node,
        patch: Object | None = None,
        *,
        namespace: str | None = None,
        **values: object,
    ) -> ApiPod:
        """Create a pod for `node` through the API. It does not wait."""
        pod = self.prepare_pod(manifest, node, patch, namespace=namespace, **values)
        pod.create()
        return pod

    def prepare_pod(
        self,
        manifest: str | Path,
        node: Node,
        patch: Object | None = None,
        *,
        namespace: str | None = None,
        **values: object,
    ) -> ApiPod:
        """A pod that is not yet created. It is deleted when the test is over."""
        pod = ApiPod(self.api, node, manifest, patch, values, namespace)
        scope.defer(pod.remove)
        return pod

    def resident(self, node: Node, *, host_network: bool = False) -> ApiPod:
        """An echo pod that answers, and that tests share: use it, and leave it as it is."""
        with self._residents_lock, self.scope.active():
            if (node.name, host_network) not in self._residents:
                # It serves many tests at once, so it gets the processor time of many.
                busy = {"name": "echo", "resources": {"requests": {"cpu": "75m"}}}
                dns = {"dnsPolicy": "ClusterFirstWithHostNet"} if host_network else {}
                patch = {"spec": {"containers": [busy], **dns}}
                manifest = paths.MANIFESTS / ("echo-host.yaml" if host_network else "echo.yaml")
                self._residents[node.name, host_network] = self.start_pod(manifest, node, patch)
        pod = self._residents[node.name, host_network]
        converge(pod.answers())
        # Until then the kubelet refuses its logs. Only once, since a test may take the API away.
        if pod.name not in self._seen_running:
            converge(self.status(pod).has_phase("Running"))
            self._seen_running.add(pod.name)
        return pod

    def forget_residents(self, node: Node) -> None:
        with self._residents_lock:
            for host_network in (False, True):
                self._residents.pop((node.name, host_network), None)

    def expose(
        self, pod: ProbePod, selector: Mapping[str, str] | None = None, *, node_port: bool = False
    ) -> Service:
        """A Service for the pod's echo ports. With a `selector`, other pods can stand behind it."""
        return scheduled.expose(self.api, pod, selector, node_port=node_port)

    def new_namespace(self, labels: Mapping[str, str] | None = None) -> str:
        name, _ = self.kit.allocate("bootgate")
        scheduled.create_namespace(self.api, name, labels or {})
        return name

    def apply(self, manifest: str | Path, **values: object) -> list[Object]:
        """Create objects for this test. Those without a name or a namespace are given one."""
        created = []
        for document in manifests.load(manifest, values):
            about = {"name": self.kit.allocate(Path(manifest).stem)[0], "namespace": self.namespace}
            manifests.give_probe(document, self.kit.image)
            if document["kind"] == "NetworkPolicy":
                self.cni.require_enforcer(self.api, self.nodes)
            created.append(
                scheduled.apply(self.api, manifests.merge({"metadata": about}, document))
            )
        return created

    def delete(self, *documents: Object) -> None:
        for document in documents:
            kind, about = f"{document['apiVersion']}/{document['kind']}", document["metadata"]
            self.api.delete(kind, about["name"], about.get("namespace"))

    def status(self, pod: RuntimePod) -> PodStatus:
        return PodStatus(self.api, pod.name, pod.namespace)

    def pod_of(self, workload: Workload, node: Node) -> RuntimePod:
        about = workload.pod_on(self.api, node.name)["metadata"]
        return RuntimePod(node.runtime, about["name"], about["namespace"])

    def health(self, stage: Stage | None = None) -> list[Condition]:
        """What is true of a cluster that has converged at a stage; by default, at its own."""
        stage = stage or self.stage
        conditions = [node.kubelet.is_running() for node in self.nodes]
        if rank(stage) <= rank("standalone"):
            return [node.runtime.answers() for node in self.nodes] + conditions
        conditions += [self.access.api(node).is_ready() for node in self.control_planes]
        api, names = self.api, [node.name for node in self.nodes]
        has_cidr = stage != "no-pod-cidr"
        conditions += [status.node_is_registered(api, n, with_pod_cidr=has_cidr) for n in names]
        if self.profile.approve_serving_certificates:
            conditions += [serving.has_certificate(api, name) for name in names]
        if has_cidr and self.profile.kube_proxy_mode != "none":
            conditions.append(status.KUBE_PROXY.is_ready(api, len(names)))
        if stage == "networked":
            conditions += self.cni.ready(api, len(names))
            conditions += [status.node_is_ready(api, name) for name in names]
            conditions.append(status.DNS.is_ready(api))
        return conditions

    def disconnect(self) -> None:
        self.access.close()
        for node in self.reachable:
            node.agent.close()
