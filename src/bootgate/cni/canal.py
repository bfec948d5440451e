"""canal: flannel carries the traffic, and Calico wires pods up and enforces policy."""

import dataclasses
import json
import re
from types import MappingProxyType

from bootgate.cni.base import program_version
from bootgate.cni.felix import FELIX, FELIX_CONTAINER, FelixCni
from bootgate.cni.flannel import FLANNELD
from bootgate.cni.traits import merged
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.kube.status import Workload
from bootgate.workloads.node import Node


class Canal(FelixCni):
    # Not "flannel": its plugin, its bridge and its state files play no part here.
    features = frozenset({"agent", "calico", "overlay", "policy", "host-port", "masquerade"})
    kernel = ("vxlan", "br_netfilter", "ipset")
    agent = enforcer = Workload("DaemonSet", "kube-system", "canal")
    overlay_port = 8472
    main_containers = MappingProxyType({"canal": FELIX_CONTAINER})
    traits = dataclasses.replace(
        merged([FELIX, FLANNELD]),
        plugin="calico",
        config_names=("canal",),
        uses_pod_cidr=True,
        config_maps=("canal-config",),
    )
    files = ("canal.yaml",)

    def adapt(self, documents: list[Object]) -> None:
        super().adapt(documents)
        settings = self._part(documents, "ConfigMap", "canal-config")
        try:
            network = {**json.loads(settings["data"]["net-conf.json"])}
        except (KeyError, TypeError, ValueError):
            raise self._unlike_the_release("readable net-conf.json") from None
        network["Network"] = self.profile.pod_subnet
        settings["data"]["net-conf.json"] = json.dumps(network)

    def versions(self, api: Api, node: Node) -> dict[str, str]:
        said = program_version(
            api, node, self.agent, "kube-flannel", "/opt/bin/flanneld", "-version"
        )
        match = re.search(r"v\d[\w.-]*", said)
        return super().versions(api, node) | ({"flannel": match[0]} if match else {})
