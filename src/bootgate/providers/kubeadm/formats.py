"""kubeadm's configuration formats, and which release reads which."""

from collections.abc import Callable
from typing import Any

from bootgate.config.versions import Version
from bootgate.core.errors import UsageError
from bootgate.kube.manifests import Object

GROUP = "kubeadm.k8s.io"
OWN_KINDS = ("InitConfiguration", "ClusterConfiguration", "JoinConfiguration")
COMPONENT_KINDS = {
    "KubeletConfiguration": "kubelet.config.k8s.io/v1beta1",
    "KubeProxyConfiguration": "kubeproxy.config.k8s.io/v1alpha1",
}
KINDS = (*OWN_KINDS, *COMPONENT_KINDS)
_ARGUMENT_KEYS = ("extraArgs", "kubeletExtraArgs")


def readable(version: Version) -> list[str]:
    """The formats in which all that bootgate needs can be said to that release, the best first."""
    if version < (1, 21):
        raise UsageError(f"the kubeadm provider needs Kubernetes 1.21 or later, not {version}")
    if version < (1, 22):
        return ["v1beta2"]
    if version < (1, 31):
        return ["v1beta3"]
    return ["v1beta4", "v1beta3"] if version < (1, 37) else ["v1beta4"]


def api_version(kind: str, form: str) -> str:
    return COMPONENT_KINDS.get(kind, f"{GROUP}/{form}")


def understands(node: Version, cluster: Version) -> bool:
    """Whether the kubeadm of `node` reads the configuration that the cluster's has stored."""
    return node >= cluster or readable(cluster)[0] in readable(node)


def neutral(document: Object) -> Object:
    """With each set of arguments as a map from a name to its values, which merges well."""
    return with_arguments(document, _by_name)


def written(document: Object, form: str) -> Object:
    """A neutral document, with its arguments as that format wants them."""
    return with_arguments(document, lambda named: _arguments(named, form))


def with_arguments(document: Object, change: Callable[[Any], Any]) -> Object:
    result = dict(document)
    for key, value in document.items():
        if key in _ARGUMENT_KEYS and value is not None:
            result[key] = change(value)
        elif isinstance(value, dict):
            result[key] = with_arguments(value, change)
    return result


def _by_name(arguments: Any) -> dict[str, list[str]]:
    try:
        listed = isinstance(arguments, list)
        pairs = [(a["name"], a["value"]) for a in arguments] if listed else arguments.items()
    except (AttributeError, KeyError, TypeError):
        raise UsageError("extra arguments are a map, or a list of `name` and `value`") from None
    named: dict[str, list[str]] = {}
    for name, value in pairs:
        if isinstance(name, list | dict) or isinstance(value, list | dict):
            raise UsageError(f"the argument {name} takes a single value, such as `a,b`")
        text = str(value).lower() if isinstance(value, bool) else str(value)
        named.setdefault(name, []).append("" if value is None else text)
    return named


def _arguments(named: dict[str, list[str]], form: str) -> Any:
    if form == "v1beta4":
        return [{"name": name, "value": value} for name in named for value in named[name]]
    for name, values in named.items():
        if len(values) > 1:
            raise UsageError(f"{name} is given twice, which kubeadm takes only from 1.31")
    return {name: values[0] for name, values in named.items()}
