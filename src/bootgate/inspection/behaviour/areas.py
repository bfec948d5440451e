"""Which subjects make up each area of a node's behaviour."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bootgate.inspection.behaviour import kernel
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subject import Subject
from bootgate.inspection.subjects import mounts
from bootgate.inspection.subjects.access import Access, Ports
from bootgate.inspection.subjects.accounts import Accounts
from bootgate.inspection.subjects.configuration import Configuration
from bootgate.inspection.subjects.daemons import Daemons
from bootgate.inspection.subjects.firewall import Firewall
from bootgate.inspection.subjects.host_share import HostShare
from bootgate.inspection.subjects.kubelet_settings import KubeletSettings, NodeObject
from bootgate.inspection.subjects.permissions import Permissions
from bootgate.inspection.subjects.pod_view import PodView
from bootgate.inspection.subjects.programs import Tools
from bootgate.inspection.subjects.runtime import RuntimeSettings
from bootgate.inspection.subjects.services import DAEMONS, Services
from bootgate.inspection.subjects.sysctls import Sysctls
from bootgate.inspection.subjects.units import Units
from bootgate.report.behaviour import Area

KUBELET, CONTAINERD = DAEMONS


class Recipe(NamedTuple):
    make: Callable[[Snapshot], Area]
    subjects: tuple[type[Subject], ...]
    # Beside the sources that it names itself. A unit stands for its files too.
    sources: dict[str, list[str]] = {}  # noqa: RUF012


def _area_of(subject: type[Any], sources: dict[str, list[str]] | None = None) -> Recipe:
    return Recipe(lambda node: node[subject].area, (subject,), sources or {})


def _flags(node: Snapshot) -> Area:
    area, kubelet = Area(), node[KubeletSettings]
    for program, flags in node[Daemons].flags.items():
        for flag, value in flags.items():
            if program == "kubelet" and kubelet.shows(flag, value):
                continue
            area.values[name := f"{program}.{flag}"] = value
            if program == "kubelet" and (paths := kubelet.files_that_set(f"--{flag}")):
                area.sources[name] = paths
            elif program == "containerd":
                area.sources[name] = [CONTAINERD]
    return area


def _mounts(node: Snapshot) -> Area:
    folders, given = node[mounts.Mounts].folders, node[HostShare].mounts
    return Area(
        values={path: mount.restrictions for path, mount in folders.items()},
        given={path: mounts.holding(given, path).restrictions for path in folders if given},
    )


def _units(node: Snapshot) -> Area:
    every = node[Units].all.items()
    running = {n for n, unit in every if n.endswith(".service") and unit["SubState"] == "running"}
    values = {name: "running" if name in running else "enabled" for name in node[Units].enabled}
    return Area(values=values, sources={name: [name] for name in values})


def _present(names: list[str]) -> Area:
    return Area(values=dict.fromkeys(names, "present"))


# An area whose names or values come to mean something else gets a new name here, so that an
# older baseline is said not to compare.
AREAS = {
    "host": _area_of(HostShare),
    "kubelet": _area_of(KubeletSettings, {"*": [KUBELET]}),
    "runtime": _area_of(RuntimeSettings),
    "flag": Recipe(_flags, (KubeletSettings,), {"kubelet.*": [KUBELET]}),
    "node": _area_of(NodeObject, {"*": [KUBELET]}),
    "pod": Recipe(
        lambda node: node[PodView].area, (PodView, Sysctls), {"*": [CONTAINERD, KUBELET]}
    ),
    "daemon": _area_of(Daemons, {"kubelet.*": [KUBELET], "containerd.*": [CONTAINERD]}),
    "mount": Recipe(_mounts, (mounts.Mounts, HostShare), {"*": ["/etc/fstab"]}),
    "sysctl": Recipe(kernel.sysctls, (Sysctls, HostShare)),
    "firewall": Recipe(lambda node: _present(node[Firewall].own), (Firewall,)),
    "unit": Recipe(_units, (Units,)),
    "service": _area_of(Services),
    "setting": _area_of(Configuration),
    "program": Recipe(lambda node: _present(node[Tools].present), (Tools,)),
    "port": _area_of(Ports),
    "access": _area_of(Access, {"kubelet*": [KUBELET], "containerd*": [CONTAINERD]}),
    "account": Recipe(lambda node: node[Accounts].accounts, (Accounts,)),
    "sudo": Recipe(lambda node: node[Accounts].sudo, (Accounts,)),
    "ssh": Recipe(lambda node: node[Accounts].ssh, (Accounts,)),
    "privilege": Recipe(lambda node: node[Permissions].privileges, (Permissions,)),
    "mode": Recipe(
        lambda node: node[Permissions].modes,
        (Permissions,),
        {"/var/lib/kubelet*": [KUBELET], "/run/containerd*": [CONTAINERD]},
    ),
}
