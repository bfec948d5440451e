"""The cluster that tells the image's fault from the host's: the run's, less the user's changes."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from bootgate.artifacts import images
from bootgate.artifacts.images import disks
from bootgate.cluster import bootstrap, lifecycle
from bootgate.config.profile import Profile
from bootgate.config.profile.options import ClusterOptions
from bootgate.config.versions import pins
from bootgate.core.converge import patience
from bootgate.core.errors import BootgateError
from bootgate.kube.stages import Stage
from bootgate.machines.engine import open_engine

_NAMES = {"name", "origin"}
# How the host gets images, which is no change to the cluster.
_REGISTRY = {"registry_mirror", "registry_ca"}


def candidates(own: ClusterOptions, profile: Profile, folder: Path) -> list[ClusterOptions]:
    """The closest first; none if the run was its own control. Their profiles go in `folder`."""
    if profile.hosts:
        return []
    if own.assets and images.is_complete(own.assets):
        same = ClusterOptions(own.profile, assets=own.assets, engine=own.engine)
        return [] if own == same else [same]

    def with_cni(cni: str) -> ClusterOptions:
        mode = profile.kube_proxy_mode
        keys = {
            "provider": profile.provider,
            "cni": cni,
            # Virtual machines get no load balancer.
            "controlPlanes": 1 if profile.vm else profile.control_planes,
            "workers": profile.workers,
            "ipFamily": profile.ip_family,
            # What stands in for kube-proxy is in the user's manifest, which a control lacks.
            "kubeProxyMode": mode if cni == "cilium" else mode.replace("none", "iptables"),
            **profile.model_dump(mode="json", by_alias=True, include=_REGISTRY, exclude_none=True),
        }
        file = folder / f"{profile.provider}-{cni}.yaml"
        file.write_text(json.dumps(keys))
        # Calico's parts may be nowhere else.
        assets = None if cni == "flannel" else own.assets
        return ClusterOptions(str(file), assets=assets, engine=own.engine)

    closest = with_cni("flannel" if profile.cni == "custom" else profile.cni)
    alike = closest.resolve().model_dump(exclude=_NAMES) == profile.model_dump(exclude=_NAMES)
    if alike and replace(own, profile=closest.profile) == closest:
        return []
    if profile.cni not in ("flannel", "custom") and (own.replace_images or profile.own_cni):
        return [closest, with_cni("flannel")]
    return [closest]


def boot(controls: Sequence[ClusterOptions], stage: Stage, *, on_a_disk: bool) -> None:
    """Boot the first whose parts can be had."""
    if on_a_disk:
        # A container that boots says nothing of what this host does to a VM.
        with open_engine(controls[0].engine) as engine:
            disk = disks.plain(engine, str(pins()["default_kubernetes"]))
        controls = [replace(each, image=str(disk)) for each in controls]
    for options in controls:
        with patience(abort_if=None), ExitStack() as stack:
            try:
                cluster = stack.enter_context(lifecycle.new(options))
                bootstrap.gather(cluster)
            except BootgateError:
                if options is controls[-1]:
                    raise
                continue
            bootstrap.advance(cluster, stage)
            return
