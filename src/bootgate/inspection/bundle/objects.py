"""Evidence from the API. Secrets are read only so that their values can be masked elsewhere."""

import base64
import contextlib
import re
from collections.abc import Collection
from typing import Any

from bootgate.cluster.model import Cluster
from bootgate.cni import ANY_CNI
from bootgate.core.converge import Condition, NotConverged, Seen, converge
from bootgate.core.redact import MASK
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
_OF_WORKLOADS = ("pods", "daemonsets", "deployments", "events")
_OUTLINE = re.compile(
    r"metadata|name(space)?|uid|kind|involvedObject|ownerReferences|\w*(Time(stamp)?|At)|type|reason"
    r"|spec|nodeName|host(Network|name)|\w+Policy|terminationGracePeriodSeconds|replicas|image"
    r"|(initC|c)ontainer(s|Statuses)|status|phase|conditions|(pod|host)IPs?|ip|ready|restartCount"
    r"|(lastS|s)tate|waiting|running|terminated|exitCode|\w+Replicas|\w*[nN]umber\w+"
    r"|message|command|args"
)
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


def lists(cluster: Cluster) -> dict[str, str]:
    """Each one's path, by its name."""
    return _LISTS | {path.rpartition("/")[2]: path for path in cluster.cni.traits.resources}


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


def published(api: Api, name: str, path: str, own: re.Pattern[str]) -> list[Object]:
    items = _items(api, path)
    for number, item in enumerate(items):
        about = item.get("involvedObject") or item["metadata"]
        if name == "nodes":
            item.get("status", {}).pop("images", None)
        elif name in _OF_WORKLOADS and not own.fullmatch(
            f"{about.get('namespace')}/{about.get('name')}"
        ):
            items[number] = item if about.get("kind") == "Node" else _outline(item)
        else:
            item["metadata"].pop("annotations", None)
            for webhook in item.get("webhooks") or []:
                webhook["clientConfig"].pop("url", None)
        if about.get("namespace", "").startswith("bootgate-") and name != "events":
            _mask_environment(items[number])
    return items


def _outline(item: Any) -> Any:
    """Where a user's workload runs and how it fares, and nothing of what it does or says."""
    if isinstance(item, list):
        return [_outline(each) for each in item]
    if not isinstance(item, dict):
        return item
    return {
        key: "" if key == "message" else [MASK] if key in ("command", "args") else _outline(value)
        for key, value in item.items()
        if _OUTLINE.fullmatch(key)
    }


def _mask_environment(item: Object) -> None:
    for container in containers(item):
        for variable in container.get("env") or []:
            if variable.get("value"):
                variable["value"] = MASK


def settings(api: Api, namespaces: Collection[str]) -> list[Object]:
    return [
        item
        for namespace in namespaces
        for item in _items(api, f"/api/v1/namespaces/{namespace}/configmaps")
        if item["metadata"]["name"].startswith((*_SETTINGS, *ANY_CNI.config_maps))
    ]
