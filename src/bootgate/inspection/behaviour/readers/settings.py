"""The settings that the kubelet and the runtime go by, and the Node that results.

Numbers and switches are kept. Text is kept only where the schema leaves no room for a secret.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from bootgate.core.errors import ClusterError
from bootgate.inspection.behaviour.quantity import amount
from bootgate.inspection.behaviour.readers.subject import Subject
from bootgate.report.behaviour import Area

HIDDEN = "(set)"
_KUBELET_FREE_TEXT = re.compile(r"staticPodURL|providerID|tracing|logging\.options")
# The runtime's schema is open to plugins, so here the safe names are the ones listed.
_RUNTIME_PLAIN_TEXT = re.compile(
    r"root|state|disabled_plugins|required_plugins|(grpc|metrics)\.address|debug\.level|timeouts\..*"
    r"|imports|.*\.\w+_(path|timeout|delay)"
    r"|cri\.(\w+|cni\.\w+|containerd\.\w+|pinned_images\.\w+|registry\.config_path)"
    r"|cri\.containerd\.runtimes\.[^.]+\.(\w+|options\.(BinaryName|Root))"
)
_MIRRORS = re.compile(r"cri\.registry\.mirrors\..*\.endpoint")
# Below these, even a name or a number may be a secret.
_CLOSED = re.compile(r"(^|\.)(auths?|headers?|env|staticPodURLHeader)$", re.IGNORECASE)
_CLOSED_WITHIN = re.compile(r"(^|\.)(auths?|headers?|env)(?=\.|$)", re.IGNORECASE)


def kubelet(subject: Subject) -> Area:
    answer = subject.cluster.api.ask_kubelet(subject.node.name, "configz")
    if not isinstance(answer, dict) or "kubeletconfig" not in answer:
        raise ClusterError("the kubelet's /configz holds no configuration")
    config = answer["kubeletconfig"]
    values = {
        name: _shown(value, plain=not _KUBELET_FREE_TEXT.match(name))
        for name, value in _flat(config)
    }
    # Fewer files of a larger size lose nothing.
    if size := amount(config.get("containerLogMaxSize", "")):
        kept = size * config.get("containerLogMaxFiles", 1) / 2**20
        values["logs-kept-per-container"] = f"{kept:.10g}Mi"
    return Area(values=values)


def runtime(subject: Subject) -> Area:
    config = subject.node.runtime.config()
    if config.error:
        raise ClusterError("`containerd config dump` failed")
    values: dict[str, str] = {}
    for key, value in config.settings.items():
        name = re.sub(r"[^.]*@", "", key.removeprefix("plugins.io.containerd."))
        if closed := _CLOSED_WITHIN.search(name):
            values |= {name[: closed.end()]: HIDDEN} if value else {}
            continue
        if value in ("", []):
            continue
        if _MIRRORS.fullmatch(name) and isinstance(value, list):
            values[name] = ", ".join(map(_host_of, value))
        else:
            values[name] = _shown(value, plain=bool(_RUNTIME_PLAIN_TEXT.fullmatch(name)))
    return Area(values=values)


def node_object(subject: Subject) -> Area:
    node = subject.cluster.api.get("Node", subject.node.name)
    capacity, values = node["status"]["capacity"], {}
    for name, given in node["status"]["allocatable"].items():
        whole = amount(capacity.get(name, "0"))
        if name in ("cpu", "memory", "ephemeral-storage") and whole:
            # As a share, since the size of the machine is not the image's doing.
            values[f"allocatable.{name}"] = f"{100 * (amount(given) or 0) / whole:.0f}%"
        else:
            values[f"allocatable.{name}"] = given
    for taint in node["spec"].get("taints", []):
        # These come and go with the node's conditions.
        if not taint["key"].startswith("node.kubernetes.io/"):
            values[f"taint.{taint['key']}"] = taint["effect"]
    values |= {f"label.{key}": value for key, value in node["metadata"]["labels"].items()}
    values.pop("label.kubernetes.io/hostname", None)
    pages = [name for name in values if "hugepages" in name and subject.is_container]
    return Area(values=values, inherited=pages)


def _flat(item: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if _CLOSED.search(name) and item:
        yield name, HIDDEN
    elif isinstance(item, dict):
        for key, value in item.items():
            own = _host_of(key) if "@" in key else key
            yield from _flat(value, f"{name}.{own}" if name else own)
    elif isinstance(item, list) and any(isinstance(each, dict) for each in item):
        for index, each in enumerate(item):
            yield from _flat(each, f"{name}.{index}")
    elif item not in ("", [], None):
        yield name, item


def _shown(value: Any, *, plain: bool) -> str:
    if isinstance(value, (bool, int, float)):
        return json.dumps(value)
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return text if plain and not re.search(r"://[^/]", text) else HIDDEN


def _host_of(address: str) -> str:
    return re.split(r"[/?#]", address.rpartition("@")[2].rpartition("://")[2])[0]
