"""Any CNI, from the user's manifest. The profile says what ready means for it."""

from ipaddress import IPv4Network

from bootgate.api import Api
from bootgate.cni.base import Cni
from bootgate.images import NodeImage, Supply
from bootgate.manifests import Object
from bootgate.node.host import Node
from bootgate.profile import Profile


class Custom(Cni):
    # Many call it, and `kindest/node` lacks it.
    reference_plugins = ("bridge",)

    def __init__(self, profile: Profile, image: NodeImage, supply: Supply) -> None:
        super().__init__(profile, image, supply)
        self.features = frozenset({"policy"} if profile.cni_policy else ())

    def documents(self) -> list[Object]:
        raise NotImplementedError("a profile with `cni: custom` always names its manifest")

    def ranges(self, api: Api, node: Node) -> list[IPv4Network]:
        """It may hand out addresses without regard to the node's pod CIDR."""
        return [IPv4Network(self.profile.pod_subnet)]
