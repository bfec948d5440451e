"""The API as a canary run's tests get it: one namespace, and the nodes that were named."""

import re
import time
from typing import Any, NoReturn

from bootgate.cluster.canary.lease import RUN_LABEL
from bootgate.cluster.canary.probe_image import HOW_TO_SUPPLY
from bootgate.config.canary import Visit
from bootgate.core.converge import scaled
from bootgate.core.errors import HostError
from bootgate.kube import manifests
from bootgate.kube.kubeconfig import UsersApi
from bootgate.kube.manifests import Object
from bootgate.kube.status import container_states
from bootgate.kube.streams import Channels, Feed

_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_SECOND_PULL_SECONDS = 40
# By the scheduler, by the kubelet for a critical pod, and by the kubelet under pressure.
_DISPLACED = re.compile(r"Preempt(ed|ing): |Evicted: .*[Tt]he node (was low|had condition)")
_PUBLIC = r"/version|/api/v1|/apis/[^/]+/[^/]+|/api/v1/namespaces/default/services/kubernetes"


class NoImage(HostError):
    """A node cannot pull the probe."""


class _NoClient:
    def __getattr__(self, name: str) -> NoReturn:
        raise HostError("a canary run stays in its namespace, so it offers no `api.client`")


class FencedApi(UsersApi):
    """Whatever the user's rights, and whatever a test asks for."""

    def __init__(self, api: UsersApi, visit: Visit) -> None:
        # The same connections, and the token that an exec plugin has given.
        vars(self).update(vars(api))
        self.client = _NoClient()  # type: ignore[assignment]
        self._visit, asked = visit, visit.asked
        self._applied: set[str] = set()
        self._refused: dict[str, float] = {}
        self._own = re.compile(rf"/(api|apis/[^/]+)/[^/]+/namespaces/{asked.namespace}/[^.].*")
        nodes = "|".join(map(re.escape, asked.nodes))
        self._readable = re.compile(rf"{_PUBLIC}|/api/v1/nodes/({nodes})(/proxy/configz)?")

    def apply(self, document: Object) -> Object:
        visit = self._visit
        owner = {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "name": visit.lease,
            "uid": visit.lease_uid,
        }
        owned = {"labels": {RUN_LABEL: visit.lease}, "ownerReferences": [owner]}
        applied = super().apply(manifests.merge(document, {"metadata": owned}))
        self._applied.add(applied["metadata"]["uid"])
        return applied

    def require_pods_were_spared(self) -> None:
        """A test whose pod had to make way for other workloads says nothing about the image."""
        for event in self.items("Event", self._visit.asked.namespace):
            pod, said = event["involvedObject"], f"{event.get('reason')}: {event.get('message')}"
            if pod.get("uid") in self._applied and _DISPLACED.match(said):
                raise HostError(
                    f"the node is too full to be tested: bootgate's pod {pod['name']} had to make "
                    f"way ({event['reason']})"
                )

    def get(self, kind: str, name: str, namespace: str | None = None) -> Object:
        found = super().get(kind, name, namespace)
        if kind == "Pod":
            try:
                require_its_chance(found)
            except NoImage:
                # A busy kubelet pulls without a secret that it has not yet read, and tries again.
                first = self._refused.setdefault(name, time.monotonic())
                is_late = time.monotonic() - first > scaled(_SECOND_PULL_SECONDS)
                if is_late or not found["spec"].get("imagePullSecrets"):
                    raise
        return found

    def request(self, method: str, path: str, body: object = None, form: str = "json") -> Any:
        self._require_within(method, path)
        return super().request(method, path, body, form)

    def follow(self, path: str) -> Feed:
        self._require_within("GET", path)
        return super().follow(path)

    def connect(self, path: str) -> Channels:
        self._require_within("POST", path)
        return super().connect(path)

    def _require_within(self, method: str, path: str) -> None:
        place = path.partition("?")[0]
        allowed = self._own.fullmatch(place) or (
            method == "GET" and self._readable.fullmatch(place)
        )
        if not allowed or ".." in place.split("/"):
            raise HostError(f"a canary run stays in its namespace, so it does not {method} {place}")


def require_its_chance(pod: Object) -> None:
    """A pod that found no room, or no image, says nothing about its node's image."""
    status, node = pod.get("status", {}), pod["spec"].get("nodeName")
    if str(status.get("reason")).startswith("OutOf"):
        raise HostError(f"{node} has no room for bootgate's pods: {status.get('message')}")
    for each in container_states(pod):
        waiting = each["state"].get("waiting", {})
        if waiting.get("reason") in _NO_IMAGE:
            why = waiting.get("message", waiting["reason"])
            raise NoImage(f"{node} cannot get the probe's image: {why}. {HOW_TO_SUPPLY}")
