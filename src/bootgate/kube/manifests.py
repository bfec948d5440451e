"""Read manifests, and change them as data: a value is never pasted into YAML text."""

import contextvars
import copy
import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from bootgate.config import userfile
from bootgate.core import paths
from bootgate.core.errors import UsageError

Object = dict[str, Any]
PROBE_NAMES = ("probe", "probe:latest")
_WITH_PODS = ("Pod", "DaemonSet", "Deployment", "StatefulSet", "ReplicaSet", "Job", "CronJob")
_NEEDED_FIRST = ("Namespace", "CustomResourceDefinition")
_PLACEHOLDER = re.compile(r"\$\{(\w+)\}")
# The running test's folder, so that a user's test finds the manifests beside it.
beside_test: contextvars.ContextVar[Path | None] = contextvars.ContextVar("folder", default=None)


def load(name: str | Path, values: Mapping[str, object] | None = None) -> list[Object]:
    """The documents of a manifest, with each `${key}` of `values` filled in."""
    return [fill(document, values or {}) for document in _read(_find(name))]


def fill(value: Any, values: Mapping[str, object]) -> Any:
    """A copy with placeholders filled. One that stands alone keeps its value's type."""
    if isinstance(value, dict):
        return {fill(key, values): fill(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, values) for item in value]
    if not isinstance(value, str):
        return value
    if (whole := _PLACEHOLDER.fullmatch(value)) and whole[1] in values:
        return copy.deepcopy(values[whole[1]])
    return _PLACEHOLDER.sub(lambda match: str(values.get(match[1], match[0])), value)


def merge(base: Any, patch: Any) -> Any:
    """`patch` over `base`. None removes a key, and lists of named things merge by name."""
    if isinstance(patch, dict):
        merged = dict(base) if isinstance(base, dict) else {}
        for key, value in patch.items():
            if value is None:
                merged.pop(key, None)
            else:
                merged[key] = merge(merged.get(key), value)
        return merged
    if _is_named_list(base) and _is_named_list(patch):
        named = {item["name"]: item for item in base}
        named.update({item["name"]: merge(named.get(item["name"]), item) for item in patch})
        return list(named.values())
    return copy.deepcopy(patch)


def containers(document: Object) -> Iterator[Object]:
    """Every container of a pod or a workload, to read or to change in place."""
    spec = pod_template(document).get("spec") or {}
    yield from spec.get("initContainers") or []
    yield from spec.get("containers") or []


def pod_template(document: Object) -> Object:
    """A pod is its own."""
    spec = document.get("spec") or {}
    inner = spec.get("jobTemplate") or spec.get("template")
    return pod_template(inner) if inner else document


def has_pods(document: Object) -> bool:
    """Not so a custom resource, whose fields mean what its operator says."""
    return document["kind"] in _WITH_PODS and "." not in document["apiVersion"]


def in_order(documents: Iterable[Object], source: object) -> list[Object]:
    """Someone else's objects, checked, and in an order in which they can be applied."""
    found = [one for each in documents for one in _unlisted(each)]
    for number, document in enumerate(found, 1):
        try:
            about = document["metadata"]
            words = [document["apiVersion"], document["kind"]]
            words += [about.get("name") or (is_hook(document) and about["generateName"])]
            words += [each["image"] for each in containers(document)] if has_pods(document) else []
        except (KeyError, TypeError, AttributeError):
            words = [None]
        if not all(word and isinstance(word, str) for word in words):
            raise UsageError(
                f"{source}: object {number} lacks one of apiVersion, kind, metadata.name "
                "and an image for each container"
            )
    return sorted(found, key=lambda document: document["kind"] not in _NEEDED_FIRST)


def is_hook(document: Object, *events: str) -> bool:
    """Whether Helm runs it at one of `events`, such as "test"; with none given, at any."""
    named = (document["metadata"].get("annotations") or {}).get("helm.sh/hook") or ""
    return any(event in named for event in events) if events else bool(named)


def give_probe(document: Object, image: str) -> None:
    """Make each container with `image: probe` run `image`, with the folder that it writes to."""
    for container in containers(document) if has_pods(document) else ():
        if container.get("image") not in PROBE_NAMES:
            continue
        spec = pod_template(document)["spec"]
        pod_name = {"fieldRef": {"fieldPath": "metadata.name"}}
        own = [
            {"name": "PROBE_POD", "valueFrom": pod_name},
            {"name": "PROBE_CONTAINER", "value": container.get("name")},
        ]
        container.update(image=image, imagePullPolicy="Never", env=own + _list(container, "env"))
        if all(mount.get("mountPath") != "/state" for mount in _list(container, "volumeMounts")):
            volume = f"probe-state-{len(_list(spec, 'volumes'))}"
            _list(spec, "volumes").append({"name": volume, "emptyDir": {}})
            _list(container, "volumeMounts").append({"name": volume, "mountPath": "/state"})
        # The image names no user, so the kubelet would refuse it as root's.
        rights = container.get("securityContext") or {}
        in_effect = (spec.get("securityContext") or {}) | rights
        if in_effect.get("runAsNonRoot") and "runAsUser" not in in_effect:
            container["securityContext"] = rights | {"runAsUser": 65534}


def _list(holder: Object, key: str) -> list[Object]:
    found: list[Object] = holder.get(key) or []
    holder[key] = found
    return found


def _unlisted(document: Object) -> list[Object]:
    # A template that ranges over nothing leaves `items:` blank.
    items = document.get("items", False)
    is_list = str(document.get("kind")).endswith("List") and isinstance(items, list | None)
    return (items or []) if is_list else [document]


def _is_named_list(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(item, dict) and "name" in item for item in value)
    )


def _find(name: str | Path) -> Path:
    folders = [folder for folder in (beside_test.get(), paths.MANIFESTS) if folder]
    for folder in folders:
        if (folder / name).is_file():
            return folder / name
    raise UsageError(f"there is no manifest {name} in {' or '.join(map(str, folders))}")


@functools.cache
def _read(path: Path) -> list[Object]:
    documents = userfile.read_documents(path)
    if not documents or not all(each.get("apiVersion") and each.get("kind") for each in documents):
        raise UsageError(f"{path}: it must hold objects, each with an apiVersion and a kind")
    return documents
