"""The folders that Kubernetes writes to and runs programs from, and what the image does to them."""

import re
from collections.abc import Iterator

from bootgate.inspection import logs, origins
from bootgate.inspection.case import Case
from bootgate.inspection.catalog import define, rule
from bootgate.inspection.observation import Observation, cause, suspect
from bootgate.inspection.rules.machine import ERRORS
from bootgate.inspection.subjects.journal import Journal
from bootgate.inspection.subjects.mounts import Mounts

define("""
folder-read-only, machine 20: A folder that Kubernetes writes to is mounted read-only.
    Fix: Mount it writable.
folder-locked, machine 21: The kubelet or containerd may not write in a folder of its own.
    Fix: Take the immutable attribute, or the rule that forbids it, off that folder.
folder-noexec, machine 22: A program cannot be executed, and volumes, images or CNI plugins lie on a
    noexec mount.
    Fix: Mount that folder without noexec.
""")

_WRITTEN = (
    *("/var/lib/kubelet", "/var/lib/kubelet/pods", "/var/lib/containerd", "/var/lib/cni"),
    *("/var/lib/etcd", "/var/log/pods", "/run/containerd"),
)
_SOMETIMES_WRITTEN = ("/etc/kubernetes", "/etc/cni/net.d", "/opt/cni/bin", "/var/log/containers")
_EXECUTED = ("/var/lib/kubelet/pods", "/var/lib/containerd", "/opt/cni/bin")
_REFUSED = re.compile(
    r"\b(?:open|mkdir|mkdirat|rename|symlink|remove|unlinkat)(?: \S+)? (/[\w./-]+): "
    r"(operation not permitted|permission denied)"
)


@rule()
def mounts(case: Case) -> Iterator[Observation]:
    for host in case.hosts:
        table = {each.path: each.flags for each in host[Mounts].table}
        for folder in (*_WRITTEN, *_SOMETIMES_WRITTEN):
            above = (each for each in table if f"{folder}/".startswith(f"{each.rstrip('/')}/"))
            options = table.get(mount := max(above, key=len, default=""), frozenset())
            if "ro" in options:
                # A whole system that is read-only may keep these folders elsewhere.
                sure = folder in _WRITTEN and mount != "/"
                by, lines = origins.acting_on(host, mount, r"\bro\b|mount -r|--read-only")
                summary = f"{mount} is mounted read-only{by}"
                yield (cause if sure else suspect)(
                    "folder-read-only",
                    host,
                    summary,
                    *lines,
                    explains=ERRORS,
                    mentioning="read-only",
                    permanent=sure,
                )
            if "noexec" in options and folder in _EXECUTED:
                by, lines = origins.acting_on(host, mount, "noexec")
                summary, fits = (
                    f"{mount} is mounted noexec{by}",
                    case.saw("exec.*permission denied"),
                )
                yield (cause if fits else suspect)(
                    "folder-noexec",
                    host,
                    summary,
                    *lines,
                    explains=(*ERRORS, "cni-plugin-broken"),
                    mentioning="permission denied",
                    fits=fits,
                )


@rule()
def refusals(case: Case) -> Iterator[Observation]:
    """They run as root, so only an attribute or a security module can refuse them."""
    for host in case.hosts if case.is_of_a_failure else ():
        lines = (*host[Journal].lines["kubelet"], *host[Journal].lines["containerd"])
        refused = [m for x in lines if host.now - x.time < 60 if (m := _REFUSED.search(x.text))]
        for folder in (*_WRITTEN, *_SOMETIMES_WRITTEN):
            if len(inside := [m for m in refused if f"{m[1]}/".startswith(f"{folder}/")]) > 1:
                by, places = origins.acting_on(host, folder, r"\b(chattr|chmod|chown|setfacl)\b")
                summary = f"{folder} takes no writes{by}"
                yield suspect(
                    "folder-locked",
                    host,
                    summary,
                    logs.plain(inside[-1].string),
                    *places,
                    explains=ERRORS,
                    mentioning=inside[-1][2],
                )
                break
