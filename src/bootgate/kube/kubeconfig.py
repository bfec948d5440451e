"""The API of a user's own cluster, reached as their kubeconfig says."""

import http.client
import logging
import logging.handlers
import socket
import threading
import time
from base64 import b64encode
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3

from bootgate.config import userfile
from bootgate.core import converge, redact
from bootgate.core.errors import HostError, UsageError
from bootgate.kube.api import Api, ApiError
from bootgate.kube.manifests import Object

# The seconds before each further try of a call that the control plane was too busy for.
_PAUSES = (1, 2, 4, 8)
# The library runs an exec plugin at every call in the last five minutes of a token.
_TOKEN_SECONDS = 30
_BY_A_KUBELET = ("/proxy/", "/log?")


class Refused(HostError):
    """Credentials, a right, an admission policy or a quota is in the way."""


class UsersApi(Api):
    """Its control plane is not under test, so a refusal or a silence there is never a failure."""

    def __init__(self, file: Path, context: str | None, folder: Path) -> None:
        """The kubeconfig's keys are written to `folder`."""
        from kubernetes import client

        self._lock, self._patient = threading.Lock(), False
        # Shared with every copy: the token, and until when it is used without asking again.
        self._token: Object = {"due": 0}
        settings = client.Configuration(retries=False, connection_pool_maxsize=32)
        # The kubeconfig's own proxy-url is the only one.
        settings.proxy, settings.no_proxy = None, ""
        try:
            self.context, self._user = _load(file, context, folder, settings)
            self.server = str(settings.host)
            server, proxy = urlsplit(self.server), urlsplit(settings.proxy or "")
        except (AttributeError, TypeError, ValueError) as error:
            raise UsageError(f"{file} is not a valid kubeconfig: {error}") from None
        if server.scheme != "https":
            raise UsageError(f"{file}: the context {self.context} names no https server")
        if settings.proxy and proxy.scheme != "http":
            raise UsageError(f"{file}: bootgate can use only an http:// proxy-url")
        if self._user.keys() & {"as-groups", "as-uid", "as-user-extra"}:
            raise UsageError(f"{file}: bootgate can impersonate a user only by name, with `as`")
        if not settings.verify_ssl:
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        settings.proxy_headers = _proxy_login(settings.proxy or "")
        try:
            self._use(settings, lambda: None)
        except (OSError, ValueError) as error:
            raise UsageError(f"{file}: its certificates cannot be used: {error}") from None

    def request(self, method: str, path: str, body: object = None, form: str = "json") -> Any:
        pauses = list(_PAUSES) if self._patient else []
        may_be_stale = "exec" in self._user
        while True:
            try:
                answer = super().request(method, path, body, form)
            except ApiError as error:
                if error.status == HTTPStatus.UNAUTHORIZED and may_be_stale:
                    self._token["due"], may_be_stale = 0, False
                    continue
                if error.status == HTTPStatus.UNAUTHORIZED:
                    said = f"{self.server} does not accept the credentials of {self.context}"
                    raise Refused(f"{said}: {error}") from None
                if _is_refusal(method, path, error):
                    raise Refused(f"the cluster refuses what bootgate needs: {error}") from None
                if 0 < error.status < 500 and error.status != HTTPStatus.TOO_MANY_REQUESTS:
                    raise
                if any(part in path for part in _BY_A_KUBELET):
                    self.require_server()
                    raise
                if not pauses:
                    raise HostError(f"{self.server} cannot be used: {error}") from None
                converge.checkpoint()
                time.sleep(pauses.pop(0))
            else:
                # A server that has never answered is not waited for.
                self._patient = True
                return answer

    def require_server(self) -> None:
        self.request("GET", "/version")

    def _dial(self, host: str, port: int, timeout: float) -> socket.socket:
        settings = self._client.configuration
        if not settings.proxy:
            return super()._dial(host, port, timeout)
        proxy = urlsplit(settings.proxy)
        tunnel = http.client.HTTPConnection(str(proxy.hostname), proxy.port, timeout)
        tunnel.set_tunnel(host, port, settings.proxy_headers)
        tunnel.connect()
        return tunnel.sock

    def _credentials(self) -> dict[str, str]:
        with self._lock:
            if time.monotonic() >= self._token["due"]:
                token = self._client.configuration.get_api_key_with_prefix("BearerToken")
                self._token |= {"text": token, "due": time.monotonic() + _TOKEN_SECONDS}
        headers = {"Authorization": self._token["text"], "Impersonate-User": self._user.get("as")}
        return {name: str(value).strip() for name, value in headers.items() if value}


def _is_refusal(method: str, path: str, error: ApiError) -> bool:
    """A webhook denies with 400 unless it says otherwise, and an admission policy with 422."""
    # A dry run may be asking whether the server knows a field.
    is_answer = "dryRun=" in path and "denied" not in str(error)
    is_denial = method != "GET" and error.status in (400, 422) and not is_answer
    return is_denial or error.status == HTTPStatus.FORBIDDEN


def _proxy_login(url: str) -> dict[str, str]:
    proxy = urlsplit(url)
    login = b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode()).decode()
    return {"Proxy-Authorization": f"Basic {login}"} if proxy.username else {}


def _load(file: Path, context: str | None, folder: Path, settings: Any) -> tuple[str, Object]:
    """Fills in `settings`. Gives the context's name, and its user."""
    from kubernetes.config import ConfigException, kube_config

    content = next(iter(userfile.read_documents(file)), {})
    try:
        contexts = {each["name"]: each["context"] for each in content["contexts"]}
        users = {each["name"]: each["user"] for each in content.get("users") or ()}
    except (KeyError, TypeError):
        raise UsageError(f"{file} is not a kubeconfig, or has no context") from None
    if (name := context or content.get("current-context")) not in contexts:
        lack = f"no context {name}" if name else "no current context, so give --context"
        raise UsageError(f"{file} has {lack}; {userfile.suggest(str(name), map(str, contexts))}")
    # The library only logs why an exec plugin failed.
    logged = logging.handlers.BufferingHandler(100)
    logged.setLevel(logging.ERROR)
    logging.root.addHandler(logged)
    try:
        kube_config.KubeConfigLoader(
            content,
            name,
            config_base_path=str(file.absolute().parent),
            temp_file_path=str(folder),
        ).load_and_set(settings)
    except (ConfigException, AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        raise UsageError(f"{file}: the context {name} cannot be used: {error}") from None
    finally:
        logging.root.removeHandler(logged)
    if logged.buffer:
        said = redact.text(logged.buffer[0].getMessage())[-600:]
        raise HostError(f"the exec plugin of the context {name} gave no credentials: {said}")
    return str(name), {**(users.get(contexts[name].get("user")) or {})}
