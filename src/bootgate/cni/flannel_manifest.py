"""Find flannel's parts in a manifest that someone else wrote, such as kube-flannel.yml."""

import json
from collections.abc import Iterator
from contextlib import suppress

from bootgate.cni import manifest
from bootgate.kube.manifests import Object
from bootgate.kube.status import Workload

# What flannel's own manifest ships with.
STOCK_NETWORK = "10.244.0.0/16"
_SETTINGS = "net-conf.json"


def running(documents: list[Object], program: str) -> tuple[Workload, str] | None:
    """The DaemonSet that runs it, and its container's name. Releases differ in both."""
    for document in (each for each in documents if each["kind"] == "DaemonSet"):
        about = document["metadata"]
        # The last, since init containers come first.
        for container in reversed(list(manifest.containers(document))):
            command = (container.get("command") or [container["image"]])[0]
            if program in str(command).rpartition("/")[2]:
                namespace = about.get("namespace", "default")
                return Workload("DaemonSet", namespace, about["name"]), container.get("name", "")
    return None


def settings(documents: list[Object]) -> Iterator[tuple[Object, Object]]:
    """The data of each ConfigMap that has a readable net-conf.json, and what that says."""
    for document in (each for each in documents if each["kind"] == "ConfigMap"):
        with suppress(KeyError, TypeError, ValueError):
            yield document["data"], {**json.loads(document["data"][_SETTINGS])}


def fit_network(documents: list[Object], wanted: Object) -> None:
    """Only the stock range gives way to the profile's. Any other is the user's choice."""
    for data, found in settings(documents):
        if found.get("Network") == STOCK_NETWORK and not found.get("IPv6Network"):
            del found["Network"]
            data[_SETTINGS] = json.dumps(found | wanted)


def vxlan_port(documents: list[Object], usual: int) -> int | None:
    """None for a back end with no such tunnel, such as host-gw."""
    for _, found in settings(documents):
        backend = found.get("Backend") if isinstance(found.get("Backend"), dict) else {}
        backend = {key.lower(): value for key, value in (backend or {}).items()}
        if backend.get("type") != "vxlan" or backend.get("directrouting"):
            return None
        return port if isinstance(port := backend.get("port"), int) and port else usual
    return usual
