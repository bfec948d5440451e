"""The namespace of canary runs, and the Job in it that takes a dead run's objects with it."""

import secrets
import threading
import time
from contextlib import suppress
from http import HTTPStatus

from bootgate.cluster.canary import rights
from bootgate.core import events, paths, scope
from bootgate.core.converge import Condition, NotConverged, Seen, converge, sparingly
from bootgate.core.errors import BootgateError, HostError
from bootgate.kube import manifests
from bootgate.kube.api import Api, ApiError
from bootgate.kube.manifests import Object

RUN_LABEL = "bootgate/run"
_LEASES = "bootgate/lease"
# On a namespace that bootgate created. Any other is the user's to keep.
_TEMPORARY = "bootgate/temporary"
_RENEWAL_SECONDS, _SILENT_SECONDS, _GRACE_SECONDS = 5, 20, 40
_REMOVAL_SECONDS = 60


class Lease:
    def __init__(self, api: Api, namespace: str) -> None:
        self._api, self.namespace = api, namespace
        self.name, self.uid = f"run-{secrets.token_hex(4)}", ""
        self._began, self._done = time.monotonic(), threading.Event()
        self._others: dict[str, int] = {}

    def take(self, image: str) -> None:
        self._make_namespace()
        self._others = self._deadlines()
        values = {"name": self.name, "namespace": self.namespace, "image": image}
        (job,) = manifests.load(
            paths.MANIFESTS / "canary/lease.yaml", values | {"seconds": _GRACE_SECONDS}
        )
        self._began = time.monotonic()
        self.uid = self._api.apply(job)["metadata"]["uid"]
        scope.background(self._renew)

    def release(self) -> bool:
        """Remove this run's objects, and those of dead runs. True if no other run is left."""
        if not (namespace := self._api.find("Namespace", self.namespace)):
            return True
        try:
            self._remove(self.name)
            if self._unrenewed():
                time.sleep(max(0, self._began + _SILENT_SECONDS - time.monotonic()))
            for name in self._unrenewed():
                self._remove(name)
        finally:
            self._done.set()
        if self._deadlines():
            return False
        if _TEMPORARY in namespace["metadata"].get("labels", {}):
            self._api.delete("Namespace", self.namespace)
            self._await_gone("Namespace", self.namespace)
        return True

    def _make_namespace(self) -> None:
        found = self._api.find("Namespace", self.namespace)
        if found and "deletionTimestamp" not in found["metadata"]:
            return
        rights.require_own_namespace(self._api, self.namespace)
        self._await_gone("Namespace", self.namespace)
        namespace = rights.documents(self.namespace)[0]
        namespace["metadata"]["labels"][_TEMPORARY] = "true"
        try:
            self._api.request("POST", "/api/v1/namespaces", namespace)
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise

    def _renew(self) -> None:
        while not self._done.wait(_RENEWAL_SECONDS):
            seconds = round(time.monotonic() - self._began) + _GRACE_SECONDS
            # A run whose lease has run out finds its pods gone, and says so.
            with suppress(BootgateError):
                patch = {"spec": {"activeDeadlineSeconds": seconds}}
                self._api.patch("Job", self.name, patch, self.namespace)

    def _unrenewed(self) -> list[str]:
        """The other leases that are as they were when this run began."""
        return [name for name, _ in self._deadlines().items() & self._others.items()]

    def _deadlines(self) -> dict[str, int]:
        jobs = self._api.items("Job", self.namespace, labels=_LEASES)
        return {job["metadata"]["name"]: job["spec"]["activeDeadlineSeconds"] for job in jobs}

    def _remove(self, name: str) -> None:
        selector = f"{RUN_LABEL}={name}"
        pods = f"/api/v1/namespaces/{self.namespace}/pods?labelSelector={selector}"

        def look() -> Seen:
            left = self._api.items("Pod", self.namespace, labels=selector)
            return Seen(not left, f"{len(left)} are left")

        self._api.request("DELETE", pods, {"gracePeriodSeconds": 1})
        try:
            converge(sparingly(Condition("bootgate's pods are gone", look), 0.5), timeout=30)
        except NotConverged as error:
            events.record("warning", f"a kubelet has not confirmed the end of its pods: {error}")
            self._api.request("DELETE", pods, {"gracePeriodSeconds": 0})
        with suppress(ApiError):
            job = f"/apis/batch/v1/namespaces/{self.namespace}/jobs/{name}"
            self._api.request("DELETE", job, {"propagationPolicy": "Foreground"})
        self._await_gone("Job", name)

    def _await_gone(self, kind: str, name: str) -> None:
        def look() -> Seen:
            found: Object | None = self._api.find(kind, name, self.namespace)
            return Seen(not found, "it is being deleted")

        gone = sparingly(Condition(f"the {kind} {name} is gone", look), 0.3)
        try:
            converge(gone, timeout=_REMOVAL_SECONDS)
        except NotConverged as error:
            raise HostError(str(error)) from None
