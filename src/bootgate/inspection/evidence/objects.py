"""Evidence from the API. Secrets are read only so that their values can be masked elsewhere."""

import base64
import contextlib
import functools
from collections.abc import Collection
from typing import Any

from bootgate.cni import ANY_CNI
from bootgate.cni.traits import Traits
from bootgate.core.converge import Condition, NotConverged, Seen, converge
from bootgate.core.redact import MASK
from bootgate.inspection.evidence.node import Collector
from bootgate.kube.api import Api, ApiError
from bootgate.kube.manifests import Object, containers

_ADMISSION = "/apis/admissionregistration.k8s.io/v1"
_LISTS = {
    "nodes": "/api/v1/nodes",
    "pods": "/api/v1/pods",
    "events": "/api/v1/events?fieldSelector=type%3DWarning",
    "serviceaccounts": "/api/v1/serviceaccounts",
    "services": "/api/v1/services",
    "daemonsets": "/apis/apps/v1/daemonsets",
    "deployments": "/apis/apps/v1/deployments",
    "endpointslices": "/apis/discovery.k8s.io/v1/endpointslices",
    "leases": "/apis/coordination.k8s.io/v1/leases",
    "certificatesigningrequests": "/apis/certificates.k8s.io/v1/certificatesigningrequests",
    "networkpolicies": "/apis/networking.k8s.io/v1/networkpolicies",
    "validatingwebhooks": f"{_ADMISSION}/validatingwebhookconfigurations",
    "mutatingwebhooks": f"{_ADMISSION}/mutatingwebhookconfigurations",
}
_SETTINGS = ("coredns", "kube-proxy", "kubeadm-config", "kubelet-config")
_MOST_ITEMS = 1500
_ACCOUNT = "system:serviceaccount:"
_SLICES = "list endpointslices.discovery.k8s.io"
# What each must be allowed. A watch that is open outlives the right to it, so a lost permission
# shows nowhere else until the next restart.
_NEEDS = {
    f"{_ACCOUNT}kube-system:kube-proxy": ["list services", _SLICES],
    f"{_ACCOUNT}kube-system:coredns": ["list services", _SLICES],
    "system:kube-scheduler": ["list pods", "create bindings"],
    "system:kube-controller-manager": ["list nodes"],
}
_SHORTEST_SECRET = 8
_READY_SECONDS = 4


def collectors(api: Api, namespaces: Collection[str], cni: Traits) -> dict[str, Collector]:
    """`namespaces` are those of Kubernetes's and the CNI's own pods."""
    paths = _LISTS | {path.rpartition("/")[2]: path for path in cni.resources}
    found: dict[str, Collector] = {
        f"api/{name}.json": functools.partial(_list, api, name, path, namespaces)
        for name, path in paths.items()
    }
    found["api/configmaps.json"] = lambda: {"api/configmaps.json": _settings(api, namespaces)}
    return found


def readiness(api: Api) -> Object:
    """Status 0 means that nothing answered. One slow write of etcd's is asked past."""
    answer: Object = {}

    def look() -> Seen:
        try:
            answer.update(status=200, text=api.request("GET", "/readyz"))
        except ApiError as error:
            answer.update(status=error.status, text=str(error))
        return Seen(answer["status"] < 500, answer["text"])

    answers = Condition("the API server's checks pass", look)
    if not answers.observe().ok:
        with contextlib.suppress(NotConverged):
            converge(answers, timeout=_READY_SECONDS)
    return answer


def permissions(api: Api, workloads: Collection[str]) -> list[Object]:
    needs = dict(_NEEDS)
    for kind, namespace, name in (each.split("/") for each in workloads):
        if workload := api.find(kind, name, namespace):
            account = workload["spec"]["template"]["spec"].get("serviceAccountName", "default")
            needs[f"{_ACCOUNT}{namespace}:{account}"] = ["list nodes"]
    reviews = []
    for user, right in [(who, right) for who in needs for right in needs[who]]:
        verb, kind = right.split()
        resource, _, group = kind.partition(".")
        wanted = {"verb": verb, "group": group, "resource": resource}
        groups = ["system:authenticated", *["system:serviceaccounts"] * user.startswith(_ACCOUNT)]
        review = {"spec": {"user": user, "groups": groups, "resourceAttributes": wanted}}
        answer = api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
        reviews.append({"user": user, **wanted, **answer["status"]})
    return reviews


def secret_values(api: Api) -> set[str]:
    values: set[str] = set()
    for secret in _items(api, "/api/v1/secrets"):
        for key, encoded in (secret.get("data") or {}).items():
            joining = secret.get("type") == "bootstrap.kubernetes.io/token"
            if key != "namespace" and (key == "token-secret" or not joining):
                plain = base64.b64decode(encoded).decode(errors="replace")
                values.update((encoded, plain.strip(), *map(str.strip, plain.splitlines()[:200])))
    return {value for value in values if len(value) >= _SHORTEST_SECRET}


def _items(api: Api, path: str) -> list[Object]:
    return list(
        api.request("GET", f"{path}{'&' if '?' in path else '?'}limit={_MOST_ITEMS}")["items"]
    )


def _list(api: Api, name: str, path: str, namespaces: Collection[str]) -> dict[str, Any]:
    items = _items(api, path)
    for item in items if name in ("pods", "daemonsets", "deployments") else ():
        if item["metadata"]["namespace"] not in namespaces:
            _mask_environment(item)
    for item in items if name == "nodes" else ():
        item.get("status", {}).pop("images", None)
    return {f"api/{name}.json": items}


def _mask_environment(pod: Object) -> None:
    for container in containers(pod):
        for variable in container.get("env") or []:
            if variable.get("value"):
                variable["value"] = MASK


def _settings(api: Api, namespaces: Collection[str]) -> list[Object]:
    return [
        item
        for namespace in namespaces
        for item in _items(api, f"/api/v1/namespaces/{namespace}/configmaps")
        if item["metadata"]["name"].startswith((*_SETTINGS, *ANY_CNI.config_maps))
    ]
