"""The user's own kubeadm configuration and patches, checked before anything starts."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bootgate.config import userfile
from bootgate.config.profile import Profile, values
from bootgate.config.versions import Version
from bootgate.core.errors import UsageError
from bootgate.kube import manifests
from bootgate.kube.manifests import Object
from bootgate.providers import honoured
from bootgate.providers.kubeadm import formats

# They matter to other commands than init and join.
_UNUSED_KINDS = ("ResetConfiguration", "UpgradeConfiguration")
# What a patch can be for, and since which minor release.
_TARGETS = {
    **dict.fromkeys(("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"), 0),
    "kubeletconfiguration": 25,
    "corednsdeployment": 31,
}
_PATCH_NAME = r"[^+]*(\+(strategic|merge|json))?\.(yaml|json)"
# What bootgate reads itself. kubeadm is asked about the rest.
_READ: Object = {"skipPhases": [str], "imageRepository": str, "dns": dict, "etcd": {"local": dict}}


@dataclass(frozen=True)
class Own:
    # The format that everything is written in: the user's, or the release's best.
    form: str
    # Neutral, by kind.
    documents: dict[str, Object]
    # Text, by file name.
    patches: dict[str, str]


def read(profile: Profile, version: Version, leading: Version | None = None) -> Own:
    """For the kubeadm of `version`. `leading` is the control plane's, where that differs."""
    form, documents = formats.readable(version)[0], dict[str, Object]()
    if file := profile.kubeadm_config:
        given = userfile.read_documents(file)
        try:
            documents = _by_kind(given)
            form = _form(given, version)
            require_agreement(documents, profile, leading or version)
            for kind, document in documents.items():
                formats.written(document, form)
                if document.get("apiVersion") not in (None, api := formats.api_version(kind, form)):
                    raise UsageError(f"{kind} needs `apiVersion: {api}`, or none")
        except UsageError as error:
            raise UsageError(f"{file}: {error}") from None
    folder = profile.kubeadm_patches
    return Own(form, documents, _patches(folder, version) if folder else {})


def at(document: Object, path: str) -> Any:
    value: Any = document
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _by_kind(given: list[Object]) -> dict[str, Object]:
    documents: dict[str, Object] = {}
    for document in given:
        kind = str(document.get("kind"))
        if kind in _UNUSED_KINDS:
            continue
        if kind not in formats.KINDS:
            raise UsageError(
                f"kubeadm has no `kind: {kind}`; {userfile.suggest(kind, formats.KINDS)}"
            )
        if kind in documents:
            raise UsageError(f"it has two documents of `kind: {kind}`; keep one")
        # To kubeadm a key with nothing after it is not there, so it removes none of our defaults.
        documents[kind] = manifests.merge({}, formats.neutral(document))
    if not documents:
        raise UsageError(f"it has none of {', '.join(formats.KINDS)}")
    return documents


def _form(given: list[Object], version: Version) -> str:
    readable = formats.readable(version)
    named = {
        str(d["apiVersion"]) for d in given if d["kind"] in formats.OWN_KINDS and "apiVersion" in d
    }
    if len(named) > 1:
        raise UsageError(f"it mixes {' and '.join(sorted(named))}; use one")
    form = named.pop().removeprefix(f"{formats.GROUP}/") if named else readable[0]
    if form not in readable:
        raise UsageError(
            f"Kubernetes {version} needs {formats.GROUP}/{readable[0]}, not {form}. "
            "Use `kubeadm config migrate`, or leave `apiVersion` out to fit every release"
        )
    return form


def require_agreement(documents: dict[str, Object], profile: Profile, version: Version) -> None:
    """The scenarios and the CNI go by the profile, so the cluster must too."""
    for document in documents.values():
        honoured.require_shape(document, _READ)
    cluster = documents.get("ClusterConfiguration", {})
    proxy = documents.get("KubeProxyConfiguration", {})
    for document, path, key, wanted in (
        (cluster, "networking.podSubnet", "podSubnet", profile.pod_subnet),
        (cluster, "networking.serviceSubnet", "serviceSubnet", profile.service_subnet),
        (cluster, "controlPlaneEndpoint", "controlPlaneEndpoint", profile.control_plane_endpoint),
        (proxy, "mode", "kubeProxyMode", profile.kube_proxy_mode),
    ):
        if (given := at(document, path)) and not _same(str(given), wanted):
            raise UsageError(f"{path} is {given}; remove it, or set the profile's `{key}` to match")
    skipped = at(documents.get("InitConfiguration", {}), "skipPhases") or []
    if profile.kube_proxy_mode == "none" and proxy:
        raise UsageError("with `kubeProxyMode: none`, nothing reads a KubeProxyConfiguration")
    if profile.kube_proxy_mode != "none" and (
        at(cluster, "proxy.disabled") or "addon/kube-proxy" in skipped
    ):
        raise UsageError("it leaves kube-proxy out; set the profile's `kubeProxyMode: none`")
    if at(cluster, "networking.dnsDomain") not in (None, "cluster.local"):
        raise UsageError("the scenarios look names up in cluster.local; remove dnsDomain")
    release = str(cluster.get("kubernetesVersion") or version)
    if not re.fullmatch(rf"v?{re.escape(str(version))}([-+].*)?", release):
        raise UsageError(f"kubernetesVersion is {release}, and the nodes have {version}; remove it")


def _same(given: str, wanted: str | None) -> bool:
    """An IPv6 range can be written in many ways."""
    with suppress(ValueError):
        given = values.subnets(given)
    return given == wanted


def _patches(folder: Path, version: Version) -> dict[str, str]:
    """kubeadm passes over a file whose name it does not know, and the run would prove nothing."""
    targets = [name for name, since in _TARGETS.items() if version.minor >= since]
    files = sorted(
        file for file in folder.glob("[!.]*") if file.suffix in (".yaml", ".yml", ".json")
    )
    if not files:
        raise UsageError(f"{folder}: it holds no .yaml or .json patch")
    for file in files:
        if not re.fullmatch(f"({'|'.join(targets)}){_PATCH_NAME}", file.name):
            raise UsageError(
                f"{file}: kubeadm {version} takes TARGET[SUFFIX][+strategic|+merge|+json].yaml "
                f"or .json, where TARGET is one of {', '.join(targets)}"
            )
        text = userfile.read_text(file)
        # kubeadm takes tabs between the words of a line, and anywhere in JSON.
        text = re.sub(r"\t" if file.suffix == ".json" else r"(?<=[^\n\t])\t+", " ", text)
        wanted = list if "+json." in file.name else dict
        if not all(isinstance(each, wanted) for each in userfile.parse_generated(text, file)):
            raise UsageError(
                f"{file}: a patch is a list of operations if its name has +json, "
                "and else `key: value` lines"
            )
    return {file.name: userfile.read_text(file) for file in files}
