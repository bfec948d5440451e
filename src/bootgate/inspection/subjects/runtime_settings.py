"""The settings that containerd goes by, each in a form that compares."""

import re

from bootgate.core.errors import ClusterError
from bootgate.inspection.behaviour import secrecy
from bootgate.inspection.subject import Reading, Subject, Target
from bootgate.inspection.subjects import runtime
from bootgate.inspection.subjects.host_share import HostShare
from bootgate.report.behaviour import Area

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


def _settings(target: Target) -> dict[str, object]:
    config = runtime.whole_config(target)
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
    area.values |= {name: secrecy.digest(name, str(sorted(each))) for name, each in closed.items()}
    return area.model_dump()


class RuntimeSettings(Subject):
    READINGS = (Reading("runtime-settings.json", _settings),)
    NEEDS = (HostShare,)
    IN_BUNDLES = False

    @property
    def area(self) -> Area:
        area = Area.model_validate(self.json("runtime-settings.json"))
        if self.node[HostShare].process:
            # The harness switches this on where the host allows no lower score.
            area.given[_OOM_SCORES] = "false" if self.node[HostShare].may_raise_limits else "true"
        return area
