"""The user's own `kindConfig`. kind passes over a patch that fits nothing, so none may."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import tomli

from bootgate.config import userfile
from bootgate.config.profile import Profile
from bootgate.config.versions import Version
from bootgate.core.errors import UsageError
from bootgate.kube import manifests
from bootgate.kube.manifests import Object
from bootgate.node import runtime_config
from bootgate.providers import honoured
from bootgate.providers.kubeadm import formats
from bootgate.providers.kubeadm import own as kubeadms

_PATCHES: Object = {
    "kubeadmConfigPatches": [str],
    "kubeadmConfigPatchesJSON6902": [dict.fromkeys(("group", "version", "kind", "patch"), str)],
}
_NODE: Object = {
    **dict.fromkeys(("role", "image"), str),
    "labels": dict,
    "extraMounts": [
        dict.fromkeys(("containerPath", "hostPath", "propagation"), str)
        | dict.fromkeys(("readOnly", "selinuxRelabel"), bool)
    ],
    "extraPortMappings": [
        {"containerPort": int, "hostPort": int, "listenAddress": str, "protocol": str}
    ],
    **_PATCHES,
}
# kind.x-k8s.io/v1alpha4
_CLUSTER: Object = {
    **dict.fromkeys(("kind", "apiVersion", "name"), str),
    "nodes": [_NODE],
    "networking": {
        **dict.fromkeys(("ipFamily", "podSubnet", "serviceSubnet", "kubeProxyMode"), str),
        "apiServerAddress": str,
        "apiServerPort": int,
        "disableDefaultCNI": bool,
        "dnsSearch": [str],
    },
    **dict.fromkeys(("featureGates", "runtimeConfig"), dict),
    **_PATCHES,
    "containerdConfigPatches": [str],
    "containerdConfigPatchesJSON6902": [str],
}
_IN_THE_PROFILE = ("ipFamily", "podSubnet", "serviceSubnet", "kubeProxyMode")


def check_shape(file: Path, given: Object) -> None:
    try:
        honoured.require_shape(given, _CLUSTER, all_of="kind")
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None
    for index, text in enumerate(given.get("containerdConfigPatches") or ()):
        try:
            tomli.loads(text)
        except tomli.TOMLDecodeError as error:
            place = f"containerdConfigPatches[{index}]"
            raise UsageError(f"{file}: {place} is not valid TOML: {error}") from None


def refuse_overridden(file: Path, own: Object, written: Object) -> None:
    if own.get("name"):
        raise UsageError(f"{file}: bootgate names its clusters itself; remove `name`")
    for mount in (
        each for node in own.get("nodes") or () for each in node.get("extraMounts") or ()
    ):
        for place in (mount.get("hostPath"), mount.get("containerPath")):
            if PurePosixPath(posixpath.normpath(place or ".")).is_relative_to("/dev"):
                raise UsageError(
                    f"{file}: nodes are kept from the host's devices, so {place} cannot be in "
                    "extraMounts; use virtual machines to test with devices"
                )
    # The nodes are the user's own, each with its image as bootgate prepared it.
    for path, ours in honoured.overridden(own | {"nodes": None}, written):
        key = path.rpartition(".")[2]
        other = f", or set the profile's `{key}` to match" if key in _IN_THE_PROFILE else ""
        raise UsageError(f"{file}: {path} would be replaced with {ours}; remove it{other}")


def require_containerds_schema(file: Path, own: Object, shell: honoured.Shell) -> None:
    """kind skips a patch for another schema than the image's, and fails if that names none."""
    patches, path = own.get("containerdConfigPatches"), runtime_config.DEFAULT_PATH
    if not patches or not (done := shell(f"cat {path}", b"")).ok:
        return
    if not (found := re.search(r"(?m)^\s*version\s*=\s*(\d+)", done.stdout)):
        raise UsageError(f"{file}: kind cannot patch the image's {path}, which has no `version`")
    named = {tomli.loads(text).get("version") for text in patches} - {None}
    if named and int(found[1]) not in named:
        raise UsageError(
            f"{file}: the image's {path} has `version = {found[1]}`, so kind would skip the "
            "containerdConfigPatches that have another; add one for this version"
        )


def form(version: Version) -> str:
    """The format in which kind writes kubeadm's configuration."""
    return "v1beta2" if version < (1, 23) else "v1beta3" if version < (1, 36) else "v1beta4"


def patched(file: Path, own: Object, version: Version) -> dict[str, Object]:
    """What its patches set, by kind. UsageError for one that kind or kubeadm would pass over."""
    documents: dict[str, Object] = {}
    nodes = [(node.get("role", "control-plane"), node) for node in own.get("nodes") or ()]
    for role, holder in ((None, own), *nodes):
        for patch in _patches(file, holder):
            kind, given = str(patch.get("kind")), patch.get("apiVersion")
            if kind not in formats.KINDS:
                hint = userfile.suggest(kind, formats.KINDS)
                raise UsageError(f"{file}: a patch for `kind: {kind}` fits nothing; {hint}")
            if given not in (None, wanted := formats.api_version(kind, form(version))):
                raise UsageError(
                    f"{file}: the patch for {kind} has apiVersion {given}, and kind writes "
                    f"{wanted} for Kubernetes {version}; a merge patch can leave it out"
                )
            if role and (role == "worker") != (kind == "JoinConfiguration"):
                raise UsageError(f"{file}: a {role} reads no {kind}; move that patch to the top")
            _require_plain_arguments(file, patch, version)
            if patch.get("metadata") == {"name": "config"}:
                # Older releases of kind matched a patch by it. kind still takes it out.
                del patch["metadata"]
            documents[kind] = manifests.merge(documents.get(kind, {}), formats.neutral(patch))
    return documents


def require_agreement(
    file: Path, documents: dict[str, Object], profile: Profile, version: Version
) -> None:
    """`documents` are what its patches set. kind applies those last, so they would win."""
    # A pod range that is not the CNI's is left for the diagnosis to name.
    ranged = {"ClusterConfiguration": {"networking": {"podSubnet": None}}}
    try:
        kubeadms.require_agreement(manifests.merge(documents, ranged), profile, version)
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None
    for path in ("nodeRegistration.name", "conntrack.maxPerCore"):
        if any(kubeadms.at(document, path) for document in documents.values()):
            raise UsageError(f"{file}: bootgate sets {path} itself; remove that")


def _require_plain_arguments(file: Path, patch: Object, version: Version) -> None:
    """kind quotes no value, and makes a list of a map only in a patch with no apiVersion."""
    lists = form(version) == "v1beta4"

    def look(given: Any) -> None:
        shape: Any = dict.fromkeys(given if isinstance(given, dict) else (), str)
        if lists and (isinstance(given, list) or patch.get("apiVersion")):
            shape = [{"name": str, "value": str}]
        honoured.require_shape(given, shape, f"{file}: for Kubernetes {version}, extraArgs")

    formats.with_arguments(patch, look)


def _patches(file: Path, holder: Object) -> Iterator[Object]:
    for text in holder.get("kubeadmConfigPatches") or ():
        yield from userfile.parse_documents(text, f"{file}: kubeadmConfigPatches")
    for patch in holder.get("kubeadmConfigPatchesJSON6902") or ():
        version = "/".join(filter(None, (patch.get("group"), patch.get("version"))))
        yield {"kind": patch.get("kind"), "apiVersion": version or None}
