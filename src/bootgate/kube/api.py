"""The Kubernetes API, as plain dictionaries. Every call has a deadline and is made once."""

import base64
import json
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, urlencode, urlsplit

import urllib3
from websocket import WebSocketException

from bootgate.core import scope
from bootgate.core.converge import Condition, Impossible, Seen, insist, scaled
from bootgate.kube.errors import ApiError as ApiError
from bootgate.kube.manifests import Object
from bootgate.kube.streams import Channels, Feed

# Every API server's certificate has this name, whatever address leads to it.
SERVER_NAME = "kubernetes"
_TIMEOUT = 10
# Past the 30 s after which an API server gives up on a kubelet, and says why.
_STREAM_TIMEOUT = 40
_WARNINGS_SECONDS = 2
_VERSIONS = {
    "ClusterRole": "rbac.authorization.k8s.io/v1",
    "ClusterRoleBinding": "rbac.authorization.k8s.io/v1",
    "CronJob": "batch/v1",
    "DaemonSet": "apps/v1",
    "Deployment": "apps/v1",
    "EndpointSlice": "discovery.k8s.io/v1",
    "Job": "batch/v1",
    "Lease": "coordination.k8s.io/v1",
    "NetworkPolicy": "networking.k8s.io/v1",
    "ReplicaSet": "apps/v1",
    "StatefulSet": "apps/v1",
}


