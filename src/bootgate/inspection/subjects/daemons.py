"""The flags and limits that the kubelet, containerd and the control plane run with."""

import re
from functools import cached_property

from bootgate.inspection.behaviour import secrecy
from bootgate.inspection.subject import (
    Reading,
    Subject,
    Target,
    as_dict,
)
from bootgate.inspection.subjects import files, host_share, processes, units
from bootgate.report.behaviour import Area

PROPERTIES = (
    *("Restart", "KillMode", "Delegate", "OOMScoreAdjust", "TasksMax", "MemoryMax", "MemoryHigh"),
    *("CPUQuotaPerSecUSec", "UMask", "Slice"),
)
# A Go program raises its own soft limit of open files.
_LIMITS = ("rlimit.nofile.hard", "rlimit.nproc.soft", "rlimit.nproc.hard")
_CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd")
# The node's identity, and the places of files whose effect is recorded.
_NO_SETTING = re.compile(r"node-ip|provider-id|hostname-override|config|config-dir|initial-cluster")


def _running(target: Target) -> dict[str, dict[str, str]]:
    read = 'cat "/proc/$(systemctl show --value --property=MainPID "$1")/$2"'
    return {
        name: {file: target.output(read, name, file) for file in ("cmdline", "limits")}
        for name in units.DAEMONS
    }


def _control_plane(target: Target) -> dict[str, list[str]]:
    """From the manifests, since one of these may be between two starts."""
    return {
        name: files.parse_yaml(text)["spec"]["containers"][0].get("command", [])
        for name in _CONTROL_PLANE
        if (text := files.whole(target).get(f"{files.MANIFESTS}/{name}.yaml"))
    }


class Daemons(Subject):
    _processes = Reading("running.json", _running, as_dict)
    _static_pods = Reading("control-plane.json", _control_plane, as_dict)
    NEEDS = (units.Units, host_share.HostShare)
    IN_BUNDLES = False

    @cached_property
    def flags(self) -> dict[str, dict[str, str]]:
        """By program, as they may be shown."""
        running = self._processes.items()
        commands = {name: each["cmdline"].rstrip("\0").split("\0") for name, each in running}
        return {
            program: {
                name: secrecy.shown(name, value)
                for name, value in _flags(words).items()
                if value and not _NO_SETTING.fullmatch(name)
            }
            for program, words in (commands | self._static_pods).items()
        }

    @property
    def area(self) -> Area:
        area, host = Area(), self.node[host_share.HostShare]
        for name, process in self._processes.items():
            unit = self.node[units.Units].daemons[name]
            area.values |= {f"{name}.{key}": unit[key] for key in PROPERTIES if key in unit}
            for own, known in (
                (area.values, host_share.rlimits(process["limits"])),
                (area.given, host.rlimits),
                (area.ceilings, host.rlimit_ceilings),
            ):
                own |= {f"{name}.{key}": known[key] for key in _LIMITS if key in known}
            area.ceilings[f"{name}.TasksMax"] = str(host.tasks)
        return area


def _flags(words: list[str]) -> dict[str, str]:
    """A flag that is given twice may add up, so both values are kept."""
    found: dict[str, list[str]] = {}
    for at, word in enumerate(words):
        if re.match(r"--?[A-Za-z]", word):
            following = [each for each in words[at + 1 : at + 2] if not each.startswith("-")]
            ((name, value),) = processes.flags([f"--{word.lstrip('-')}", *following]).items()
            found.setdefault(name.replace("_", "-"), []).append(value)
    return {name: " ".join(filter(None, dict.fromkeys(values))) for name, values in found.items()}
