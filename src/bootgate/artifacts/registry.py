"""Pull images on the host with crane: no engine and no root."""

import io
import json
import os
import re
import tarfile
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests

from bootgate.artifacts import download, store, tools
from bootgate.artifacts.reference import DEFAULT_REGISTRY, Reference
from bootgate.core import events, process, scope
from bootgate.core.errors import HostError

_PROMPT_SECONDS, _ANSWER_TIMEOUT = 3, 20
# Hosts that let the time run out. Each is waited for once.
_silent: set[str] = set()
_PULL_ATTEMPTS = 3
_CUT = re.compile(r"unexpected EOF|connection reset|stream error")
_CAUSES = [
    (r"TOOMANYREQUESTS|429 Too Many", "rate limited; log in with `docker login` or use a mirror"),
    (r"UNAUTHORIZED|DENIED|40[13] (Unauth|Forb)", "access refused; check the name, or log in"),
    (r"MANIFEST_UNKNOWN|NAME_UNKNOWN|404 Not Found", "the registry has no such image"),
    (r"x509:", "the registry's certificate is not trusted; name its CA in the profile"),
    (r"no child with platform", "it has no build for this architecture"),
    (r"verifying sha256|does not match requested digest", "wrong checksum"),
    (_CUT.pattern, "the download was cut"),
]


@dataclass(frozen=True)
class RegistryConfig:
    # `[http[s]://]host[:port][/prefix]`, asked in place of every image's own registry.
    mirror: str | None = None
    ca: Path | None = None


@dataclass(frozen=True)
class Pulled:
    archive: Path
    # What the reference resolved to: for a multi-platform image, the digest of its index.
    digest: str


def answers(ref: str, access: RegistryConfig) -> bool:
    """Whether a registry is there. One that refuses us is, and `pull` will say why."""
    host = _source(Reference.parse(ref), access).partition("/")[0]
    host = f"index.{host}" if host == DEFAULT_REGISTRY else host
    verify = str(download.trust_bundle(access.ca)) if access.ca else True
    schemes = ["https"]
    if _is_plain_http(access) or re.fullmatch(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", host):
        schemes.append("http")
    if host in _silent:
        return False
    urls = [f"{scheme}://{host}/v2/" for scheme in schemes]
    # In a thread, because a stalled name look-up ignores every timeout.
    asking = scope.background(lambda: any(_is_registry(url, verify) for url in urls))
    if wait([asking], _PROMPT_SECONDS).not_done:
        with events.span("step", f"wait for the registry {host}"):
            wait([asking], _ANSWER_TIMEOUT - _PROMPT_SECONDS)
    if not asking.done():
        _silent.add(host)
        events.record(
            "warning",
            f"{host} did not answer within {_ANSWER_TIMEOUT} s, and counts as absent. "
            "BOOTGATE_IMAGE_SOURCE=registry insists on it, and =packages does not ask",
        )
        return False
    if error := asking.exception():
        raise HostError(f"cannot ask the registry {host}: {error}") from error
    return asking.result()


def tags(ref: str, access: RegistryConfig) -> list[str]:
    return _crane(ref, access, "ls", _source(Reference.parse(ref), access), timeout=300).split()


def digest_of(ref: str, access: RegistryConfig) -> str:
    """What its tag stands for now."""
    image = Reference.parse(ref)
    tagged = f"{_source(image, access)}:{image.tag or 'latest'}"
    return _crane(ref, access, "digest", tagged, timeout=90)


def pull(ref: str, arch: str, access: RegistryConfig) -> Pulled:
    """One platform of an image, in an archive under any name. A cached digest needs no network."""
    image = Reference.parse(ref)
    source = _source(image, access)
    digest = image.digest or digest_of(ref, access)

    def build(folder: Path) -> None:
        archive, platform = folder / "image.tar", f"linux/{arch}"
        archive.touch()
        with events.span("step", f"pull {ref.partition('@')[0]}") as step:

            def show_progress() -> None:
                step.detail = f"{archive.stat().st_size // 10**6} MB"

            words = [f"--platform={platform}", f"{source}@{digest}", str(archive)]
            _crane(ref, access, "pull", *words, timeout=3600, watch=show_progress)
        if (built_for := _platform(archive)) != platform:
            raise HostError(f"cannot pull {image.name} for {platform}: it is built for {built_for}")

    folder = store.cached("pulled", [digest, arch, image.name], build)
    return Pulled(folder / "image.tar", digest)


def push(archive: Path, ref: str) -> None:
    done = process.run([tools.crane(), "push", archive, ref], timeout=600, check=False)
    if not done.ok:
        raise HostError(
            f"cannot push {ref}: {done.stderr.rpartition('Error: ')[2].strip()[-1000:]}"
        )


def _source(image: Reference, access: RegistryConfig) -> str:
    place = re.sub(r"^https?://", "", access.mirror or image.registry).rstrip("/")
    return f"{place}/{image.repository}"


def _is_plain_http(access: RegistryConfig) -> bool:
    return (access.mirror or "").startswith("http://")


def _is_registry(url: str, verify: str | bool) -> bool:
    try:
        response = requests.get(url, timeout=2 * _ANSWER_TIMEOUT, verify=verify)
    except requests.RequestException as error:
        return "CERTIFICATE_VERIFY_FAILED" in str(error)
    # A firewall's "forbidden" page or a captive portal is not a registry.
    return (
        "Docker-Distribution-Api-Version" in response.headers
        or response.status_code == 429
        or (response.status_code == 401 and "WWW-Authenticate" in response.headers)
        or (response.status_code == 200 and response.content.strip() in (b"", b"{}", b"true"))
    )


def _crane(
    ref: str,
    access: RegistryConfig,
    *words: str,
    timeout: float,
    watch: Callable[[], None] | None = None,
) -> str:
    env = dict(os.environ)
    if access.ca:
        env["SSL_CERT_FILE"] = str(download.trust_bundle(access.ca))
    argv = [str(tools.crane()), *(["--insecure"] if _is_plain_http(access) else []), *words]
    for _ in range(_PULL_ATTEMPTS):
        result = process.run(argv, timeout=timeout, check=False, env=env, watch=watch)
        if result.ok:
            return result.stdout.strip()
        said = result.stderr.rpartition("Error: ")[2].strip()[-1000:]
        if not _CUT.search(said):
            break
    cause = next((f"{text}\n  " for sign, text in _CAUSES if re.search(sign, said)), "")
    through = f" through {access.mirror}" if access.mirror else ""
    raise HostError(f"cannot pull {ref}{through}: {cause}{said}")


def _platform(archive: Path) -> str:
    with tarfile.open(archive) as tar:

        def document(name: str) -> Any:
            return json.load(tar.extractfile(name) or io.BytesIO())

        config = document(document("manifest.json")[0]["Config"])
    return f"{config.get('os')}/{config.get('architecture')}"
