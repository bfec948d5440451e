"""flannel over VXLAN, with kube-router's policy controller beside it."""

import json
import re
from types import MappingProxyType

from bootgate import manifests
from bootgate.api import Api
from bootgate.api.status import Workload
from bootgate.cni.base import Cni, program_version
from bootgate.images import upstream
from bootgate.manifests import Object
from bootgate.node.host import Node


class Flannel(Cni):
    features = frozenset({"agent", "flannel", "overlay", "policy"})
    kernel = ("vxlan", "br_netfilter", "ipset")
    # The only one that `kindest/node` lacks. An image without any of the others is broken.
    reference_plugins = ("bridge",)
    agent: Workload = Workload("DaemonSet", "kube-flannel", "kube-flannel-ds")
    enforcer: Workload = Workload("DaemonSet", "kube-system", "kube-router")
    overlay_port = 8472
    main_containers = MappingProxyType({"kube-flannel-ds": "kube-flannel"})

    def documents(self) -> list[Object]:
        network = {"Network": self.profile.pod_subnet, "Backend": {"Type": "vxlan"}}
        flannel = {
            "image": upstream("flannel"),
            "plugin_image": upstream("flannel-cni-plugin"),
            "network": json.dumps(network),
        }
        return [*manifests.load("cni/flannel.yaml", flannel), *self._policy_controller()]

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
