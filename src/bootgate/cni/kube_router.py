"""kube-router's policy controller: its manifest, and which IP families a release of it can do."""

import re
from collections.abc import Sequence
from contextlib import suppress

from bootgate.artifacts.images import ImageResolver, PodImage, upstream
from bootgate.cni import manifest
from bootgate.config.profile import Profile
from bootgate.core.errors import UsageError
from bootgate.core.families import Family, family_of
from bootgate.kube import manifests
from bootgate.kube.manifests import Object

# By release: what it does with a policy once IPv6 is on, and where upstream says so.
_BROKEN_FOR_IPV6 = {
    "v2.1.0": 'ip6tables-restore fails with "Set KUBE-SRC-... doesn\'t exist" (kube-router#1653)',
    "v2.6.1": "its IPv6 ipsets are not updated (kube-router#1927)",
}


def documents(profile: Profile, families: Sequence[Family]) -> list[Object]:
    ranges = [each for each in profile.service_subnet.split(",") if family_of(each) in families]
    values = {"image": upstream("kube-router"), "service_subnet": ",".join(ranges)}
    loaded = manifests.load("cni/kube-router.yaml", values)
    if "ipv6" in families:
        (router,) = manifests.containers(loaded[-1])
        ipv4 = str("ipv4" in families).lower()
        router["command"] += [f"--enable-ipv4={ipv4}", "--enable-ipv6=true"]
    return loaded


def why_no_ipv6(profile: Profile, resolver: ImageResolver) -> str:
    """Empty unless the release that the cluster will get is known to enforce nothing for IPv6."""
    tag = re.search(r":(v[\d.]+)(@|$)", _image(profile, resolver).ref)
    if not (tag and (evidence := _BROKEN_FOR_IPV6.get(tag[1]))):
        return ""
    return f"kube-router {tag[1]} cannot enforce policy for IPv6: {evidence}"


def _image(profile: Profile, resolver: ImageResolver) -> PodImage:
    own: list[Object] = []
    # A cluster outlives the files that it was made from.
    with suppress(UsageError):
        own = manifest.own(profile)
    for container in (each for document in own for each in manifest.containers(document)):
        if "kube-router" in container["image"]:
            return resolver.pod_image(container["image"], "manifest")
    return resolver.pod_image(upstream("kube-router"), "manifest" if own else "bootgate")
