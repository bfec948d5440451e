"""Cilium from its Helm chart: over VXLAN, beside kube-proxy or in its place."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from ipaddress import ip_network
from types import MappingProxyType

from bootgate.addons import helm
from bootgate.artifacts import conda
from bootgate.artifacts.images import ImageResolver, NodeImage
from bootgate.cni import cilium_chart, manifest
from bootgate.cni.base import Cni, program_version
from bootgate.cni.cilium_containment import contain
from bootgate.cni.traits import Traits
from bootgate.config.profile import Profile
from bootgate.config.versions import Version, pins
from bootgate.core.errors import ClusterError, UsageError
from bootgate.core.families import Network, family_of
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.kube.status import Workload
from bootgate.workloads.node import Node

SETTINGS, CONTAINER = "cilium-config", "cilium-agent"
# Pod traffic enters and leaves the node's own network stack here.
HOST_LINK = "cilium_host"
_RELEASE = re.compile(r":v(\d+)\.(\d+)\.")


class Cilium(Cni):
    features = frozenset({"agent", "cilium", "overlay", "policy", "host-port", "masquerade"})
    kernel = ("vxlan",)
    agent: Workload = Workload("DaemonSet", "kube-system", "cilium")
    enforcer: Workload = agent
    overlay_port: int | None = 8472
    main_containers: Mapping[str, str] = MappingProxyType({"cilium": CONTAINER})
    # Not `tunnels`: its tunnel has no address and no neighbours, since BPF maps hold those.
    traits = Traits(
        plugin="cilium-cni",
        config_names=("cilium",),
        pod_links=("lxc",),
        other_links=(HOST_LINK, "cilium_net", "cilium_vxlan", "cilium_geneve"),
        queues=("clsact",),
        routing_tables=("2004", "2005"),
        chains=("CILIUM_", "OLD_CILIUM_"),
        rule_comments=("cilium-feeder",),
        kernel_trials=(
            *("bpf.tc", "bpf.lru-map", "bpf.trie-map", "filesystem.bpf"),
            *("iptables.match.comment", "iptables.match.mark", "iptables.target.MASQUERADE"),
        ),
        programs=("cilium",),
        config_maps=(SETTINGS,),
        resources=("/apis/cilium.io/v2/ciliumnodes",),
    )

    def __init__(self, profile: Profile, image: NodeImage, resolver: ImageResolver) -> None:
        super().__init__(profile, image, resolver)
        # A cluster outlives the files that it was made from.
        with suppress(UsageError):
            if documents := manifest.own(profile, image.kubernetes):
                self._follow(documents)
            else:
                self._note_release(f":v{cilium_chart.fitting(image.kubernetes)}")

    @classmethod
    def require_supplies(cls, profile: Profile, resolver: ImageResolver) -> None:
        if profile.own_cni:
            super().require_supplies(profile, resolver)
            return
        major, minor, *_ = str(profile.kubernetes or pins()["default_kubernetes"]).split(".")
        cilium_chart.documents(profile, Version.parse(f"{major}.{minor}.0"), resolver)

    def documents(self) -> list[Object]:
        self.resolver.note_tool(conda.package(helm.PACKAGE))
        return cilium_chart.documents(self.profile, self.image.kubernetes, self.resolver)

    def adapt(self, documents: list[Object]) -> None:
        settings = self._settings(documents)
        for subnet in self.profile.pod_subnet.split(","):
            # The chart's own pool is 10.0.0.0/8, which holds the usual Service range.
            if (key := f"cluster-pool-{family_of(subnet)}-cidr") in settings:
                settings[key] = subnet
        if self.profile.kube_proxy_mode == "none" and not _replaces_kube_proxy(settings):
            raise UsageError(
                f"nothing would serve Services: {self.profile.own_cni} needs "
                "`kubeProxyReplacement: true` to go with `kubeProxyMode: none`"
            )
        for family in self.profile.families:
            if settings.get(f"enable-{family}") == "false":
                raise UsageError(f"{self.profile.own_cni} needs `{family}.enabled: true`")

    def install(self, api: Api, nodes: Sequence[Node]) -> None:
        agent = manifest.find(self.manifest, self.agent.kind, self.agent.name)
        if agent:
            contain(agent, _balances_sockets(self._settings(self.manifest)), nodes)
        super().install(api, nodes)

    def workloads(self) -> list[Workload]:
        return [self.agent, Workload("Deployment", self.agent.namespace, "cilium-operator")]

    def kernel_trials(self) -> tuple[str, ...]:
        alone = self.profile.kube_proxy_mode == "none"
        return (*super().kernel_trials(), *["bpf.cgroup-connect"] * alone)

    def ranges(self, api: Api, node: Node) -> list[Network]:
        addressing = api.get("cilium.io/v2/CiliumNode", node.name)["spec"].get("ipam") or {}
        return [ip_network(each) for each in addressing.get("podCIDRs") or ()]

    def leases(self, api: Api, node: Node) -> set[str]:
        """Only the agent knows them. Those of its router and its health check are no pod's."""
        said = program_version(api, node, self.agent, CONTAINER, "cilium-dbg", "status", "-o=json")
        try:
            status = json.JSONDecoder().raw_decode(said, said.index("{"))[0]
            owners = status["ipam"]["allocations"]
        except (ValueError, KeyError):
            raise ClusterError(f"Cilium's agent on {node} lists no addresses") from None
        return {address for address, owner in owners.items() if "/" in owner}

    def versions(self, api: Api, node: Node) -> dict[str, str]:
        said = program_version(api, node, self.agent, CONTAINER, CONTAINER, "--version")
        return {"cilium": f"v{found[0]}"} if (found := re.search(r"\d+\.\d+\.\S+", said)) else {}

    def _follow(self, documents: list[Object]) -> None:
        """What the user's own values rule out is not covered."""
        settings = self._settings(documents)
        if daemons := manifest.find(documents, self.agent.kind, self.agent.name):
            namespace = daemons["metadata"].get("namespace", self.agent.namespace)
            self.agent = self.enforcer = Workload(self.agent.kind, namespace, self.agent.name)
            self._note_release(" ".join(each["image"] for each in manifest.containers(daemons)))
        tunnelled = settings.get("routing-mode", "tunnel") == "tunnel"
        usual = 6081 if settings.get("tunnel-protocol") == "geneve" else 8472
        self.overlay_port = int(settings.get("tunnel-port") or usual) if tunnelled else None
        chained = settings.get("cni-chaining-mode") == "portmap"
        has = {
            "overlay": tunnelled,
            "policy": settings.get("enable-policy") != "never"
            and settings.get("enable-k8s-networkpolicy") != "false",
            "host-port": chained or _replaces_kube_proxy(settings),
            "masquerade": settings.get(f"enable-{self.profile.families[0]}-masquerade") != "false",
        }
        self.features -= {name for name in has if not has[name]}
        if settings.get("cni-exclusive") == "true":
            why = "with `cni.exclusive`, Cilium undoes every change to the CNI configuration"
            self.gaps = {**self.gaps, "cni-config": why}
        if _balances_sockets(settings) and settings.get("bpf-lb-sock-hostns-only") != "true":
            why = "Cilium's socket load balancer closes a socket whose pod has gone"
            self.gaps = {**self.gaps, "kept-sockets": why}

    def _note_release(self, images: str) -> None:
        if (found := _RELEASE.search(images)) and (int(found[1]), int(found[2])) < (1, 20):
            why = "before 1.20 Cilium may never learn a static pod's labels (cilium#34197)"
            self.gaps = {**self.gaps, "static-pod-policy": why}

    def _settings(self, documents: list[Object]) -> Object:
        if not (found := manifest.find(documents, "ConfigMap", SETTINGS)):
            raise UsageError(
                f"{self.profile.own_cni} has no ConfigMap {SETTINGS}. `cni: cilium` takes Cilium's "
                "chart or what it renders; `cni: custom` takes any other, unchanged"
            )
        settings: Object = found.get("data") or {}
        return settings


def _replaces_kube_proxy(settings: Object) -> bool:
    return settings.get("kube-proxy-replacement") in ("true", "strict")


def _balances_sockets(settings: Object) -> bool:
    return _replaces_kube_proxy(settings) or settings.get("bpf-lb-sock") == "true"
