"""The folders that Kubernetes writes to and runs programs from, and what the image does to them."""

import re
from collections.abc import Iterator

from bootgate.inspection import logs
from bootgate.inspection.diagnosis import origins
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import Observation, cause, define, node_rule, suspect
from bootgate.inspection.rules.machine import ERRORS
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.files import Files
from bootgate.inspection.subjects.journal import Journal
from bootgate.inspection.subjects.mounts import Mount, Mounts, holding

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
# For a table that could not be read.
_ROOT = Mount("/", frozenset(), "")
_REFUSED = re.compile(
    r"\b(?:open|mkdir|mkdirat|rename|symlink|remove|unlinkat)(?: \S+)? (/[\w./-]+): "
    r"(operation not permitted|permission denied)"
)


@node_rule()
def mounts(case: Case, host: Snapshot) -> Iterator[Observation]:
    table = [_ROOT, *host[Mounts].table]
    below = (each.path for each in table if each.path.startswith(_WRITTEN))
    for folder in dict.fromkeys((*_WRITTEN, *_SOMETIMES_WRITTEN, *below)):
        mount = holding(table, folder)
        if "ro" in mount.flags:
            # A whole system that is read-only may keep these folders elsewhere.
            sure = folder in _WRITTEN and mount.path != "/"
            fits = not sure and case.saw(rf"{re.escape(folder)}\S*: read-only")
            said = _told(host, mount.path, "is mounted read-only", r"\bro\b|mount -r|--read-only")
            yield (cause if sure or fits else suspect)(
                "folder-read-only",
                host,
                *said,
                explains=ERRORS,
                mentioning="read-only",
                permanent=sure,
                fits=fits,
            )
        if "noexec" in mount.flags and folder in _EXECUTED:
            said = _told(host, mount.path, "is mounted noexec", "noexec")
            fits, explains = case.saw("exec.*permission denied"), (*ERRORS, "cni-plugin-broken")
            yield (cause if fits else suspect)(
                "folder-noexec", host, *said, explains=explains, mentioning="denied", fits=fits
            )


@node_rule(lambda case, _: case.is_of_a_failure)
def refusals(case: Case, host: Snapshot) -> Iterator[Observation]:
    """They run as root, so only an attribute or a security module can refuse them."""
    lines = (*host[Journal].lines["kubelet"], *host[Journal].lines["containerd"])
    refused = [m for x in lines if host.now - x.time < 60 if (m := _REFUSED.search(x.text))]
    for folder in (*_WRITTEN, *_SOMETIMES_WRITTEN):
        if len(inside := [m for m in refused if f"{m[1]}/".startswith(f"{folder}/")]) > 1:
            said = _told(host, folder, "takes no writes", r"\b(chattr|chmod|chown|setfacl)\b")
            said, error = (*said, logs.plain(inside[-1].string)), inside[-1][2]
            yield suspect("folder-locked", host, *said, explains=ERRORS, mentioning=error)
            break


def _told(host: Snapshot, folder: str, state: str, verbs: str) -> tuple[str, ...]:
    """A summary, and the lines of the job that names the folder and does that to it."""
    named, quote = rf"{re.escape(folder)}/?(?![\w./-])", host[Files].quote
    for job in origins.jobs(host):
        for path in job.files:
            if (place := quote(path, named)) and (act := quote(path, verbs)):
                return (
                    f"{folder} {state}; {job.title} does that, at {origins.where(act)}",
                    act,
                    place,
                )
    return f"{folder} {state}", quote("/etc/fstab", named)
