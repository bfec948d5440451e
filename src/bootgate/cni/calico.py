"""Calico with its own network and addresses: over VXLAN, or over IPIP with BGP."""

import dataclasses
import re
from ipaddress import ip_network

from bootgate.cni import manifest
from bootgate.cni.felix import FELIX, FelixCni
from bootgate.core.errors import UsageError
from bootgate.core.families import Network, family_of
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.kube.status import Workload
from bootgate.workloads.node import Node

_BLOCK = "crd.projectcalico.org/v1/IPAMBlock"
_IPAM = re.compile(r'"type"\s*:\s*"calico-ipam"')
# By family, how the variables of calico-node begin that are about its pool and its own address.
_NAMES = {"ipv4": ("CALICO_IPV4POOL", "IP"), "ipv6": ("CALICO_IPV6POOL", "IP6")}


class _OwnNetwork(FelixCni):
    agent = enforcer = Workload("DaemonSet", "kube-system", "calico-node")
    traits = dataclasses.replace(
        FELIX,
        plugin="calico",
        config_names=("calico",),
        tunnels=(r"vxlan\.calico",),
        ipv6_tunnels=(r"vxlan-v6\.calico",),
        lending_links=("cali", "vxlan.calico", "vxlan-v6.calico", "tunl0"),
        config_maps=("calico-config",),
    )

    def adapt(self, documents: list[Object]) -> None:
        super().adapt(documents)
        for subnet in self.profile.pod_subnet.split(","):
            pool, address = _NAMES[family_of(subnet)]
            # Left alone, Calico takes the first interface, which need not lead to other nodes.
            defaults = {
                f"{pool}_CIDR": subnet,
                f"{address}_AUTODETECTION_METHOD": "kubernetes-internal-ip",
            }
            manifest.set_variables(self._felix(documents), defaults, keep=True)
        if "ipv6" in self.profile.families:
            self._add_ipv6(documents)

    def _add_ipv6(self, documents: list[Object]) -> None:
        """The release manifests are for IPv4 alone."""
        felix, ipv4 = self._felix(documents), "ipv4" in self.profile.families
        manifest.set_variables(
            felix, {"FELIX_IPV6SUPPORT": "true"} | ({} if ipv4 else {"IP": "none"})
        )
        defaults = {"IP6": "autodetect", "CALICO_IPV6POOL_NAT_OUTGOING": "true"}
        # BGP would take a router's id from its IPv4 address.
        defaults |= {} if ipv4 else {"CALICO_ROUTER_ID": "hash"}
        manifest.set_variables(felix, defaults, keep=True)
        data = self._part(documents, "ConfigMap", "calico-config").get("data") or {}
        # As text: the installer's placeholders keep it from being JSON.
        config = data.get("cni_network_config", "")
        if "assign_ipv6" in config:
            return
        assign = f'"assign_ipv4": "{str(ipv4).lower()}", "assign_ipv6": "true"'
        data["cni_network_config"], count = _IPAM.subn(rf"\g<0>, {assign}", config)
        if not count:
            raise self._unlike_the_release("calico-ipam in cni_network_config")

    def blocks(self, api: Api, node_name: str) -> list[Object]:
        """The address blocks that a node has claimed."""
        specs = (block["spec"] for block in api.items(_BLOCK))
        return [spec for spec in specs if spec.get("affinity") == f"host:{node_name}"]

    def ranges(self, api: Api, node: Node) -> list[Network]:
        return [ip_network(block["cidr"]) for block in self.blocks(api, node.name)]

    def leases(self, api: Api, node: Node) -> set[str]:
        return set(self.allocations(api, node.name))

    def allocations(self, api: Api, node_name: str) -> dict[str, Object]:
        """By address, whom it is for. A node may borrow from another's block."""
        found = {}
        for block in (each["spec"] for each in api.items(_BLOCK)):
            for offset, index in enumerate(block["allocations"]):
                owner = {} if index is None else block["attributes"][index].get("secondary") or {}
                if owner.get("node") == node_name:
                    found[str(ip_network(block["cidr"])[offset])] = owner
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
        if "ipv6" in self.profile.families:
            pool["CALICO_IPV6POOL_VXLAN"] = "Always"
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
            raise UsageError(f"{self.profile.own_cni} has no BGP or IPIP; set `cni: calico`")