class Api:
    """A `kind` is a common one such as "Pod", or has its version in front: "batch/v1/Job"."""

    def __init__(
        self, port: int, kubeconfig: Object, folder: Path, require_route: Callable[[], None]
    ) -> None:
        # It takes a while to import, and a command that needs no API should not wait for that.
        from kubernetes import client

        def stored(entry: Object, key: str) -> str:
            file = folder / f"{port}-{key}.pem"
            file.write_bytes(base64.b64decode(entry[f"{key}-data"]))
            return str(file)

        user = kubeconfig["users"][0]["user"]
        settings = client.Configuration(
            host=f"https://127.0.0.1:{port}",
            ssl_ca_cert=stored(kubeconfig["clusters"][0]["cluster"], "certificate-authority"),
            cert_file=stored(user, "client-certificate"),
            key_file=stored(user, "client-key"),
            tls_server_name=SERVER_NAME,
            retries=False,
            connection_pool_maxsize=32,
        )
        settings.proxy = None
        self.port = port
        self._use(settings, require_route)

    def _use(self, settings: Any, require_route: Callable[[], None]) -> None:
        from kubernetes import client

        from bootgate.kube.client import Client

        # The `kubernetes` package's own client, for its typed classes such as CoreV1Api.
        self.client = Client(settings, require_route)
        # Apart from it, since `kubernetes.stream` changes the client that it is given.
        self._client = client.ApiClient(settings)
        self._failures = (
            urllib3.exceptions.HTTPError,
            client.ApiException,
            OSError,
            WebSocketException,
        )
        self._require_route = require_route
        self._resources: dict[tuple[str, str], Object] = {}
        self._warnings: dict[str, tuple[float, list[Object]]] = {}

    def get(self, kind: str, name: str, namespace: str | None = None) -> Object:
        found: Object = self.request("GET", self._path(kind, name, namespace))
        return found

    def find(self, kind: str, name: str, namespace: str | None = None) -> Object | None:
        try:
            return self.get(kind, name, namespace)
        except ApiError as error:
            if error.status != 404:
                raise
        return None

    def items(
        self, kind: str, namespace: str | None = None, *, labels: str = "", fields: str = ""
    ) -> list[Object]:
        query = urlencode({"labelSelector": labels, "fieldSelector": fields})
        return list(self.request("GET", f"{self._path(kind, '', namespace)}?{query}")["items"])

    def warnings(self, namespace: str) -> list[Object]:
        """Up to a few seconds old, since each listing makes the server read every event."""
        due, known = self._warnings.get(namespace, (0, []))
        if time.monotonic() >= due:
            # Noted first, so that other threads make do with the old ones meanwhile.
            self._warnings[namespace] = (due := time.monotonic() + _WARNINGS_SECONDS), known
            known = self.items("Event", namespace, fields="type=Warning")
            self._warnings[namespace] = due, known
        return known

    def history(self, kind: str, since: Object) -> list[Object]:
        """Every state that an object has been in after `since`, however briefly."""
        about = since["metadata"]
        query = {
            "watch": 1,
            "timeoutSeconds": 1,
            "resourceVersion": about["resourceVersion"],
            "fieldSelector": f"metadata.name={about['name']}",
        }
        path = f"{self._path(kind, '', about.get('namespace'))}?{urlencode(query)}"
        changes = [json.loads(line) for line in self.request("GET", path).splitlines()]
        if failures := [change["object"] for change in changes if change["type"] == "ERROR"]:
            raise ApiError(failures[0]["code"], failures[0]["message"])
        return [change["object"] for change in changes]

    def apply(self, document: Object) -> Object:
        about = document["metadata"]
        kind = f"{document['apiVersion']}/{document['kind']}"
        path = self._path(kind, about["name"], about.get("namespace", "default"))
        applied: Object = self.request(
            "PATCH", f"{path}?fieldManager=bootgate&force=true", document, "apply-patch+yaml"
        )
        return applied

    def patch(
        self,
        kind: str,
        name: str,
        patch: object,
        namespace: str | None = None,
        *,
        style: Literal["merge", "strategic-merge", "json"] = "merge",
    ) -> None:
        self.request("PATCH", self._path(kind, name, namespace), patch, f"{style}-patch+json")

    def delete(
        self, kind: str, name: str, namespace: str | None = None, *, grace: int | None = None
    ) -> None:
        """Ask for deletion. That there is nothing to delete is no error."""
        options = {"gracePeriodSeconds": grace, "propagationPolicy": "Background"}
        try:
            self.request("DELETE", self._path(kind, name, namespace), options)
        except ApiError as error:
            if error.status != 404:
                raise

    def request(self, method: str, path: str, body: object = None, form: str = "json") -> Any:
        """The answer, decoded if it is JSON."""

        def ask() -> Any:
            with self._answering(method, path):
                answer = self._send(method, path, body, form, scaled(_TIMEOUT))
                return _decoded(answer, method, path)

        return ask() if method == "POST" or form.startswith("json-patch") else insist(ask)

    def follow(self, path: str) -> Feed:
        """An answer that goes on until the test is over."""
        with self._answering("GET", path):
            response = self._send("GET", path, None, "json", scaled(_STREAM_TIMEOUT))
            if response.status >= 300:
                _decoded(response, "GET", path)
        feed = Feed(response.response, _call("GET", path))
        scope.defer(feed.close)
        return feed

    def connect(self, path: str) -> Channels:
        """A WebSocket, which is closed when the test is over."""
        settings = self._client.configuration
        trust = ssl.create_default_context(cafile=settings.ssl_ca_cert)
        if not settings.verify_ssl:
            trust.check_hostname, trust.verify_mode = False, ssl.CERT_NONE
        if settings.cert_file:
            trust.load_cert_chain(settings.cert_file, settings.key_file)
        server = urlsplit(settings.host)
        # Our own socket, or the library would take a proxy from the environment.
        with self._answering("GET", path):
            plain = self._dial(str(server.hostname), server.port or 443, scaled(_STREAM_TIMEOUT))
            name = settings.tls_server_name or server.hostname
            connection = trust.wrap_socket(plain, server_hostname=name)
            scope.defer(connection.close)
            url = f"wss://{server.netloc}{server.path}{path}"
            return Channels(connection, url, _call("GET", path), self._credentials())

    def ask_kubelet(self, node: str, path: str) -> Any:
        """A page of a node's kubelet, such as "stats/summary"."""
        return self.request("GET", f"/api/v1/nodes/{quote(node)}/proxy/{path}")

    def is_ready(self) -> Condition:
        return Condition(
            "the API server is ready", lambda: Seen(True, self.request("GET", "/readyz"))
        )

    def serves(self, document: Object) -> Condition:
        """A custom kind is served only a moment after its definition is applied."""
        kind = f"{document['apiVersion']}/{document['kind']}"
        return Condition(f"the API serves {kind}", lambda: Seen(True, self._path(kind, "", None)))

    def applies(self, document: Object) -> Condition:
        """Its kind, or a webhook that must see it, may come with an operator that is starting."""
        what = f"{document['kind']} {document['metadata']['name']}"

        def look() -> Seen:
            is_custom = "." in document["apiVersion"]
            if is_custom and not (served := self.serves(document).observe()).ok:
                return served
            try:
                self.apply(document)
            except ApiError as error:
                # A field that the kind does not have gets a 500.
                if error.status in (400, 422) or "typed patch" in str(error):
                    raise Impossible(f"the API server refuses {what}: {error}") from None
                raise
            return Seen(True, "applied")

        return Condition(f"{what} is applied", look)

    def close(self) -> None:
        for each in (self.client, self._client):
            each.rest_client.pool_manager.clear()

    def _dial(self, host: str, port: int, timeout: float) -> socket.socket:
        return socket.create_connection((host, port), timeout)

    def _credentials(self) -> dict[str, str]:
        """The headers that say who asks, where no client certificate does."""
        return {}

    def _send(self, method: str, path: str, body: object, form: str, timeout: float) -> Any:
        headers = {"Content-Type": f"application/{form}", "User-Agent": "bootgate"}
        return self._client.call_api(
            method,
            self._client.configuration.host + path,
            header_params=headers | self._credentials(),
            body=body,
            _request_timeout=timeout,
        )

    @contextmanager
    def _answering(self, method: str, path: str) -> Iterator[None]:
        try:
            yield
        except self._failures as error:
            self._require_route()
            call = _call(method, path)
            raise ApiError(0, f"the API server did not answer {call}: {error}") from None

    def _path(self, kind: str, name: str, namespace: str | None) -> str:
        version, _, kind = kind.rpartition("/")
        version = version or _VERSIONS.get(kind, "v1")
        root = "/api/v1" if version == "v1" else f"/apis/{version}"
        if (version, kind) not in self._resources:
            for resource in self.request("GET", root)["resources"]:
                if "/" not in resource["name"]:
                    self._resources[version, resource["kind"]] = resource
        if not (resource := self._resources.get((version, kind))):
            raise ApiError(400, f"the API has no {kind} in {version}")
        within = f"/namespaces/{quote(namespace)}" if namespace and resource["namespaced"] else ""
        return f"{root}{within}/{resource['name']}/{quote(name)}".rstrip("/")


def _call(method: str, path: str) -> str:
    return f"{method} {path.partition('?')[0]}"


def _decoded(response: Any, method: str, path: str) -> Any:
    text = response.read().decode(errors="replace")
    is_json = response.response.headers.get("Content-Type", "").startswith("application/json")
    is_json &= "watch=" not in path
    answer = json.loads(text) if is_json else text
    if response.status >= 300:
        said = answer.get("message", text) if is_json else _failed_checks(text)
        call = _call(method, path)
        raise ApiError(response.status, f"{call} got {response.status}: {said[:600]}")
    return answer


def _failed_checks(text: str) -> str:
    return "; ".join(line for line in text.splitlines() if not line.startswith("[+]"))
