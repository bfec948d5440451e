"""Bring forward what a node would do hours or days after the run: its timers and cron jobs."""

import re
import shlex
from collections.abc import Iterator
from contextlib import nullcontext
from typing import NamedTuple

from bootgate.cluster import cron, timed_jobs
from bootgate.core import events, scope
from bootgate.core.converge import Condition, converge, scaled
from bootgate.core.errors import Explained, HostError
from bootgate.core.failure import Failure
from bootgate.faults.harm import Witness
from bootgate.faults.image_removal import restoring_images
from bootgate.node.runtime import RuntimePod
from bootgate.workloads.node import Node

_JOB_SECONDS, _HARM_SECONDS = 60, 8
# The log is the proof. Other files may come and go meanwhile.
_AGE = """name=$1 log=$2; shift 2
find "$@" /var/log/containers/"$name"_* -exec touch -h -d '400 days ago' {} + 2>/dev/null
touch -c -d '400 days ago' "$log"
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
# What `age_files` has aged in the tests that are under way.
_aged: list[tuple[Node, list[str]]] = []


class _Job(NamedTuple):
    name: str
    script: str


def age_files(node: Node, pod: RuntimePod) -> None:
    """Make its logs and volumes look as if nothing had touched them for over a year."""
    converge(pod.is_running())
    container = pod.running()[0]
    status = pod.runtime.query("inspect", container.id)["status"]
    # An image may move both LOGS/NAMESPACE_NAME_UID and ROOT/pods/UID.
    paths = status["logPath"], *(mount["hostPath"] for mount in status["mounts"])
    folders = {own[0] for path in paths if (own := re.match(f".*?[/_]{container.uid}/", path))}
    words = [pod.name, status["logPath"], *folders]
    _aged.append((node, words))
    scope.defer(lambda: _aged.remove((node, words)))
    with events.span("fault", f"age the files of {pod.name}", node=node.name):
        _age(node, words)


def _age(node: Node, words: list[str]) -> None:
    if not (done := node.shell.run(_AGE, *words, check=False)).ok:
        raise HostError(f"a pod's log on {node} could not be aged: {done.stderr.strip()}")


def run_scheduled_jobs(node: Node, *spared: Condition) -> list[str]:
    """Run each once, now. After each, `spared` must be true, or that job is the one to blame.

    A job that lacks a program is a failure too. Any other may have failed only for being early.
    """
    __tracebackhide__ = True
    jobs, broken = [*_timers(node), *_cron_jobs(node)], {}
    witness = Witness(node, "had run", spared, _HARM_SECONDS)
    may_prune = any(job.script != _TMPFILES for job in jobs)
    has_no_registry = not node.shell.canary_namespace
    with restoring_images(node) if may_prune and has_no_registry else nullcontext():
        for job in jobs:
            # The witness has read the logs, and systemd-tmpfiles spares what was read lately.
            for words in [words for where, words in _aged if where is node]:
                _age(node, words)
            if flaw := _run(node, job):
                broken[job.name] = f"{job.name} can never run: {flaw}"
            witness.clear(job.name)
    if broken:
        said = "\n".join(broken.values())
        failure = Failure("job-runs", (node.name,), seen=said)
        raise Explained(f"on {node}, {said}", failure=failure)
    return [job.name for job in jobs]


def _run(node: Node, job: _Job) -> str:
    """Why it can never run, if that is so. Its output may be secret, and is not passed on."""
    with events.span("fault", f"run {job.name}", node=node.name):
        done = node.shell.run(
            timed_jobs.WITHOUT_UPKEEP + _LIMITED,
            *(f"{scaled(_JOB_SECONDS):.0f}", job.script),
            timeout=_JOB_SECONDS + 10,
            check=False,
        )
    if done.stdout.startswith(timed_jobs.NOT_SWITCHED_OFF):
        raise HostError(f"{done.stdout.strip()} on {node} to run its jobs: {done.stderr.strip()}")
    if done.code in _FLAWS and re.search(_FLAWS[done.code][0], done.stdout):
        return _FLAWS[done.code][1]
    if not done.ok:
        said = f"{job.name} was run ahead of its time, and ended with code {done.code}"
        events.record("warning", said, node=node.name)
    return ""


def _timers(node: Node) -> Iterator[_Job]:
    for name in timed_jobs.services(node):
        if name == "systemd-tmpfiles-clean.service":
            yield _Job(name, _TMPFILES)
        elif timed_jobs.may_run(name):
            yield _Job(name, f"unit={shlex.quote(name)}; {_START}")


def _cron_jobs(node: Node) -> Iterator[_Job]:
    """Those that cron would run."""
    for job in cron.jobs(node.shell.run):
        if job.flaw:
            continue
        is_mixed = timed_jobs.is_partly_upkeep(job.command)
        command = timed_jobs.without_upkeep(job.command) if is_mixed else job.command
        if not timed_jobs.may_run(command):
            if is_mixed:
                why = "it also updates packages or maintains disks, so it was not run"
                events.record("not-covered", f"the cron job {job.name}", detail=why)
        elif job.account:
            yield _Job(job.name, job.script)
        else:
            said = f"{job.name} was not run, since its user does not exist yet"
            events.record("warning", said, node=node.name)
