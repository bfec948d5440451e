"""Calico with its own network and addresses: over VXLAN, or over IPIP with BGP."""

import dataclasses
from ipaddress import IPv4Network

from bootgate.cni import manifest
from bootgate.cni.felix import FELIX, FelixCni
from bootgate.core.errors import UsageError
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.kube.status import Workload
from bootgate.workloads.node import Node

_BLOCK = "crd.projectcalico.org/v1/IPAMBlock"


class _OwnNetwork(FelixCni):
    agent = enforcer = Workload("DaemonSet", "kube-system", "calico-node")
    traits = dataclasses.replace(
        FELIX,
        plugin="calico",
        config_names=("calico",),
        tunnels=(r"vxlan\.calico",),
        lending_links=("cali", "vxlan.calico", "tunl0"),
        config_maps=("calico-config",),
    )

    def adapt(self, documents: list[Object]) -> None:
        super().adapt(documents)
        # Left alone, Calico takes the first interface, which need not be the one to other nodes.
        defaults = {
            "CALICO_IPV4POOL_CIDR": self.profile.pod_subnet,
            "IP_AUTODETECTION_METHOD": "kubernetes-internal-ip",
        }
        manifest.set_variables(self._felix(documents), defaults, keep=True)

    def blocks(self, api: Api, node_name: str) -> list[Object]:
        """The address blocks that a node has claimed."""
        specs = (block["spec"] for block in api.items(_BLOCK))
        return [spec for spec in specs if spec.get("affinity") == f"host:{node_name}"]

    def ranges(self, api: Api, node: Node) -> list[IPv4Network]:
        return [IPv4Network(block["cidr"]) for block in self.blocks(api, node.name)]

    def leases(self, api: Api, node: Node) -> set[str]:
        return set(self.allocations(api, node.name))

    def allocations(self, api: Api, node_name: str) -> dict[str, Object]:
        """By address, whom it is for. A node may borrow from another's block."""
        found = {}
        for block in (each["spec"] for each in api.items(_BLOCK)):
            for offset, index in enumerate(block["allocations"]):
                owner = {} if index is None else block["attributes"][index].get("secondary") or {}
                if owner.get("node") == node_name:
                    found[str(IPv4Network(block["cidr"])[offset])] = owner
        return found


class Calico(_OwnNetwork):
    features = frozenset(
        {"agent", "calico", "calico-ipam", "overlay", "policy", "host-port", "masquerade"}
    )
    kernel = ("vxlan", "ipset")
    overlay_port = 4789
    files = ("calico.yaml", "calico-vxlan.yaml")

    def adapt(self, documents: list[Object]) -> None:
        super().adapt(documents)
        settings = self._part(documents, "ConfigMap", "calico-config")
        settings["data"] = {**(settings.get("data") or {}), "calico_backend": "vxlan"}
        felix = self._felix(documents)
        # CrossSubnet, the choice of calico-vxlan.yaml, makes no tunnel between neighbours.
        pool = {"CALICO_IPV4POOL_VXLAN": "Always", "CALICO_IPV4POOL_IPIP": "Never"}
        manifest.set_variables(felix, pool)
        for probe in ("livenessProbe", "readinessProbe"):
            if check := (felix.get(probe) or {}).get("exec"):
                check["command"] = [w for w in check["command"] if not w.startswith("-bird")]


class CalicoIpip(_OwnNetwork):
    # IPIP is no UDP port, so the overlay's faults do not apply.
    features = Calico.features - {"overlay"}
    kernel = ("ipip", "ipset")
    files = ("calico.yaml",)

    def adapt(self, documents: list[Object]) -> None:
        super().adapt(documents)
        settings = self._part(documents, "ConfigMap", "calico-config").get("data") or {}
        if settings.get("calico_backend") == "vxlan":
            raise UsageError(f"{self.profile.cni_manifest} has no BGP or IPIP; set `cni: calico`")
