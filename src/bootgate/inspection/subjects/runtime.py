"""containerd: its effective configuration, its own view of its health, and its images."""

import json
import re
from functools import cached_property
from typing import Any

from bootgate.core.errors import ClusterError
from bootgate.inspection import withheld
from bootgate.inspection.behaviour import secrecy
from bootgate.inspection.subject import (
    Reading,
    Subject,
    Target,
    as_dict,
)
from bootgate.inspection.subjects import files
from bootgate.inspection.subjects.host_share import HostShare
from bootgate.kube.well_known import CONTAINERD_SOCKET
from bootgate.node.runtime_config import RuntimeConfig
from bootgate.report.behaviour import Area
from bootgate.report.digest import digest

CRICTL = f"crictl --runtime-endpoint unix://{CONTAINERD_SOCKET} --timeout 5s"
CONFIG = "containerd-config.toml"
# Each of the names in "$@" that containerd's index lacks. containerd need not be running.
_ABSENT = """index=$1/io.containerd.metadata.v1.bolt/meta.db; shift
for name; do grep -aqsF "$name" "$index"; [ $? != 1 ] || echo "$name"; done"""
# The schema is open to plugins, so the names whose text is safe are the ones listed.
_PLAIN_TEXT = re.compile(
    r"root|state|disabled_plugins|required_plugins|(grpc|metrics|debug)\.(tcp_)?address"
    r"|debug\.level|timeouts\..*|.*\.\w+_(path|timeout|delay)"
    r"|cri\.(\w+|cni\.\w+|containerd\.\w+|pinned_images\.\w+|registry\.config_path)"
    r"|cri\.containerd\.runtimes\.[^.]+\.(\w+|options\.(BinaryName|Root))"
    r"|cri\.registry\.mirrors\..*\.endpoint"
)
# Below these, even a name or a number may be a secret.
_CLOSED = re.compile(r"(^|\.)(auths?|headers?|env)(?=\.|$)", re.IGNORECASE)
# How the configuration is written down, which says nothing of what it comes to.
_FORM = ("version", "imports")
_OOM_SCORES = "cri.restrict_oom_score_adj"


def whole_config(target: Target) -> RuntimeConfig:
    """With its secrets, for a reading to build on."""
    dump, error = files.dump(target)
    return RuntimeConfig(dump, files.whole(target), error)


def _config(target: Target) -> str:
    dump, error = files.dump(target)
    if error:
        # After its own words, a TOML parser quotes the file.
        raise ClusterError(re.sub(r"(?m)^\s*\d* *\|.*\n?", "", error).strip()[-1500:])
    heading = re.findall(r"(?m)^# .*", dump)[:2]
    return "\n".join((*heading, *filter(None, withheld.toml(dump, dumped=True).splitlines())))


def _info(target: Target) -> dict[str, Any]:
    """The rest is the configuration again, with its logins."""
    info = json.loads(target.output(f"{CRICTL} info"))
    return {key: info[key] for key in ("status", "lastCNILoadStatus") if key in info}


def _absent(target: Target) -> str:
    config = files.runtime_folders(target)
    names = filter(None, (config.sandbox_image, "kube-proxy"))
    return target.output(_ABSENT, str(config.settings.get("root")), *names)


def _names(text: str) -> list[str] | None:
    listed = json.loads(text or "null")
    return listed and [n for i in listed["images"] for n in (*i["repoTags"], *i["repoDigests"])]


class Runtime(Subject):
    _dump = Reading(CONFIG, _config, str, before_boot=True)
    info = Reading("cri/info.json", _info, as_dict)
    images = Reading("cri/images.json", f"{CRICTL} images --output=json", _names)
    _lacked = Reading("absent-images.txt", _absent, str.split, before_boot=True, on_request=True)
    NEEDS = (files.Files,)

    @cached_property
    def config(self) -> RuntimeConfig:
        """Text that is not known to be harmless is masked, and so are logins and headers."""
        return RuntimeConfig(self._dump, self.node[files.Files].files, self.gap(CONFIG))

    @cached_property
    def conditions(self) -> dict[str, dict[str, Any]]:
        status = self.info.get("status") or {}
        return {each["type"]: each for each in status.get("conditions") or []}

    def lacks_image(self, name: str) -> bool:
        """True only if it is sure. Before boot it knows of the pause image and "kube-proxy"."""
        if (images := self.images) is not None:
            return not any(each.endswith((name, f"{name}:latest")) for each in images)
        return name in self._lacked


def _settings(target: Target) -> dict[str, object]:
    config = whole_config(target)
    if config.error:
        raise ClusterError("`containerd config dump` failed")
    area, closed = Area(sources={"*": [config.path]}), dict[str, list[str]]()
    for key, value in config.settings.items():
        name = re.sub(r"[^.]*@", "", key.removeprefix("plugins.io.containerd."))
        if value in ("", []) or name in _FORM:
            continue
        if below := _CLOSED.search(name):
            name = name[: below.end()]
            closed.setdefault(name, []).append(f"{key}={value}")
        else:
            area.values[name] = secrecy.shown(name, value, plain=bool(_PLAIN_TEXT.fullmatch(name)))
        if place := config.place(key):
            area.sources[name] = [place.partition(":")[0]]
        if name.endswith(".base_runtime_spec"):
            area.sources["*"].append(value)
    area.values |= {name: digest(name, str(sorted(each))) for name, each in closed.items()}
    return area.model_dump()


class RuntimeSettings(Subject):
    """Each in a form that compares."""

    _read = Reading("runtime-settings.json", _settings, Area.model_validate_json)
    NEEDS = (HostShare,)
    IN_BUNDLES = False

    @property
    def area(self) -> Area:
        area = self._read
        if self.node[HostShare].process:
            # The harness switches this on where the host allows no lower score.
            area.given[_OOM_SCORES] = "false" if self.node[HostShare].may_raise_limits else "true"
        return area
