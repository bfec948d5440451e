"""The `kubernetes` package's client, for users' tests: its errors are the cluster's answers."""

import functools
from collections.abc import Callable
from typing import Any

import urllib3
from kubernetes import client

from bootgate.core.converge import scaled
from bootgate.kube.errors import ApiError

_TIMEOUT = 30


class Client(client.ApiClient):  # type: ignore[misc]
    def __init__(self, settings: client.Configuration, require_route: Callable[[], None]) -> None:
        super().__init__(settings)
        self._require_route = require_route

    def __setattr__(self, name: str, value: Any) -> None:
        # `kubernetes.stream` puts its own transport in this place, for one call.
        super().__setattr__(name, _answering(value) if name == "call_api" else value)

    def call_api(self, method: str, url: str, *args: Any, **options: Any) -> Any:
        # A watch or a followed log may rightly stay silent.
        if not any(f"{word}=true" in url.lower() for word in ("watch", "follow")):
            options["_request_timeout"] = options.get("_request_timeout") or scaled(_TIMEOUT)
        try:
            return super().call_api(method, url, *args, **options)
        except urllib3.exceptions.HTTPError as error:
            self._require_route()
            raise ApiError(0, f"the API server did not answer {method} {url}: {error}") from None

    def response_deserialize(self, *args: Any, **options: Any) -> Any:
        return _answering(super().response_deserialize)(*args, **options)


def _answering(call: Callable[..., Any]) -> Callable[..., Any]:
    """Its errors stay what `except ApiException` catches, and become what a wait sits out."""
    if hasattr(call, "__wrapped__"):
        return call

    @functools.wraps(call)
    def answer(*args: Any, **options: Any) -> Any:
        try:
            return call(*args, **options)
        except client.ApiException as error:
            theirs: Any = type(error)
            ours = _also_ours(theirs)()
            ApiError.__init__(ours, error.status, "")
            vars(ours).update(vars(error))
            raise ours from None

    return answer


@functools.cache
def _also_ours(theirs: type) -> type[Any]:
    def show(error: Any) -> str:
        said = error.body.decode(errors="replace") if isinstance(error.body, bytes) else error.body
        told = f"the API answered {error.status or 'with'} {error.reason}: {(said or '').strip()}"
        return told[:2000].removesuffix(": ")

    return type(theirs.__name__, (theirs, ApiError), {"__str__": show})
