"""flannel over VXLAN, with kube-router's policy controller beside it."""

import dataclasses
import json
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from types import MappingProxyType

from bootgate.artifacts.images import ImageResolver, NodeImage, upstream
from bootgate.cni import flannel_manifest, kube_router, manifest
from bootgate.cni.base import Cni, program_version
from bootgate.cni.traits import Traits
from bootgate.config.profile import Profile
from bootgate.core import events
from bootgate.core.converge import Condition, Seen, converge
from bootgate.core.errors import UsageError
from bootgate.core.families import pick
from bootgate.kube import manifests
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.kube.status import Workload
from bootgate.workloads.node import Node

# Short, so that a flannel that does not start is diagnosed on nodes that are open again.
_HEAD_START_SECONDS = 8
_VXLAN_PORT = 8472
_KUBE_ROUTER = Workload("DaemonSet", "kube-system", "kube-router")
FLANNEL_LEASE = "/run/flannel/subnet.env"
# The daemon's part, which canal has too.
FLANNELD = Traits(
    tunnels=(r"flannel\.\d+",),
    ipv6_tunnels=(r"flannel-v6\.\d+",),
    annotations=("flannel.alpha.coreos.com",),
    chains=("FLANNEL-",),
    tables=("flannel",),
    programs=("flanneld",),
    files=(FLANNEL_LEASE,),
)


class Flannel(Cni):
    features = frozenset({"agent", "flannel", "overlay", "policy", "host-port", "masquerade"})
    kernel = ("vxlan", "br_netfilter", "ipset")
    # The only one that `kindest/node` lacks. An image without any of the others is broken.
    reference_plugins = ("bridge",)
    agent: Workload = Workload("DaemonSet", "kube-flannel", "kube-flannel-ds")
    enforcer: Workload | None = _KUBE_ROUTER
    overlay_port: int | None = _VXLAN_PORT
    traits = dataclasses.replace(
        FLANNELD,
        plugin="flannel",
        config_names=("flannel",),
        delegates=(("flannel", "delegate", "bridge"), ("flannel", "ipam", "host-local")),
        pod_links=("veth",),
        bridges=("cni0",),
        uses_pod_cidr=True,
        policy_chains=(("kube-router", "KUBE-ROUTER-"),),
        lease_file=FLANNEL_LEASE,
        sandbox_folders=("/var/lib/cni/flannel",),
        config_maps=("kube-flannel-cfg",),
    )
    main_containers: Mapping[str, str] = MappingProxyType({"kube-flannel-ds": "kube-flannel"})

    def __init__(self, profile: Profile, image: NodeImage, resolver: ImageResolver) -> None:
        super().__init__(profile, image, resolver)
        self._omitted: list[Object] = []
        self._adding = threading.Lock()
        if profile.own_cni:
            # A cluster outlives the files that it was made from.
            with suppress(UsageError):
                self._find_parts(manifest.own(profile, image.kubernetes))
        if "ipv6" in profile.families and (why := kube_router.why_no_ipv6(profile, resolver)):
            self.policy_gaps = {"ipv6": why}
            if profile.families[0] == "ipv6":
                self.policy_gaps = dict.fromkeys(profile.families, why)
                self.features -= {"policy"}

    def adapt(self, documents: list[Object]) -> None:
        if not self.profile.own_cni:
            return
        self._find_parts(documents)
        flannel_manifest.fit_network(documents, network_settings(self.profile.pod_subnet))
        if not flannel_manifest.running(documents, "kube-router"):
            events.record("added", "kube-router's policy controller, since flannel has none")
            documents += self._policy_controller()

    def _find_parts(self, documents: list[Object]) -> None:
        if not (agent := flannel_manifest.running(documents, "flannel")):
            raise UsageError(
                f"{self.profile.own_cni} has no DaemonSet that runs flanneld. `cni: flannel` "
                "takes a manifest like kube-flannel.yml; `cni: custom` takes any other, unchanged"
            )
        if manifest.find(documents, "DaemonSet", "canal"):
            raise UsageError(f"{self.profile.own_cni} is canal's; set `cni: canal`")
        router = flannel_manifest.running(documents, "kube-router")
        enforcer = router or (_KUBE_ROUTER, "kube-router")
        self.agent, self.enforcer = agent[0], enforcer[0]
        self.main_containers = {workload.name: name for workload, name in (agent, enforcer)}
        self.overlay_port = flannel_manifest.vxlan_port(documents, _VXLAN_PORT)
        if not self.overlay_port:
            self.features -= {"overlay"}

    def documents(self) -> list[Object]:
        network = {**network_settings(self.profile.pod_subnet), "Backend": {"Type": "vxlan"}}
        flannel = {
            "image": upstream("flannel"),
            "plugin_image": upstream("flannel-cni-plugin"),
            "network": json.dumps(network),
        }
        return [*manifests.load("cni/flannel.yaml", flannel), *self._policy_controller()]

    def omit_enforcer(self) -> None:
        """It rewrites all its rules for every pod. Users' manifests may hold policies."""
        if self.enforcer and self.images and not (self.profile.own_cni or self.profile.addons):
            self._omitted = [self.manifest.pop()]
            self.enforcer, self.enforcer_is_omitted = None, True

    def require_enforcer(self, api: Api, nodes: Sequence[Node]) -> None:
        with self._adding:
            if not self.enforcer_is_omitted:
                return
            with events.span("step", "start the policy controller"):
                self.manifest += self._omitted
                super().install(api, nodes)
                self.enforcer, self.enforcer_is_omitted = _KUBE_ROUTER, False
                converge(_KUBE_ROUTER.is_ready(api, len(nodes)))

    def install(self, api: Api, nodes: Sequence[Node]) -> None:
        """A node is Ready just before flanneld is, and a DNS pod that comes then backs off 10 s."""
        with _cordoned(api, nodes):
            super().install(api, nodes)
            converge(_has_had_its_head_start(nodes))

    def versions(self, api: Api, node: Node) -> dict[str, str]:
        def said(workload: Workload | None, *command: str) -> str:
            if not workload:
                return ""
            return program_version(api, node, workload, self.container_of(workload), *command)

        found = {
            "flannel": said(self.agent, "/opt/bin/flanneld", "-version"),
            "kube-router": said(self.enforcer, "kube-router", "--version"),
        }
        return {
            name: match[0] for name in found if (match := re.search(r"v\d[\w.-]*", found[name]))
        }

    def _policy_controller(self) -> list[Object]:
        # A sync that fails for IPv6 is given up for IPv4 too, so IPv6 stays off if it can.
        families = self.profile.families
        only_ipv4 = self.policy_gaps and families[0] == "ipv4"
        return kube_router.documents(self.profile, families[:1] if only_ipv4 else families)


