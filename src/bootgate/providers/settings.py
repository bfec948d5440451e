"""The kubeadm, kubelet and kube-proxy settings that every provider uses."""

from bootgate.artifacts.images import NodeImage
from bootgate.config.profile import Profile
from bootgate.core import converge
from bootgate.kube import manifests
from bootgate.kube.manifests import Object

LONG_LEASES = {"leader-elect-lease-duration": "60s", "leader-elect-renew-deadline": "50s"}
# Just under the 15 s that kubeadm gives the probes which lead to etcd's checks.
LONG_ETCD_CHECK = "14s"


def cluster(profile: Profile, image: NodeImage) -> Object:
    """For the ClusterConfiguration. `extraArgs` are maps here, as before v1beta4."""
    settings = dict(image.kubeadm)
    if profile.image_repository:
        settings["imageRepository"] = profile.image_repository
    if image.kubernetes >= (1, 27):
        # Without it, open watches keep a stopping API server alive for its whole grace period.
        quick = {"extraArgs": {"shutdown-watch-termination-grace-period": "2s"}}
        settings = manifests.merge(settings, {"apiServer": quick})
    is_ours = not (profile.hosts or profile.vm or profile.kubeadm_config or profile.kind_config)
    if is_ours and image.kubernetes >= (1, 22):
        # A container's power cut loses no cache, and others' writes would stall every request.
        unsynced = {"local": {"extraArgs": {"unsafe-no-fsync": "true"}}}
        settings = manifests.merge(settings, {"etcd": unsynced})
    if converge.scaled(1) > 1:
        settings = manifests.merge(settings, _for_slow_machines(image))
    if election := _election(profile):
        parts = {part: {"extraArgs": dict(election)} for part in ("controllerManager", "scheduler")}
        settings = manifests.merge(settings, parts)
    return settings


def _election(profile: Profile) -> dict[str, str]:
    """A leader that is stalled for 10 s exits, and the kubelet restarts it ever more slowly."""
    if not (profile.is_balanced or profile.control_plane_endpoint):
        # No second control plane can join.
        return {"leader-elect": "false"}
    return LONG_LEASES if converge.slowdown() > 1 else {}


def _for_slow_machines(image: NodeImage) -> Object:
    """The control plane's own deadlines. One that it misses costs a restart, and so more misses."""
    checks = {"etcd-healthcheck-timeout": LONG_ETCD_CHECK}
    if image.kubernetes >= (1, 25):
        checks["etcd-readycheck-timeout"] = LONG_ETCD_CHECK
    return {"apiServer": {"extraArgs": checks}}


def kubelet(image: NodeImage, cgroup_version: int) -> Object:
    settings: Object = {}
    if image.kubeadm:
        # Built from packages: its runtime has the systemd driver, whatever the version.
        settings["cgroupDriver"] = "systemd"
    if image.kubernetes >= (1, 35) and cgroup_version == 1:
        # A container node has its host's cgroups, which are no fault of the image.
        settings["failCgroupV1"] = False
    return settings
