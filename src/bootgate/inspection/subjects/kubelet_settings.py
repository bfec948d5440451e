"""The settings that the running kubelet goes by, and the Node that results."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from bootgate.core.errors import ClusterError
from bootgate.inspection.behaviour import secrecy
from bootgate.inspection.behaviour.quantity import amount
from bootgate.inspection.subject import (
    Reading,
    Subject,
    Target,
    as_dict,
)
from bootgate.inspection.subjects import files
from bootgate.inspection.subjects.daemons import Daemons
from bootgate.inspection.subjects.kubelet import Kubelet
from bootgate.inspection.subjects.machine import Machine
from bootgate.report.behaviour import Area
from bootgate.report.digest import digest

# What kubeadm writes is its release's, and not the image's.
KUBEADMS = (files.KUBELET_CONFIG, "/var/lib/kubelet/kubeadm-flags.env")
_FREE_TEXT = re.compile(r"staticPodURL|tracing")
# Below these, even a name or a number may be a secret.
_CLOSED = re.compile(r"(^|\.)(auths?|headers?|env|staticPodURLHeader)$", re.IGNORECASE)
_GATE = re.compile(r'kubernetes_feature_enabled\{name="(\w+)",stage="(\w*)"\} (\d)')
_SIZED = ("cpu", "memory", "ephemeral-storage")


def _config(target: Target) -> dict[str, Any]:
    answer = target.cluster.api.ask_kubelet(target.name, "configz")
    if not isinstance(answer, dict) or "kubeletconfig" not in answer:
        raise ClusterError("the kubelet's /configz holds no configuration")
    return dict(answer["kubeletconfig"])


def _gates(target: Target) -> dict[str, str]:
    """Each that it knows, from 1.26 on. An alpha one is off unless it is asked for."""
    return {
        f"featureGates.{name}": "true" if on == "1" and stage != "ALPHA" else "false"
        for name, stage, on in _GATE.findall(target.cluster.api.ask_kubelet(target.name, "metrics"))
    }


def _in_files(target: Target) -> dict[str, list[str]]:
    """The names of the flags and settings in each of the image's own files."""
    found = {}
    for path, text in files.whole(target).items():
        if path in KUBEADMS or path.startswith(files.MANIFESTS):
            continue
        found[path] = re.findall(r"(?<![\w-])--[\w-]+", re.sub(r"(?m)^\s*#.*", "", text))
        with suppress(ValueError):
            if "KubeletConfiguration" in text:
                found[path] = [name for name, _ in _flat(files.parse_yaml(text))]
    return found


class KubeletSettings(Subject):
    _configz = Reading("configz.json", _config, as_dict)
    _defaults = Reading("gates.json", _gates, as_dict)
    _names = Reading("settings-in-files.json", _in_files, as_dict)
    NEEDS = (Kubelet, Daemons)
    IN_BUNDLES = False

    @cached_property
    def area(self) -> Area:
        config = self._configz
        values = {
            name: secrecy.shown(name, value, plain=not _FREE_TEXT.match(name))
            for name, value in _flat(config)
            if name != "providerID"
        }
        # Each node has its own, so all that compares is that a file gives it.
        values |= {"providerID": "set in a file"} if self.files_that_set("providerID") else {}
        if size := amount(config.get("containerLogMaxSize", "")):
            kept = size * config.get("containerLogMaxFiles", 1) / 2**20
            values["logs-kept-per-container"] = f"{kept:.10g}Mi"
        sources = {name: paths for name in values if (paths := self.files_that_set(name))}
        return Area(values=values, defaults=self._defaults, sources=sources)

    def files_that_set(self, name: str) -> list[str]:
        """For a setting or a flag. --anonymous-auth sets authentication.anonymous.enabled."""

        def sets(word: str) -> bool:
            is_its_flag = word.startswith("--") and not name.startswith("--") and len(word) > 8
            return word == name or (is_its_flag and all(w in name.lower() for w in word.split("-")))

        own = (*self.node[Kubelet].flag_files, *self.node[Kubelet].files)
        return [path for path in own if any(map(sets, self._names.get(path, ())))]

    def shows(self, flag: str, given: str) -> bool:
        """Whether /configz holds what the flag says, which it does not for --seccomp-default."""
        pairs = (re.split("[=<]", each) for each in given.split(","))
        wanted = {flag + each[0]: each[1] for each in pairs if len(each) == 2} or {flag: given}
        held = {_bare(name): value.replace(", ", ",") for name, value in self.area.values.items()}
        return all(held.get(_bare(name)) == value for name, value in wanted.items())


class NodeObject(Subject):
    item = Reading("node.json", lambda node: node.cluster.api.get("Node", node.name), as_dict)
    NEEDS = (Machine,)
    IN_BUNDLES = False

    @property
    def area(self) -> Area:
        node, area = self.item, Area()
        capacity, about = node["status"]["capacity"], node["status"]["nodeInfo"]
        for name, given in node["status"]["allocatable"].items():
            key = f"allocatable.{name}"
            area.values[key] = given
            if name in _SIZED and (whole := amount(capacity.get(name))):
                # As a share, since the size of the machine is not the image's doing.
                area.values[key] = f"{100 * (amount(given) or 0) / whole:.0f}%"
                area.ceilings[key] = capacity[name]
            elif "hugepages" in name and self.node[Machine].container:
                # A container node has its host's, and the sizes vary with the processor.
                del area.values[key]
            elif name.startswith("bootgate."):
                # A kubelet goes on listing the devices of a test's plugin.
                del area.values[key]
        for taint in node["spec"].get("taints", []):
            # These come and go with the node's conditions.
            if not taint["key"].startswith("node.kubernetes.io/"):
                area.values[f"taint.{taint['key']}"] = taint["effect"]
        for key, value in node["metadata"]["labels"].items():
            if key != "kubernetes.io/hostname":
                area.values[f"label.{key}"] = secrecy.shown(key, value)
        area.releases = {
            "kubelet": about["kubeletVersion"],
            "containerd": about["containerRuntimeVersion"].rpartition("/")[2],
            "os": about["osImage"],
        }
        return area


def _bare(name: str) -> str:
    return re.sub(r"[.-]", "", name).lower()


def _flat(item: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if _CLOSED.search(name) and item:
        yield name, digest(name, str(item))
    elif isinstance(item, dict):
        for key, value in item.items():
            yield from _flat(value, f"{name}.{key}" if name else key)
    elif isinstance(item, list) and any(isinstance(each, dict) for each in item):
        for index, each in enumerate(item):
            yield from _flat(each, f"{name}.{index}")
    elif item not in ("", [], None):
        yield name, item
