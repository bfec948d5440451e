"""containerd: its effective configuration, its own view of its health, and its images."""

import json
import re
from functools import cached_property
from typing import Any

from bootgate.core.errors import ClusterError
from bootgate.inspection import withheld
from bootgate.inspection.subject import Reading, Subject, Target
from bootgate.inspection.subjects import files
from bootgate.kube.well_known import CONTAINERD_SOCKET
from bootgate.node.runtime_config import RuntimeConfig

CRICTL = f"crictl --runtime-endpoint unix://{CONTAINERD_SOCKET} --timeout 5s"
CONFIG = "containerd-config.toml"
# Each of the names in "$@" that containerd's index lacks. containerd need not be running.
_ABSENT = """index=$1/io.containerd.metadata.v1.bolt/meta.db; shift
for name; do grep -aqsF "$name" "$index"; [ $? != 1 ] || echo "$name"; done"""


def whole_config(target: Target) -> RuntimeConfig:
    """With its secrets, for a reading to build on."""
    dump, error = target.read(files.WHOLE_DUMP)
    return RuntimeConfig(dump, target.read(files.WHOLE), error)


def _config(target: Target) -> str:
    dump, error = target.read(files.WHOLE_DUMP)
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


class Runtime(Subject):
    READINGS = (
        Reading(CONFIG, _config, before_boot=True),
        Reading("cri/info.json", _info),
        Reading("cri/images.json", f"{CRICTL} images --output=json"),
        Reading("absent-images.txt", _absent, before_boot=True, on_request=True),
    )
    NEEDS = (files.Files,)

    @cached_property
    def config(self) -> RuntimeConfig:
        """Text that is not known to be harmless is masked, and so are logins and headers."""
        return RuntimeConfig(self.text(CONFIG), self.node[files.Files].files, self.gap(CONFIG))

    @cached_property
    def conditions(self) -> dict[str, dict[str, Any]]:
        status = (self.json("cri/info.json") or {}).get("status") or {}
        return {each["type"]: each for each in status.get("conditions") or []}

    @property
    def cni_status(self) -> str:
        return str((self.json("cri/info.json") or {}).get("lastCNILoadStatus", ""))

    @property
    def refusal(self) -> str:
        """What crictl said when it got no answer."""
        return self.gap("cri/info.json")

    @property
    def images(self) -> list[str] | None:
        listed = self.json("cri/images.json")
        return listed and [n for i in listed["images"] for n in (*i["repoTags"], *i["repoDigests"])]

    def lacks_image(self, name: str) -> bool:
        """True only if it is sure. Before boot it knows of the pause image and "kube-proxy"."""
        if (images := self.images) is not None:
            return not any(each.endswith((name, f"{name}:latest")) for each in images)
        return name in self.text("absent-images.txt").split()
