"""The image's own settings for pulling and keeping images, tried with no network."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from bootgate.cluster.model import Cluster
from bootgate.core import events, redact
from bootgate.core.converge import Condition, Impossible, Seen, scaled
from bootgate.core.failure import Failure
from bootgate.node.runtime import SEALED
from bootgate.workloads.node import Node
from bootgate.workloads.registry import hosts_folders

_USUAL_HOSTS_FOLDER = "/etc/containerd/certs.d"
_HOSTS_FILES = 'find -L "$1" -mindepth 2 -maxdepth 2 -name hosts.toml 2>/dev/null; true'
_LOGINS = ("/var/lib/kubelet/config.json", "/root/.docker/config.json", "/.docker/config.json")
_CANNOT_RUN = (126, 127)


def pull_settings_are_usable(node: Node) -> Condition:
    """containerd and the kubelet pass over a mirror or a login that they cannot read."""

    def look() -> Seen:
        problems = [*_hosts_files(node), *_inline(node), *_logins(node), *_providers(node)]
        if said := redact.text("\n".join(problems)):
            raise Impossible(said, failure=Failure("pull-settings", (node.name,), seen=said))
        return Seen(True, "they are")

    return Condition(f"the mirror and credential settings of {node} are usable", look)


def keeps_its_pause_image(cluster: Cluster, node: Node) -> Condition:
    """No container is made from it, so the kubelet takes it for unused unless it is told."""

    def look() -> Seen:
        name = node.runtime.config().sandbox_image
        image = node.runtime.query("inspecti", name)["status"]
        if image.get("pinned") and cluster.version >= (1, 23):
            return Seen(True, f"{name} is pinned")
        said = f"the runtime does not report {name} as pinned"
        flagged = _kubelet_flag(node, "pod-infra-container-image")
        if flagged and cluster.version < (1, 29):
            spared = node.runtime.query("inspecti", flagged)["status"]["id"] == image["id"]
            said = f"sandboxes use {name}, and the kubelet spares {flagged}"
            if spared:
                return Seen(True, said)
        raise Impossible(said, failure=Failure("pause-image", (node.name,), seen=said))

    return Condition(f"image garbage collection on {node} spares the pause image", look)


def _hosts_files(node: Node) -> Iterator[str]:
    folders = hosts_folders(node)
    if not folders and node.shell.run(_HOSTS_FILES, _USUAL_HOSTS_FOLDER).stdout:
        said = f"containerd has no registry config_path, so it ignores {_USUAL_HOSTS_FOLDER}"
        events.record("warning", said, node=node.name)
    for folder in folders:
        for path in node.shell.run(_HOSTS_FILES, folder).stdout.splitlines():
            name = path.split("/")[-2]
            host = "any.invalid" if name == "_default" else re.sub(r"_(\d+)_$", r":\1", name)
            if error := node.runtime.hosts_file_error(folder, host):
                yield f"containerd cannot use {path}: {error}"


def _inline(node: Node) -> Iterator[str]:
    """Those in containerd's own configuration."""
    for key, value in node.runtime.config().settings.items():
        if not (key.startswith("cri.registry.") and value):
            continue
        if key.endswith("_file") and node.shell.read(value) is None:
            yield f"containerd's {key} names {value}, which is missing"
        elif key.endswith(".auth") and not _is_login(value):
            yield f"containerd's {key} is not USER:PASSWORD in base64"
        elif key.endswith(".endpoint") and not all(map(_is_endpoint, value)):
            yield f"containerd's {key} holds something other than an HTTP or HTTPS address"


def _logins(node: Node) -> Iterator[str]:
    for path in _LOGINS:
        if not (content := node.shell.read(path)):
            continue
        try:
            logins = (json.loads(content).get("auths") or {}).items()
            wrong = [host for host, e in logins if e.get("auth") and not _is_login(e["auth"])]
        except (ValueError, AttributeError) as error:
            yield f"the kubelet cannot read the logins in {path}: {error}"
        else:
            yield from (f"{path}: the login for {h} is not USER:PASSWORD in base64" for h in wrong)


def _providers(node: Node) -> Iterator[str]:
    """The kubelet has read their list, and first runs one when a pod needs it."""
    if not (path := _kubelet_flag(node, "image-credential-provider-config")):
        return
    folder = _kubelet_flag(node, "image-credential-provider-bin-dir")
    script = 'find -L "$1" -type f \\( -path "$1" -o -name "*.y*ml" -o -name "*.json" \\)'
    for file in node.shell.run(script, path).stdout.splitlines():
        for provider in yaml.safe_load(node.shell.read(file) or b"")["providers"]:
            if problem := _try_provider(node, f"{folder}/{provider['name']}", provider):
                yield f"the credential provider {provider['name']} {problem}"


def _try_provider(node: Node, program: str, provider: dict[str, Any]) -> str:
    """One that fails by itself may only lack its cloud, and that is no fault."""
    version, image = provider["apiVersion"], provider["matchImages"][0].replace("*", "a")
    asked = {"apiVersion": version, "kind": "CredentialProviderRequest", "image": f"{image}/a"}
    done = node.shell.run(
        f'{SEALED} {scaled(5):.0f} env "$@"',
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


def _kubelet_flag(node: Node, name: str) -> str:
    words = (node.shell.read(f"/proc/{node.kubelet.pid}/cmdline") or b"").decode(errors="replace")
    given: list[str] = re.findall(f"\0--{name}[=\0]([^\0]*)", words)
    return given[-1] if given else ""


def _is_login(encoded: str) -> bool:
    try:
        return b":" in base64.b64decode("".join(encoded.split()) + "==", validate=False)
    except ValueError:
        return False


def _is_endpoint(text: str) -> bool:
    return bool(re.fullmatch(r"(https?://)?([^\s/@]+@)?([\w.-]+|\[[\w:]+\])(:\d+)?(/\S*)?", text))
