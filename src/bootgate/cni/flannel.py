"""flannel over VXLAN, with kube-router's policy controller beside it."""

import dataclasses
import json
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import MappingProxyType

from bootgate.artifacts.images import upstream
from bootgate.cni.base import Cni, program_version
from bootgate.cni.traits import Traits
from bootgate.core.converge import Condition, Seen, converge
from bootgate.kube import manifests
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.kube.status import Workload
from bootgate.workloads.node import Node

# Short, so that a flannel that does not start is diagnosed on nodes that are open again.
_HEAD_START_SECONDS = 8
FLANNEL_LEASE = "/run/flannel/subnet.env"
# The daemon's part, which canal has too.
FLANNELD = Traits(
    tunnels=(r"flannel\.\d+",),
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
    enforcer: Workload = Workload("DaemonSet", "kube-system", "kube-router")
    overlay_port = 8472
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
    main_containers = MappingProxyType({"kube-flannel-ds": "kube-flannel"})

    def documents(self) -> list[Object]:
        network = {"Network": self.profile.pod_subnet, "Backend": {"Type": "vxlan"}}
        flannel = {
            "image": upstream("flannel"),
            "plugin_image": upstream("flannel-cni-plugin"),
            "network": json.dumps(network),
        }
        return [*manifests.load("cni/flannel.yaml", flannel), *self._policy_controller()]

    def install(self, api: Api, nodes: Sequence[Node]) -> None:
        """A node is Ready just before flanneld is, and a DNS pod that comes then backs off 10 s."""
        with _cordoned(api, nodes):
            super().install(api, nodes)
            converge(_has_had_its_head_start(nodes))

    def versions(self, api: Api, node: Node) -> dict[str, str]:
        flannel = program_version(
            api, node, self.agent, "kube-flannel", "/opt/bin/flanneld", "-version"
        )
        router = program_version(
            api, node, self.enforcer, "kube-router", "kube-router", "--version"
        )
        found = {"flannel": flannel, "kube-router": router}
        return {
            name: match[0] for name in found if (match := re.search(r"v\d[\w.-]*", found[name]))
        }

    def _policy_controller(self) -> list[Object]:
        values = {"image": upstream("kube-router"), "service_subnet": self.profile.service_subnet}
        return manifests.load("cni/kube-router.yaml", values)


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
