"""The pinned release of Cilium's chart that fits a Kubernetes version, and the values it gets."""

import copy
import functools
import json
from pathlib import Path

from bootgate.addons import render
from bootgate.artifacts.images import ImageResolver
from bootgate.artifacts.images.builder import scratch_folder
from bootgate.cni import manifest
from bootgate.config.profile import Profile
from bootgate.config.profile.addons import Chart
from bootgate.config.versions import Version, pins
from bootgate.core import scope
from bootgate.core.errors import HostError, UsageError
from bootgate.kube.manifests import Object

_IMAGES = ("cilium", "operator-generic")


def fitting(kubernetes: Version) -> str:
    since = {Version.parse(pin["since"]): name for name, pin in pins()["cilium"]["charts"].items()}
    if not (reached := [version for version in since if version <= kubernetes]):
        raise UsageError(
            f"no Cilium release is pinned for Kubernetes before {min(since)}; "
            "name a chart that fits as `cniChart` in a profile"
        )
    return str(since[max(reached)])


def documents(profile: Profile, kubernetes: Version, resolver: ImageResolver) -> list[Object]:
    """The chart names its images by digest. All that lacks is said at once."""
    release = fitting(kubernetes)
    address = str(pins()["cilium"]["address"]).format(release=release)
    try:
        chart = resolver.file(address, pins()["cilium"]["charts"][release]["sha256"])
        found = _rendered(chart, json.dumps(values(profile)), str(kubernetes))
        refs = sorted({each["image"] for one in found for each in manifest.containers(one)})
        sourced = scope.each(resolver.has_source_for, refs)
        if lacking := [ref for ref, has in zip(refs, sourced, strict=True) if not has]:
            raise HostError(f"no registry serves {', '.join(lacking)}, and no package holds Cilium")
    except HostError as error:
        raise HostError(
            f"Cilium {release} cannot be had: {error}.\n"
            "Put its chart and its images in a folder, and add `--assets DIR`:\n"
            f"  DIR/{address.rpartition('/')[2]}, from {address}\n"
            + "".join(
                f"  DIR/{name}.tar, from `docker save quay.io/cilium/{name}:v{release}`\n"
                for name in _IMAGES
            )
            + "`bootgate assets` makes such a folder on a connected machine, "
            "and a profile's `registryMirror` can serve the images."
        ) from None
    return copy.deepcopy(found)


def values(profile: Profile) -> Object:
    chosen: Object = {
        "ipam": {"mode": "kubernetes"},
        **{family: {"enabled": family in profile.families} for family in ("ipv4", "ipv6")},
        "underlayProtocol": "ipv4" if "ipv4" in profile.families else "ipv6",
        # No scenario needs these, and Envoy is a third image.
        "l7Proxy": False,
        "envoy": {"enabled": False},
        "hubble": {"enabled": False},
        # It would hide an image's stray CNI configuration, delete its pods, and taint its nodes.
        "cni": {"exclusive": False},
        "operator": {
            "replicas": 1,
            "setNodeTaints": False,
            "unmanagedPodWatcher": {"restart": False},
        },
        "readinessProbe": {"periodSeconds": 5, "failureThreshold": 18},
    }
    if profile.kube_proxy_mode != "none":
        # Beside kube-proxy, a hostPort is the portmap plugin's job.
        chosen["cni"]["chainingMode"] = "portmap"
        return chosen
    return chosen | {
        "kubeProxyReplacement": True,
        "k8sServiceHost": "${api_host}",
        "k8sServicePort": "${api_port}",
        # Pods' packets are then balanced one by one, so an open UDP socket follows its Service.
        "socketLB": {"hostNamespaceOnly": True},
    }


@functools.cache
def _rendered(chart: Path, chosen: str, kubernetes: str) -> list[Object]:
    with scratch_folder() as folder:
        (file := folder / "values.json").write_text(chosen)
        source = Chart.model_construct(chart=chart.absolute(), name="cilium", values=(file,))
        return render.documents(source, kubernetes)
