"""A CNI's manifest that someone else wrote: read it, look things up in it, and apply it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from bootgate.config.profile import Profile
from bootgate.config.versions import Version
from bootgate.core.converge import Condition, Impossible, Seen
from bootgate.core.errors import UsageError
from bootgate.kube import manifests
from bootgate.kube.api import Api, ApiError
from bootgate.kube.manifests import Object
from bootgate.kube.status import Workload

_WITH_PODS = ("Pod", "DaemonSet", "Deployment", "StatefulSet", "ReplicaSet", "Job")
# By minor release: the old APIs that CNIs' manifests used.
_GONE_SINCE = {
    "policy/v1beta1": 25,
    "extensions/v1beta1": 16,
    "rbac.authorization.k8s.io/v1beta1": 22,
    "apiextensions.k8s.io/v1beta1": 22,
}
_NEEDED_FIRST = ("Namespace", "CustomResourceDefinition")


def read(path: Path, profile: Profile) -> list[Object]:
    """Its objects, in an order in which they can be applied."""
    values = {"pod_subnet": profile.pod_subnet, "service_subnet": profile.service_subnet}
    documents = [one for each in manifests.load(path.absolute(), values) for one in _unlisted(each)]
    for number, document in enumerate(documents, 1):
        try:
            words = [document["apiVersion"], document["kind"], document["metadata"]["name"]]
            words += [container["image"] for container in containers(document)]
        except (KeyError, TypeError, AttributeError):
            words = [None]
        if not all(word and isinstance(word, str) for word in words):
            raise UsageError(
                f"{path}: object {number} lacks one of apiVersion, kind, metadata.name "
                "and an image for each container"
            )
    return sorted(documents, key=lambda document: document["kind"] not in _NEEDED_FIRST)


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
    """None of a custom resource, whose fields mean what its operator says."""
    if document["kind"] in _WITH_PODS and "." not in document["apiVersion"]:
        yield from manifests.containers(document)


def find(documents: list[Object], kind: str, name: str) -> Object | None:
    wanted = (kind, name)
    return next((d for d in documents if (d["kind"], d["metadata"]["name"]) == wanted), None)


def set_variables(container: Object, variables: dict[str, str], *, keep: bool = False) -> None:
    """With `keep`, a variable that the manifest sets stays as it is."""
    present = {entry["name"]: entry for entry in container.get("env") or []}
    wanted = {name: {"name": name, "value": value} for name, value in variables.items()}
    container["env"] = list((present | wanted | (present if keep else {})).values())


def is_applied(api: Api, document: Object) -> Condition:
    """Its kind, or a webhook that must see it, may come with an operator that is still starting."""
    what = f"{document['kind']} {document['metadata']['name']}"

    def look() -> Seen:
        if not (served := api.serves(document).observe()).ok:
            return served
        try:
            api.apply(document)
        except ApiError as error:
            if error.status in (400, 422):
                raise Impossible(f"the API server refuses the CNI's {what}: {error}") from None
            raise
        return Seen(True, "applied")

    return Condition(f"the CNI's {what} is applied", look)


def _unlisted(document: Object) -> Iterator[Object]:
    if document.get("kind") == "List" and isinstance(document.get("items"), list):
        yield from document["items"]
    else:
        yield document
