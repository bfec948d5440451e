"""The configuration that kind gets: the user's `kindConfig`, with ours over it."""

import json
from collections.abc import Sequence

from bootgate.artifacts.images import NodeImage
from bootgate.config import userfile
from bootgate.config.profile import Profile
from bootgate.core.errors import UsageError
from bootgate.kube import manifests
from bootgate.kube.manifests import Object
from bootgate.machines.groups import places
from bootgate.machines.groups.base import Images, Site
from bootgate.providers import honoured, settings
from bootgate.providers.kind import own as users


def check(site: Site, image: NodeImage) -> None:
    """UsageError for a setting of the user's that would not take effect."""
    if file := site.profile.kind_config:
        own, version = _users_config(site.profile), image.kubernetes
        written = write(site, {name: image for name, _ in places(site.profile)})
        users.refuse_overridden(file, own, written)
        patched = users.patched(file, own, version)
        users.require_agreement(file, patched, site.profile, version)
        if site.engine:
            shell = honoured.inside(site.engine, image)
            honoured.require_known_fields(file, patched, users.form(version), version, shell)
            users.require_containerds_schema(file, own, shell)


def write(site: Site, images: Images, last_patches: Sequence[Object] = ()) -> Object:
    """`images` are in the order of the machines: control planes first."""
    image = next(iter(images.values()))
    profile, engine = site.profile, site.require_engine()
    own = _users_config(profile)
    cluster = settings.cluster(profile, image)
    patches = [
        {"kind": "ClusterConfiguration", **cluster},
        {"kind": "KubeletConfiguration", **settings.kubelet(image, engine.cgroup_version)},
    ]
    nodes = own.get("nodes") or [{"role": role} for _, role in places(profile)]
    # kind numbers the nodes of each role in the order in which they are listed.
    nodes = sorted(nodes, key=lambda node: node.get("role", "control-plane"))
    nodes = [
        {**node, "image": each.boot_ref} for node, each in zip(nodes, images.values(), strict=True)
    ]
    ours = {
        "kind": "Cluster",
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "networking": {
            "disableDefaultCNI": True,
            "ipFamily": profile.ip_family,
            # With IPv6 alone kind would publish the API on ::1, which not every engine can.
            "apiServerAddress": (own.get("networking") or {}).get("apiServerAddress", "127.0.0.1"),
            "podSubnet": profile.pod_subnet,
            "serviceSubnet": profile.service_subnet,
            "kubeProxyMode": profile.kube_proxy_mode,
        },
        # With no apiVersion a patch fits any; kind skips one for another without a word.
        "kubeadmConfigPatches": [
            *map(json.dumps, patches),
            *(own.get("kubeadmConfigPatches") or ()),
            *map(json.dumps, last_patches),
        ],
        "nodes": nodes,
    }
    merged: Object = manifests.merge(own, ours)
    return merged


def _users_config(profile: Profile) -> Object:
    file = profile.kind_config
    documents: list[Object] = userfile.read_documents(file) if file else [{"kind": "Cluster"}]
    if len(documents) != 1 or documents[0].get("kind") != "Cluster":
        raise UsageError(f"{file}: a kind configuration is one document of `kind: Cluster`")
    if file:
        users.check_shape(file, documents[0])
    roles = [node.get("role", "control-plane") for node in documents[0].get("nodes") or []]
    if roles and sorted(roles) != [role for _, role in places(profile)]:
        raise UsageError(f"{file}: its nodes differ from the profile's; set `workers` to match")
    return documents[0]
