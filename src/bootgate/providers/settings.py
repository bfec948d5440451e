"""The kubeadm, kubelet and kube-proxy settings that every provider uses."""

from bootgate import manifests
from bootgate.images import NodeImage
from bootgate.manifests import Object
from bootgate.profile import Profile


def cluster(profile: Profile, image: NodeImage) -> Object:
    """For the ClusterConfiguration. `extraArgs` are maps here, as before v1beta4."""
    settings = dict(image.kubeadm)
    if profile.image_repository:
        settings["imageRepository"] = profile.image_repository
    if image.kubernetes >= (1, 27):
        # Without it, open watches keep a stopping API server alive for its whole grace period.
        quick = {"extraArgs": {"shutdown-watch-termination-grace-period": "2s"}}
        settings = manifests.merge(settings, {"apiServer": quick})
    return settings


def kubelet(image: NodeImage, cgroup_version: int) -> Object:
    settings = dict(image.kubelet)
    if image.kubeadm:
        # Built from packages: its runtime has the systemd driver, whatever the version.
        settings["cgroupDriver"] = "systemd"
    if image.kubernetes >= (1, 35) and cgroup_version == 1:
        # A container node has its host's cgroups, which are no fault of the image.
        settings["failCgroupV1"] = False
    return settings
