"""Any CNI, from the user's manifest. The profile says what ready means for it."""

from bootgate.artifacts.images import ImageResolver, NodeImage
from bootgate.cni.base import Cni
from bootgate.config.profile import Profile
from bootgate.core.families import Network, networks
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.workloads.node import Node


class Custom(Cni):
    # Many call it, and `kindest/node` lacks it.
    reference_plugins = ("bridge",)

    def __init__(self, profile: Profile, image: NodeImage, resolver: ImageResolver) -> None:
        super().__init__(profile, image, resolver)
        self.features = frozenset({"policy"} if profile.cni_policy else ())

    def documents(self) -> list[Object]:
        raise NotImplementedError("a profile with `cni: custom` always names its manifest or chart")

    def ranges(self, api: Api, node: Node) -> list[Network]:
        """It may hand out addresses without regard to the node's pod CIDR."""
        return networks(self.profile.pod_subnet)
