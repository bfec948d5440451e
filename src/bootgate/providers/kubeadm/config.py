"""The configuration that kubeadm gets: our defaults, the user's over them, then what is fixed."""

from dataclasses import dataclass, field

import yaml

from bootgate.artifacts.images import NodeImage
from bootgate.config.profile import Profile
from bootgate.config.profile.model import Role
from bootgate.core.converge import scaled
from bootgate.kube import manifests
from bootgate.kube.manifests import Object
from bootgate.kube.well_known import CONTAINERD_SOCKET
from bootgate.machines.groups import API_PORT
from bootgate.providers import settings
from bootgate.providers.kubeadm import formats
from bootgate.providers.kubeadm.facts import Facts
from bootgate.providers.kubeadm.own import Own

PATCHES = "/var/lib/bootgate/patches"
# kubeadm's own limits in seconds, which --timeout-scale stretches like any other.
_TIMEOUTS = {
    "controlPlaneComponentHealthCheck": 240,
    "kubeletHealthCheck": 240,
    "kubernetesAPICall": 60,
    "etcdAPICall": 120,
    "tlsBootstrap": 300,
    "discovery": 300,
}


@dataclass(frozen=True)
class Member:
    name: str
    address: str
    role: Role
    # In a dual-stack cluster, that of the other family.
    second_address: str = ""


@dataclass(frozen=True)
class Invitation:
    endpoint: str
    token: str = field(repr=False)
    ca_hash: str


@dataclass(frozen=True)
class Config:
    profile: Profile
    image: NodeImage
    own: Own
    facts: Facts
    # HOST:PORT in front of the control planes, if there is such a thing.
    endpoint: str | None = None

    def init(self, member: Member, *, pod_cidrs: bool = True, certificate_key: str = "") -> str:
        fixed = {
            **self._fixed(member),
            "localAPIEndpoint": _listening(member),
            "certificateKey": certificate_key or None,
        }
        documents = [
            self._document("InitConfiguration", self._defaults(member), fixed),
            self.cluster(pod_cidrs),
            self._document("KubeletConfiguration", self._kubelet(), {}),
        ]
        if self.profile.kube_proxy_mode != "none":
            documents.append(self._document("KubeProxyConfiguration", {}, self._proxy()))
        return yaml.safe_dump_all(documents)

    def join(self, member: Member, invitation: Invitation, certificate_key: str = "") -> str:
        by_token = {
            "apiServerEndpoint": invitation.endpoint,
            "token": invitation.token,
            "caCertHashes": [invitation.ca_hash],
        }
        leading = {"localAPIEndpoint": _listening(member), "certificateKey": certificate_key}
        fixed = {
            **self._fixed(member),
            "discovery": {"bootstrapToken": by_token, "file": None, "tlsBootstrapToken": None},
            "controlPlane": leading if member.role == "control-plane" else None,
        }
        return yaml.safe_dump(self._document("JoinConfiguration", self._defaults(member), fixed))

    @property
    def patch_flags(self) -> list[str]:
        """The oldest format has no place for patches."""
        by_flag = self.own.patches and self.own.form == "v1beta2"
        return [f"--experimental-patches={PATCHES}"] if by_flag else []

    def _document(self, kind: str, defaults: Object, fixed: Object) -> Object:
        merged = manifests.merge(formats.neutral(defaults), self.own.documents.get(kind, {}))
        merged = manifests.merge(merged, formats.neutral(fixed))
        version = formats.api_version(kind, self.own.form)
        return {"apiVersion": version, "kind": kind, **formats.written(merged, self.own.form)}

    def _defaults(self, member: Member) -> Object:
        defaults: Object = {}
        if not self.profile.workers and member.role == "control-plane":
            defaults["nodeRegistration"] = {"taints": []}
        if self.own.form == "v1beta4":
            defaults["timeouts"] = {name: _limit(seconds) for name, seconds in _TIMEOUTS.items()}
        return defaults

    def _fixed(self, member: Member) -> Object:
        arguments = {"node-ip": ",".join(filter(None, (member.address, member.second_address)))}
        fixed: Object = {
            "nodeRegistration": {
                "name": member.name,
                "criSocket": f"unix://{CONTAINERD_SOCKET}",
                "kubeletExtraArgs": arguments,
            }
        }
        if self.own.patches and not self.patch_flags:
            fixed["patches"] = {"directory": PATCHES}
        return fixed

    def cluster(self, pod_cidrs: bool = True) -> Object:
        profile = self.profile
        defaults = {
            "kubernetesVersion": self.facts.release,
            **settings.cluster(profile, self.image),
        }
        if self.own.form != "v1beta4":
            limit = _limit(_TIMEOUTS["controlPlaneComponentHealthCheck"])
            defaults = manifests.merge(defaults, {"apiServer": {"timeoutForControlPlane": limit}})
        fixed: Object = {
            "controlPlaneEndpoint": self.endpoint,
            "networking": {
                "podSubnet": profile.pod_subnet,
                "serviceSubnet": profile.service_subnet,
            },
        }
        if profile.image_repository:
            fixed["imageRepository"] = profile.image_repository
        if not pod_cidrs:
            fixed["controllerManager"] = {"extraArgs": {"allocate-node-cidrs": "false"}}
        return self._document("ClusterConfiguration", defaults, fixed)

    def _kubelet(self) -> Object:
        """A machine of its own gets kubeadm's defaults. A container's disk and swap are not its."""
        facts = self.facts
        if not facts.container:
            return {}
        unwatched = ("nodefs.available", "nodefs.inodesFree", "imagefs.available")
        kubelet: Object = {
            "failSwapOn": False,
            "imageGCHighThresholdPercent": 100,
            "evictionHard": dict.fromkeys(unwatched, "0%"),
        }
        if facts.for_kind:
            kubelet["cgroupRoot"] = "/kubelet"
        if facts.kindest and self.image.kubernetes < (1, 24):
            kubelet["cgroupDriver"] = "cgroupfs"
        if facts.user_namespace:
            kubelet["featureGates"] = {"KubeletInUserNamespace": True}
        return kubelet | settings.kubelet(self.image, facts.cgroup_version)

    def _proxy(self) -> Object:
        proxy: Object = {"mode": self.profile.kube_proxy_mode}
        if self.facts.container:
            # The size of the table is the host's, and a user namespace may set none of these.
            proxy["conntrack"] = {"maxPerCore": 0}
            if self.facts.user_namespace:
                proxy["conntrack"] |= {"tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"}
        return proxy


def _listening(member: Member) -> Object:
    return {"advertiseAddress": member.address, "bindPort": API_PORT}


def _limit(seconds: int) -> str:
    return f"{max(1, round(scaled(seconds)))}s"