def network_settings(pod_subnet: str) -> Object:
    """The keys of net-conf.json that give flannel these ranges."""
    ipv4, ipv6 = (pick(pod_subnet.split(","), family) for family in ("ipv4", "ipv6"))
    settings: Object = {"Network": ipv4} if ipv4 else {"EnableIPv4": False}
    return settings | ({"EnableIPv6": True, "IPv6Network": ipv6} if ipv6 else {})


@contextmanager
def _cordoned(api: Api, nodes: Sequence[Node]) -> Iterator[None]:
    """A node that was cordoned before stays so."""
    names: list[str] = []

    def note_open_nodes() -> Seen:
        specs = {node.name: api.get("Node", node.name)["spec"] for node in nodes}
        names.extend(name for name in specs if not specs[name].get("unschedulable"))
        return Seen(True, ", ".join(names))

    converge(Condition("the API server lists the nodes", note_open_nodes))
    try:
        converge(_are_set(api, names, cordoned=True))
        yield
    except BaseException:
        # One try, since the run is ending.
        _are_set(api, names, cordoned=False).observe()
        raise
    converge(_are_set(api, names, cordoned=False))


def _are_set(api: Api, names: Sequence[str], *, cordoned: bool) -> Condition:
    def look() -> Seen:
        for name in names:
            api.patch("Node", name, {"spec": {"unschedulable": cordoned or None}})
        return Seen(True, "they are")

    return Condition(f"the nodes are {'cordoned' if cordoned else 'open again'}", look)


def _has_had_its_head_start(nodes: Sequence[Node]) -> Condition:
    over = time.monotonic() + _HEAD_START_SECONDS

    def look() -> Seen:
        if time.monotonic() >= over:
            return Seen(True, "its time is up")
        leased = all(node.shell.read(FLANNEL_LEASE) is not None for node in nodes)
        return Seen(leased, f"{FLANNEL_LEASE} is {'' if leased else 'not yet '}on every node")

    return Condition("flanneld has had its head start", look)
