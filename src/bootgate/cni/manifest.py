"""A CNI's manifest that someone else wrote: read it, look things up in it, and apply it."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from bootgate.addons import render
from bootgate.config.profile import Profile
from bootgate.config.versions import Version, pins
from bootgate.core.errors import UsageError
from bootgate.kube import manifests
from bootgate.kube.manifests import Object
from bootgate.kube.status import Workload

# By minor release: the old APIs that CNIs' manifests used.
_GONE_SINCE = {
    "policy/v1beta1": 25,
    "extensions/v1beta1": 16,
    "rbac.authorization.k8s.io/v1beta1": 22,
    "apiextensions.k8s.io/v1beta1": 22,
}


def read(path: Path, profile: Profile) -> list[Object]:
    """Its objects, in an order in which they can be applied."""
    return _named(manifests.in_order(manifests.load(path.absolute(), _ranges(profile)), path))


def own(profile: Profile, kubernetes: Version | None = None) -> list[Object]:
    """Those of the user's manifest or chart, if there is one."""
    if not profile.cni_chart:
        return read(profile.cni_manifest, profile) if profile.cni_manifest else []
    chart, version = profile.cni_chart, kubernetes or profile.kubernetes
    documents: list[Object] = manifests.fill(
        [
            each
            for each in _rendered(chart, str(version or pins()["default_kubernetes"]))
            if manifests.is_hook(each, "-install") or not manifests.is_hook(each)
        ],
        _ranges(profile),
    )
    for about in (each["metadata"] for each in documents):
        about["namespace"] = about.get("namespace") or chart.namespace
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": chart.namespace}}
    return [namespace, *_named(documents)]


_rendered = functools.cache(render.documents)


def _named(documents: list[Object]) -> list[Object]:
    """A Helm hook may have only the start of a name, and nothing is applied without a whole one."""
    for number, about in enumerate(each["metadata"] for each in documents):
        about["name"] = about.get("name") or f"{about['generateName']}{number}"
    return documents


def _ranges(profile: Profile) -> dict[str, str]:
    return {"pod_subnet": profile.pod_subnet, "service_subnet": profile.service_subnet}


def require_workable(
    path: Path, documents: list[Object], awaited: Sequence[Workload], kubernetes: Version
) -> None:
    """Or the run would wait for what no image can bring, and then blame the image."""
    for workload in awaited:
        if not find(documents, workload.kind, workload.name):
            raise UsageError(f"{path} has no {workload.kind} {workload.name}; use `cni: custom`")
    for document in documents:
        if kubernetes.minor >= _GONE_SINCE.get(document["apiVersion"], kubernetes.minor + 1):
            raise UsageError(
                f"{path}: Kubernetes {kubernetes} no longer has {document['apiVersion']} "
                f"{document['kind']}; use the manifest of a newer release"
            )


def containers(document: Object) -> Iterator[Object]:
    if manifests.has_pods(document):
        yield from manifests.containers(document)


def find(documents: list[Object], kind: str, name: str) -> Object | None:
    wanted = (kind, name)
    return next((d for d in documents if (d["kind"], d["metadata"]["name"]) == wanted), None)


def set_variables(container: Object, variables: dict[str, str], *, keep: bool = False) -> None:
    """With `keep`, a variable that the manifest sets stays as it is."""
    present = {entry["name"]: entry for entry in container.get("env") or []}
    wanted = {name: {"name": name, "value": value} for name, value in variables.items()}
    container["env"] = list((present | wanted | (present if keep else {})).values())
