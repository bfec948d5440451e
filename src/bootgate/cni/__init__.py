"""The network plugins: how each is installed, what ready means for it, and what it can do."""

from bootgate.cni.base import Cni
from bootgate.cni.calico import Calico, CalicoIpip
from bootgate.cni.canal import Canal
from bootgate.cni.cilium import Cilium
from bootgate.cni.custom import Custom
from bootgate.cni.flannel import Flannel
from bootgate.cni.traits import merged

__all__ = ["ANY_CNI", "CNIS", "Cni"]

CNIS: dict[str, type[Cni]] = {
    "flannel": Flannel,
    "calico": Calico,
    "calico-ipip": CalicoIpip,
    "canal": Canal,
    "cilium": Cilium,
    "custom": Custom,
}
# A user's own manifest may bring any of them, and so may an image.
ANY_CNI = merged(cni.traits for cni in CNIS.values())
