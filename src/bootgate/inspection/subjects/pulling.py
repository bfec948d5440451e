"""The image's own settings for pulling images, tried with no network."""

import base64
import fnmatch
import json
import re
from collections.abc import Iterator
from typing import Any

from bootgate.core.converge import scaled
from bootgate.inspection.subject import (
    Reading,
    Subject,
    Target,
    as_list,
)
from bootgate.inspection.subjects import files, runtime
from bootgate.inspection.subjects.processes import flags
from bootgate.node.runtime_config import RuntimeConfig

_LOGINS = ("/var/lib/kubelet/config.json", "/root/.docker/config.json", "/.docker/config.json")
_CANNOT_RUN = (126, 127)
# In a network namespace with no link. Go's own resolver asks no daemon outside it.
_SEALED = "GODEBUG=netdns=go unshare --net timeout"
# ctr reads hosts.toml with the same code as the daemon does.
_FETCH = f'{_SEALED} 20 ctr --debug content fetch --hosts-dir "$1" "$2/bootgate/absent:1" 2>&1'
_PROVIDER_FILES = r"""
find -L "$1" -maxdepth 1 -type f \( -path "$1" -o -name "*.y*ml" -o -name "*.json" \)
"""
_KUBELET = "cat /proc/$(systemctl show --value --property=MainPID kubelet)/cmdline 2>&-; true"


def _problems(target: Target) -> list[str]:
    config = runtime.whole_config(target)
    return [
        *(f"containerd ignores {setting}" for setting in config.ignored),
        *_hosts_files(target, config),
        *_inline(target, config),
        *_logins(target),
        *_providers(target),
    ]


class Pulling(Subject):
    problems = Reading("pull-problems.json", _problems, as_list)
    IN_BUNDLES = False


def _hosts_files(target: Target, config: RuntimeConfig) -> Iterator[str]:
    for folder in config.hosts_folders:
        for path in fnmatch.filter(files.whole(target), f"{folder}/*/hosts.toml"):
            name = path.split("/")[-2]
            host = "any.invalid" if name == "_default" else re.sub(r"_(\d+)_$", r":\1", name)
            # Its other lines show the headers that it sends.
            lines = target.run(_FETCH, folder, host, check=False).stdout.splitlines()
            errors = [line.partition("level=error ")[2] for line in lines if "level=error" in line]
            if errors or not any('msg="do request"' in line for line in lines):
                why = (errors or lines[-1:] or ["it asks no host"])[0][:300]
                # The error may quote the file.
                yield f"containerd cannot use {path}" + f": {why}" * bool(
                    files.public(target, [path])
                )


def _inline(target: Target, config: RuntimeConfig) -> Iterator[str]:
    """Those in containerd's own configuration."""
    for key, value in config.settings.items():
        if not (key.startswith("cri.registry.") and value):
            continue
        if key.endswith("_file") and not target.run('test -f "$1"', value, check=False).ok:
            yield f"containerd's {key} names {value}, which is missing"
        elif key.endswith(".auth") and not _is_login(value):
            yield f"containerd's {key} is not USER:PASSWORD in base64"
        elif key.endswith(".endpoint") and not all(map(_is_endpoint, value)):
            yield f"containerd's {key} holds something other than an HTTP or HTTPS address"


def _logins(target: Target) -> Iterator[str]:
    for path in _LOGINS:
        if not (content := target.run('cat "$1"', path, check=False).stdout_bytes):
            continue
        try:
            logins = (json.loads(content).get("auths") or {}).items()
            wrong = [host for host, e in logins if e.get("auth") and not _is_login(e["auth"])]
        except (ValueError, AttributeError) as error:
            yield f"the kubelet cannot read the logins in {path}: {type(error).__name__}"
        else:
            yield from (f"{path}: the login for {h} is not USER:PASSWORD in base64" for h in wrong)


def _providers(target: Target) -> Iterator[str]:
    """The kubelet has read their list, and first runs one when a pod needs it."""
    given = flags(target.run(_KUBELET).stdout.split("\0"))
    if not (path := given.get("image-credential-provider-config")):
        return
    folder = given.get("image-credential-provider-bin-dir")
    for file in target.run(_PROVIDER_FILES, path).stdout.splitlines():
        for provider in files.parse_yaml(target.run('cat "$1"', file).stdout)["providers"]:
            if problem := _try_provider(target, f"{folder}/{provider['name']}", provider):
                yield f"the credential provider {provider['name']} {problem}"


def _try_provider(target: Target, program: str, provider: dict[str, Any]) -> str:
    """One that fails by itself may only lack its cloud, and that is no fault."""
    version, image = provider["apiVersion"], provider["matchImages"][0].replace("*", "a")
    asked = {"apiVersion": version, "kind": "CredentialProviderRequest", "image": f"{image}/a"}
    done = target.run(
        f'{_SEALED} {scaled(5):.0f} env PATH="${{IMAGE_PATH:-$PATH}}" "$@"',
        *(f"{each['name']}={each.get('value', '')}" for each in provider.get("env") or ()),
        *("sh", "-c", 'exec "$@"', "sh", program, *(provider.get("args") or ())),
        stdin=json.dumps(asked).encode(),
        check=False,
    )
    if done.code in _CANNOT_RUN:
        return f"does not run: {done.stderr.strip()[-300:]}"
    try:
        answer = json.loads(done.stdout)
        fits = (answer["apiVersion"], answer["kind"]) == (version, "CredentialProviderResponse")
    except (ValueError, KeyError, TypeError):
        fits = False
    return "" if fits or not done.ok else f"gives no CredentialProviderResponse of {version}"


def _is_login(encoded: str) -> bool:
    try:
        return b":" in base64.b64decode("".join(encoded.split()) + "==", validate=False)
    except ValueError:
        return False


def _is_endpoint(text: str) -> bool:
    return bool(re.fullmatch(r"(https?://)?([^\s/@]+@)?([\w.-]+|\[[\w:]+\])(:\d+)?(/\S*)?", text))
