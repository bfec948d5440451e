"""The ways to bootstrap Kubernetes. None knows which CNI follows."""

from bootgate.machines.groups.base import Site
from bootgate.machines.groups.containers import Containers
from bootgate.machines.groups.hosts import Hosts
from bootgate.machines.groups.vms import Vms
from bootgate.providers.base import Provider
from bootgate.providers.kind import Kind, KindContainers
from bootgate.providers.kubeadm import Kubeadm

__all__ = ["Provider", "Site", "choose"]


def choose(site: Site) -> Provider:
    if site.profile.provider == "kind":
        return Kind(KindContainers(site))
    if site.profile.vm:
        return Kubeadm(Vms(site))
    return Kubeadm(Hosts(site) if site.profile.hosts else Containers(site))
