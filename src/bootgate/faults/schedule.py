"""Bring forward what a node would do hours or days after the run: its timers and cron jobs."""

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bootgate.core import events
from bootgate.core.converge import Condition, NotConverged, converge, scaled
from bootgate.core.errors import Explained
from bootgate.core.failure import Failure
from bootgate.faults import cron
from bootgate.node.runtime import RuntimePod
from bootgate.workloads.node import Node

_JOB_SECONDS, _HARM_SECONDS = 60, 8
# Updates would change the image under test, and a container's disks are its host's.
_LEFT_ALONE = re.compile(
    r"\b(apt|dnf|yum|zypper|snapd|fwupd|unattended|sysupdate|ostree|bootc|update-notifier|motd"
    r"|fstrim|e2scrub|xfs_scrub|mdcheck|mdadm|raid|btrfs|zfs|zfsutils|bootgate)(\b|_)"
)
_AGE = """
find /var/log/pods/*_"$1" /var/lib/kubelet/pods/"$1" /var/log/containers/"$2"_* \
    -exec touch -h -d '400 days ago' {} + 2>/dev/null
find /var/log/pods/*_"$1" -type f -mtime +365
"""
# It also goes by when a file was made, which cannot be changed, unless a rule says otherwise.
_TMPFILES = """systemd-tmpfiles --cat-config |
    awk '$6 ~ /^~?[0-9]/ { sub(/^~?/, "&aAmM:", $6) } { print }' | systemd-tmpfiles --clean -"""
# Only for a oneshot unit does `start` wait. Any other gets ten seconds, as it may be a daemon.
_START = """systemctl start -- "$unit"
show() { systemctl show --value --property=$1 -- "$unit"; }
for _ in $(seq 50); do [ "$(show SubState)" = running ] || break; sleep 0.2; done
[ "$(show Result)" = success ] && exit
code=$(show ExecMainStatus); systemctl reset-failed -- "$unit"
case $code in 127 | 203) echo "$unit: not found" >&2; exit 127 ;; esac; exit $((code ? code : 1))
"""
# Through a file, since what a job leaves running would hold a pipe open.
_LIMITED = """said=$(mktemp); timeout "$1" sh -c "$2" >/dev/null 2>"$said"; code=$?
tail -c 2000 "$said"; rm -f "$said"; exit $code"""
# What the shell says tells these from `command -v` and `grep`, which give the same codes.
_FLAWS = {
    127: (
        "not found|No such file|denied",
        "a program that it calls is missing, or not on its PATH",
    ),
    126: ("Permission denied|bad interpreter|format", "a program that it calls cannot be executed"),
    2: (r"\d: [Ss]yntax error", "its shell finds a syntax error in it"),
}
# By the namespace of a cluster's tests, since a test that is repeated finds the harm done.
_harm: dict[str, NotConverged] = {}


class _Job(NamedTuple):
    name: str
    script: str
    stdin: str = ""
    flaw: str = ""


def age_files(node: Node, pod: RuntimePod) -> None:
    """Make its logs and volumes look as if nothing had touched them for over a year."""
    with events.span("fault", f"age the files of {pod.name}", node=node.name):
        node.shell.run(_AGE, pod.sandbox().uid, pod.name, check=False)


def run_scheduled_jobs(node: Node, *spared: Condition) -> list[str]:
    """Run each once, now. After each, `spared` must be true, or that job is the one to blame.

    A job that can never run is a failure too. Any other may have failed only for being early.
    """
    __tracebackhide__ = True
    jobs, broken = [*_timers(node), *_cron_jobs(node)], {}
    earlier = _harm.pop(node.kit.namespace, None)
    try:
        _require(spared)
    except NotConverged as error:
        # What is harmed already is no job's doing, unless this test has run before.
        raise earlier or error from None
    for job in jobs:
        if flaw := job.flaw or _run(node, job):
            broken[job.name] = f"{job.name} can never run: {flaw}"
        try:
            _require(spared)
        except NotConverged as error:
            error.args = (f"after {job.name} had run on {node}, {error}",)
            error.failure |= Failure(nodes=(node.name,), job=job.name)
            _harm[node.kit.namespace] = error
            raise
    if broken:
        said = "\n".join(broken.values())
        failure = Failure("job-runs", (node.name,), seen=said)
        raise Explained(f"on {node}, {said}", failure=failure)
    return [job.name for job in jobs]


def _require(spared: Sequence[Condition]) -> None:
    __tracebackhide__ = True
    if spared:
        converge(*spared, timeout=_HARM_SECONDS)


def _run(node: Node, job: _Job) -> str:
    """Why it can never run, if that is so. Its output may be secret, and is not passed on."""
    with events.span("fault", f"run {job.name}", node=node.name):
        done = node.shell.run(
            _LIMITED,
            *(f"{scaled(_JOB_SECONDS):.0f}", job.script),
            stdin=job.stdin.encode(),
            timeout=_JOB_SECONDS + 10,
            check=False,
        )
    if done.code in _FLAWS and re.search(_FLAWS[done.code][0], done.stdout):
        return _FLAWS[done.code][1]
    if not done.ok:
        said = f"{job.name} was run ahead of its time, and ended with code {done.code}"
        events.record("warning", said, node=node.name)
    return ""


def _timers(node: Node) -> Iterator[_Job]:
    script = "systemctl list-units --type=timer --state=waiting,running --plain --no-legend"
    for line in node.shell.run(script).stdout.splitlines():
        name = node.unit(line.split()[0]).show("Unit")["Unit"]
        if name == "systemd-tmpfiles-clean.service":
            yield _Job(name, _TMPFILES)
        elif _is_run(name):
            yield _Job(name, f"unit={shlex.quote(name)}; {_START}")


def _cron_jobs(node: Node) -> Iterator[_Job]:
    lines = (node.shell.read("/etc/passwd") or b"").decode(errors="replace").splitlines()
    users = {line.partition(":")[0]: line for line in lines}
    for job in cron.jobs(node):
        if job.flaw:
            yield _Job(job.name, "", flaw=job.flaw)
        elif job.user not in users:
            # It may come from a directory, or be made at a machine's first boot.
            said = f"{job.name} was not run, since its user is not in /etc/passwd"
            events.record("warning", said, node=node.name)
        elif _is_run(job.command):
            yield _Job(job.name, job.script(users[job.user]), job.stdin)


def _is_run(what: str) -> bool:
    """anacron itself would run its table much later, and all of it."""
    return not (_LEFT_ALONE.search(what) or re.match(r"\S*anacron\b", what))
