"""The files that decide how the kubelet, the runtime and the CNI behave, and a listing of more."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import yaml

from bootgate.cni import ANY_CNI
from bootgate.core import redact
from bootgate.core.process import CommandTimeout
from bootgate.inspection import withheld
from bootgate.inspection.subject import (
    Folder,
    Reading,
    Subject,
    Target,
    once,
    rows,
)
from bootgate.node import runtime_config
from bootgate.node.runtime_config import RuntimeConfig

KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
MANIFESTS = "/etc/kubernetes/manifests"
_ROOTS = ("/etc", "/run", "/usr/local/lib", "/usr/lib")
_UNITS = " ".join(
    f"{root}/systemd/system/{unit}.service{tail}"
    for root in _ROOTS
    for unit in ("kubelet", "containerd")
    for tail in ("", ".d/*.conf")
)
_AT_BOOT = " ".join(
    f"{root}/{kind}.d/*.conf" for root in _ROOTS for kind in ("sysctl", "modules-load")
)
_STATIC_PODS = rf"""
kubelet() {{ sed -n "s/^$1: *[\"']*\([^\"' ]*\).*/\1/p" {KUBELET_CONFIG} 2>/dev/null; }}
pods=$(kubelet staticPodPath); : "${{pods:={MANIFESTS}}}"
"""
# With those that the two daemons are told to read, wherever the image has put them.
_FILES = rf"""{_STATIC_PODS}
units=$(ls -d {_UNITS} 2>/dev/null
    systemctl show --value --property=FragmentPath,DropInPaths kubelet containerd 2>/dev/null)
environment=$(sed -n 's/^ *EnvironmentFile *= *-*//p' $units /dev/null 2>/dev/null)
flag() {{
    grep -hsv '^ *#' $units $environment /dev/null | grep -o -e "--$1[= ] */[^ \"']*" |
        sed 's|^[^/]*||'
}}
for file in $(printf '%s\n' $* $units $environment $(flag config) "$pods"/* {MANIFESTS}/* \
    $(for folder in $(flag config-dir); do find -L "$folder" -name '*.conf' 2>/dev/null; done) \
    {KUBELET_CONFIG} /var/lib/kubelet/kubeadm-flags.env /etc/kubernetes/*.conf /etc/crictl.yaml \
    /etc/containerd/*.toml /etc/containerd/conf.d/*.toml /etc/containerd/certs.d/*/hosts.toml \
    /etc/default/kubelet /etc/sysconfig/kubelet /etc/systemd/system.conf /etc/fstab {_AT_BOOT} \
    /etc/systemd/system.conf.d/*.conf /etc/sysctl.conf /etc/modules /etc/modprobe.d/*.conf \
    /etc/cni/net.d/* {" ".join(ANY_CNI.files)} /etc/resolv.conf $(kubelet resolvConf) /etc/hosts |
    sort -u); do
    case $file in *.key | *.pem | */zz-bootgate.conf) continue ;; esac
    # On a canary node these are other workloads', or the cluster's own credentials.
    [ -z "$BOOTGATE_NAMESPACE" ] || case $file in
        "$pods"/* | */manifests/* | /etc/kubernetes/*.conf | /etc/cni/* | /etc/hosts) continue ;;
    esac
    [ -f "$file" ] || [ "$file" -ef /dev/null ] || continue
    heading "$file"; head -c 65536 "$file"
done; true
"""
_LISTING = rf"""{_STATIC_PODS}
find -H "$@" /opt/cni/bin /etc/cni/net.d "$pods" /etc/kubernetes /var/lib/cni /var/lib/kubelet/pki \
    /var/lib/etcd/member {KUBELET_CONFIG} {" ".join(ANY_CNI.files)} -maxdepth 3 \
    -printf '%Y %s %m %T@ %p\n' 2>/dev/null; true
"""
# An ACL, which shows as a plus, may shut someone out whatever the mode says.
_OPEN_TO_ALL = re.compile(r"(?m)^(?:d.{5}[xs]..[xt]|[-c]...r..r..)\.? .*? (/.*)")


class Entry(NamedTuple):
    kind: str
    size: int
    mode: int
    modified: float


@once
def dump(target: Target) -> tuple[str, str]:
    done = target.run(runtime_config.DUMP, check=False)
    return done.stdout, "" if done.ok else done.stderr or f"exit code {done.code}"


def runtime_folders(target: Target) -> RuntimeConfig:
    """Enough to know where the runtime looks. One that hangs must not cost the files too."""
    with suppress(CommandTimeout):
        return RuntimeConfig(dump(target)[0], {})
    return RuntimeConfig("", {})


@once
def whole(target: Target) -> dict[str, str]:
    config = runtime_folders(target)
    home = PurePosixPath(config.path).parent
    named = (
        *(config.path, f"{config.network_folder}/*"),
        *(str(home / each) for each in config.settings.get("imports", ())),
        *(f"{folder}/*/hosts.toml" for folder in config.hosts_folders),
    )
    return target.files(_FILES, *named, kilobytes=2048)


