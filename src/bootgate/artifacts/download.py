"""Fetch a file whose checksum is known beforehand. Proxy variables apply."""

import os
import re
import ssl
import time
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import requests
import requests.certs

from bootgate.artifacts import store
from bootgate.core import events
from bootgate.core.errors import HostError, UsageError

_PAUSES = (0.5, 1, 3)
_LONGEST_PAUSE = 30
_CONNECT_AND_READ_TIMEOUTS = (6, 60)


class NotFound(HostError):
    """The server says that it has no such file."""


class _Transient(Exception):
    def __init__(self, why: str, retry_after: str = "", retries: int = len(_PAUSES)) -> None:
        super().__init__(why)
        self.pause = int(retry_after) if retry_after.isdecimal() else 0
        self.retries = retries


def download(url: str, sha256: str, *, ca: Path | None = None) -> Path:
    """The file at `url`, from the cache if it is there. `ca` is trusted beside the usual roots."""
    name = PurePosixPath(urlsplit(url).path).name.lstrip(".") or "download"
    key = [sha256, name]
    folder = store.cached("downloads", key, lambda into: fetch(url, sha256, into / name, ca=ca))
    return folder / name


def fetch(url: str, sha256: str, target: Path, *, ca: Path | None = None) -> None:
    """Write the file at `url` to `target`, with no cache."""
    verify = str(trust_bundle(ca)) if ca else True
    with events.span("step", f"download {target.name}") as step:
        for attempt, pause in enumerate((*_PAUSES, 0)):
            try:
                _get(url, target, verify, step)
                break
            except _Transient as problem:
                if attempt >= problem.retries or problem.pause > _LONGEST_PAUSE:
                    raise HostError(_cannot(url, f"{problem} (attempt {attempt + 1})")) from None
                step.detail = f"{problem}; trying again"
                time.sleep(max(pause, problem.pause))
        if (found := store.file_digest(target)) != sha256:
            target.unlink()
            raise HostError(_cannot(url, f"wrong checksum: expected {sha256}, got {found}"))


def trust_bundle(ca: Path) -> Path:
    """A PEM file with the usual roots and `ca`."""
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(ca)
    except OSError as error:
        raise UsageError(f"{ca} is not a readable PEM certificate: {error}") from error
    usual = [
        os.environ.get("REQUESTS_CA_BUNDLE"),
        ssl.get_default_verify_paths().cafile,
        requests.utils.DEFAULT_CA_BUNDLE_PATH,
    ]
    files = [ca, *(Path(name) for name in dict.fromkeys(usual) if name and Path(name).is_file())]

    def join(folder: Path) -> None:
        (folder / "bundle.pem").write_bytes(b"\n".join(file.read_bytes() for file in files))

    return store.cached("trust", [store.file_digest(file) for file in files], join) / "bundle.pem"


def _get(url: str, target: Path, verify: str | bool, step: events.Event) -> None:
    try:
        response = requests.get(
            url,
            stream=True,
            timeout=_CONNECT_AND_READ_TIMEOUTS,
            verify=verify,
            headers={"Accept-Encoding": "identity"},
        )
    except requests.exceptions.SSLError as error:
        raise HostError(_cannot(url, f"TLS failed: {root_cause(error)}")) from None
    except (requests.ConnectionError, requests.Timeout) as error:
        # A host with no network should learn that soon.
        raise _Transient(f"no answer: {root_cause(error)}", retries=1) from None
    except requests.RequestException as error:
        raise HostError(_cannot(url, str(error))) from None
    with response:
        _require_success(url, response)
        try:
            with target.open("wb") as file:
                for chunk in response.iter_content(1 << 18):
                    file.write(chunk)
                    step.detail = f"{file.tell() / 1e6:.0f} MB"
        except requests.RequestException as error:
            raise _Transient(f"the download was cut: {root_cause(error)}") from None


def _require_success(url: str, response: requests.Response) -> None:
    code = response.status_code
    status = f"HTTP {code} {response.reason}"
    retry_after = response.headers.get("Retry-After", "")
    if code == 429:
        advice = f"; the server asks for a pause of {retry_after} s" if retry_after else ""
        raise _Transient(f"rate limited, {status}{advice}", retry_after)
    if code >= 500:
        raise _Transient(status, retry_after)
    if code != 200:
        raise (NotFound if code == 404 else HostError)(_cannot(url, status))


def root_cause(error: BaseException) -> str:
    """The innermost reason, without the layers that requests and urllib3 wrap around it."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error)


def _cannot(url: str, why: str) -> str:
    return re.sub(r"//[^/@\s]*@", "//", f"cannot download {url}: {why}")
