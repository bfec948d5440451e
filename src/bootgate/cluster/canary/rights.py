"""The RBAC that a canary run needs: to print, and to check."""

import itertools
from collections.abc import Iterator, Sequence

from bootgate.config.canary import NAMESPACE
from bootgate.core import paths, scope
from bootgate.kube import manifests
from bootgate.kube.api import Api
from bootgate.kube.kubeconfig import Refused
from bootgate.kube.manifests import Object

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_MOST_NAMED = 8


def documents(namespace: str, nodes: Sequence[str] = ()) -> list[Object]:
    """The namespace first. With no `nodes`, the rights are for any node."""
    values = {"namespace": namespace, "nodes": list(nodes)}
    found = manifests.load(paths.MANIFESTS / "canary/rbac.yaml", values)
    account = {"kind": "ServiceAccount", **found[1]["metadata"]}
    return found + [
        {
            "apiVersion": role["apiVersion"],
            "kind": f"{role['kind']}Binding",
            "metadata": dict(role["metadata"]),
            "roleRef": {
                "apiGroup": role["apiVersion"].partition("/")[0],
                "kind": role["kind"],
                "name": role["metadata"]["name"],
            },
            "subjects": [dict(account)],
        }
        for role in found
        if "rules" in role
    ]


def require(api: Api, namespace: str, nodes: Sequence[str]) -> None:
    _require(api, namespace, list(_wanted(namespace, nodes)))


def require_own_namespace(api: Api, namespace: str) -> None:
    """For one that bootgate is to create, and to delete again."""
    wanted = {"resource": "namespaces", "name": namespace}
    _require(api, namespace, [wanted | {"verb": verb} for verb in ("create", "delete")])


def _require(api: Api, namespace: str, wanted: list[dict[str, str]]) -> None:
    def is_allowed(right: dict[str, str]) -> bool:
        review = {"spec": {"resourceAttributes": right}}
        return bool(api.request("POST", _REVIEWS, review)["status"]["allowed"])

    answers = zip(wanted, scope.each(is_allowed, wanted), strict=True)
    if lacking := list(dict.fromkeys(_title(right) for right, ok in answers if not ok)):
        more = f" and {len(lacking) - _MOST_NAMED} more" * (len(lacking) > _MOST_NAMED)
        option = f" --namespace {namespace}" * (namespace != NAMESPACE)
        raise Refused(
            f"this user lacks the rights to {', '.join(lacking[:_MOST_NAMED])}{more}. "
            f"`bootgate canary --print-rbac{option}` prints all that it needs"
        )


def _wanted(namespace: str, nodes: Sequence[str]) -> Iterator[dict[str, str]]:
    for role in documents(namespace, nodes):
        for rule in role.get("rules", ()):
            names = rule.get("resourceNames") or [""]
            for whole, verb, name in itertools.product(rule["resources"], rule["verbs"], names):
                resource, _, part = whole.partition("/")
                yield {
                    "namespace": role["metadata"].get("namespace", ""),
                    "group": rule["apiGroups"][0],
                    "resource": resource,
                    "subresource": part,
                    "verb": verb,
                    "name": name,
                }


def _title(right: dict[str, str]) -> str:
    return f"{right['verb']} {right['resource']}/{right.get('subresource', '')}".rstrip("/")