def _listing(target: Target) -> str:
    config = runtime_folders(target)
    return target.output(_LISTING, config.network_folder, *config.plugin_folders, kilobytes=512)


def public(target: Target, paths: list[str]) -> set[str]:
    """Those that everyone on the node may read, through every folder on the way."""
    real = target.run('readlink -m -- "$@"', *paths).stdout.splitlines() if paths else []
    ways = [[path, *map(str, PurePosixPath(path).parents)] for path in real]
    steps = sorted({step for way in ways for step in way})
    opened = {*_OPEN_TO_ALL.findall(target.run('ls -ldn -- / "$@"', *steps, check=False).stdout)}
    return {path for path, way in zip(paths, ways, strict=True) if opened >= {*way}}


def _published(target: Target) -> dict[str, str]:
    files = whole(target)
    readable = public(target, list(files))
    environment = re.findall(r"(?m)^ *EnvironmentFile *= *-?(\S+)", "\n".join(files.values()))
    shown = {}
    for path, text in files.items():
        if path in ANY_CNI.files and text.strip() == target.name:
            shown[path] = text
        else:
            shown[path] = withheld.file(
                path, text, public=path in readable, environment=path in environment
            )
        if shown[path] != text and not path.startswith(MANIFESTS):
            # A program may repeat in its log what is left out here.
            redact.learn(text)
    return shown


def _entries(text: str) -> dict[str, Entry]:
    return {
        path: Entry(kind, int(size), int(mode, 8), float(modified))
        for kind, size, mode, modified, path in rows(text, 5)
    }


class Files(Subject):
    # As far as they may be published. A link to /dev/null is empty.
    files = Folder("files", _published, before_boot=True)
    listing = Reading("listing.txt", _listing, _entries, before_boot=True)

    @property
    def listed(self) -> bool:
        return self.has("listing.txt")

    def lacks(self, path: str) -> bool:
        return self.listed and path not in self.listing

    def age(self, path: str) -> float:
        """Seconds since the file was written; 0 if it is not there."""
        return self.node.now - self.listing[path].modified if path in self.listing else 0

    def folder(self, path: str) -> list[str]:
        inside = (p for p, entry in self.listing.items() if entry.kind != "d")
        return sorted(p for p in inside if p.rpartition("/")[0] == path.rstrip("/"))

    def quote(self, path: str, pattern: str) -> str:
        """The first line of a file that matches, with its place. The file may be one of Site's."""
        text = self.files.get(path) or self.text(f"site{path}")
        for number, line in enumerate(text.splitlines(), 1):
            if re.search(pattern, line) and not line.lstrip().startswith("#"):
                return f"{path}:{number}: {line.strip()}"
        return ""

    def applied(self, folder: str) -> list[str]:
        """The files of such a folder as "sysctl.d" that systemd applies at boot, in its order."""
        by_name: Mapping[str, str] = {
            path.rpartition("/")[2]: path
            for root in reversed(_ROOTS)
            for path in self.files
            if path.startswith(f"{root}/{folder}/")
        }
        return [by_name[name] for name in sorted(by_name)]


def parse_yaml(text: str) -> Any:
    """The first document. Raises ValueError."""
    with suppress(ValueError):
        if text.lstrip().startswith("{"):
            return json.loads(text)
    try:
        return next(yaml.load_all(text, yaml.SafeLoader), None)
    except yaml.YAMLError as error:
        raise ValueError(str(error).replace('in "<unicode string>", ', "at ")) from None
