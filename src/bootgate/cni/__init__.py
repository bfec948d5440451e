"""The network plugins: how each is installed, what ready means for it, and what it can do."""

from bootgate.cni.base import Cni
from bootgate.cni.calico import Calico, CalicoIpip
from bootgate.cni.canal import Canal
from bootgate.cni.custom import Custom
from bootgate.cni.flannel import Flannel

__all__ = ["CNIS", "Cni"]

CNIS: dict[str, type[Cni]] = {
    "flannel": Flannel,
    "calico": Calico,
    "calico-ipip": CalicoIpip,
    "canal": Canal,
    "custom": Custom,
}
