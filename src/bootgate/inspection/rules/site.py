"""The image's own units and jobs: one that has failed, or one that acts on what pods rely on."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bootgate.core.failure import Wanted
from bootgate.inspection import logs
from bootgate.inspection.diagnosis import origins, unit_verdicts
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import CATALOG, Observation, cause, define, node_rule, rule, symptom
from bootgate.inspection.rules import containers, routes
from bootgate.inspection.rules.traffic import LOST
from bootgate.inspection.rules.units import restart_stopped_pods
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.boot import Boot
from bootgate.inspection.subjects.files import Files
from bootgate.inspection.subjects.journal import Journal
from bootgate.inspection.subjects.processes import Processes
from bootgate.inspection.subjects.units import DAEMONS, Units

define("""
needs-a-machine, unit 4: The kubelet or containerd cannot start without something that no container
    has, such as a disk or a kernel module.
    Fix: Test this image on virtual machines, or on your own hosts.
unit-failed, unit 5: A unit of the image has failed. The kubelet or containerd requires it, or the
    failure names it.
    Fix: Fix what the unit's own output names, at a second boot too.
job-interferes, unit 20: A timer, a cron job or a service flushes the firewall, removes logs or
    files of pods, or stops them, and the failure fits that or came just after it ran.
    Fix: Have the job spare what Kubernetes and the CNI own, or disable it.
watchdog-does-not-heal, unit 21: The image has a watchdog for the kubelet or containerd, and it does
    not restart one that hangs.
    Fix: Give its check a timeout, and have it restart the unit when the check fails.
pod-logs-deleted, runtime 70: containerd writes to pod logs that were deleted.
    Fix: Find what cleans /var/log, and have it spare /var/log/pods.
""")

_WITHOUT_A_KUBELET = (
    *("unit-not-running", "kubelet-config-invalid", "kubelet-exits", "runtime-exits"),
    *("kubelet-cannot-use-api", "manifest-missing", "node-silent", "node-not-ready"),
)
_WAS_KILLED = rf"code ({'|'.join(map(str, containers.KILLED))})\b"
_MISSING_LOG = re.compile(r"(?:lstat|open) (/\S+\.log): no such file")
# A command, or a rule of systemd-tmpfiles that removes or has an age.
_REMOVES = (
    r"(\b(rm|truncate|mv|find(?=.*(delete|rm|truncate|gzip)))\b.*"
    r"|^[DrR]!? +|^[qQde]!? +(?=(\S+\s+){4}\S*\d))"
)


class _Act(NamedTuple):
    does: str
    # The line of a script that does it.
    line: str
    # What can fail for it, and what the other rules then see.
    harms: tuple[Wanted, ...]
    explains: tuple[str, ...] = ()


_ACTS = (
    _Act(
        "erases the rules of kube-proxy and the CNI",
        r"flush ruleset|ip6?tables\S* .*(-F|--flush) *($|[;&|]|-t |PRE|POST|OUT|FORW)"
        r"|ip6?tables\S*-restore(?!.* (-n|--noflush)\b)|firewall-cmd --complete-reload",
        ("traffic", "denial"),
        ("service-rules-missing", "policy-not-enforced", *LOST),
    ),
    _Act(
        "removes the logs of running pods",
        rf"{_REMOVES}/var/log(/pods|/containers|/?\*?(\s|$))",
        ("logs",),
        ("pod-logs-deleted",),
    ),
    _Act(
        "removes files that running pods use",
        rf"{_REMOVES}/var/lib/(kubelet|containerd|cni)",
        ("files",),
        ("volume-not-mounted", "pod-network-fails"),
    ),
    _Act(
        "restarts the kubelet or containerd",
        r"(systemctl .*(restart|stop|kill)|p?kill(all)?) .*(kubelet|containerd)",
        ("unit-stays",),
    ),
    _Act(
        "kills processes or stops containers",
        r"^(?=.*(kube|containerd|runc|/proc/|xargs|pgrep)).*(?<![\w-])p?kill(all)?\b"
        r"(?! -(s )?(SIG)?(0|HUP|USR))|\b(crictl|ctr) .*\b(stop|rm|kill)",
        ("pod-stays",),
        ("pod-crashes", "static-pod-exits", "addon-exits"),
    ),
)


@node_rule(lambda case, _: case.about.stage is None)
def daemons_that_need_a_machine(case: Case, host: Snapshot) -> Iterator[Observation]:
    """Only at the first boot: a daemon that has once run in this container needs none."""
    verdicts = unit_verdicts.judge(host)
    for name in DAEMONS:
        verdict = verdicts.get(f"{name}.service")
        if verdict and verdict.kind == "not covered" and not host[Units].running_for(name):
            summary = f"{name}.service cannot start in a container, since {verdict.why}"
            explains = ("unit-failed", *_WITHOUT_A_KUBELET)
            yield cause("needs-a-machine", host, summary, explains=explains, permanent=True)


@node_rule()
def failed_units(case: Case, host: Snapshot) -> Iterator[Observation]:
    units, verdicts = host[Units], unit_verdicts.judge(host)
    named = {*case.failure.units} - {*DAEMONS, *(f"{name}.service" for name in DAEMONS)}
    named = set() if case.wanted("job-runs") else named
    # Where the evidence lacks a unit, the failure's word for it is taken.
    known = {*verdicts} if host[Boot].troubles else named
    for name in sorted({*units.site, *named}):
        unit = units.site.get(name, {})
        users = " ".join(unit.get(key, "") for key in ("RequiredBy", "BoundBy", "RequisiteOf"))
        held = [d for d in DAEMONS if f"{d}.service" in users and not units.running_for(d)]
        # What the failure names may only have waited for this one.
        blocks = unit.get("ActiveState") == "failed" and (held or named & {*users.split()})
        if blocks or (name in named & known and host.name in case.failure.nodes):
            yield _failed(host, name, held, verdicts[name].why if name in verdicts else "")


@rule()
def jobs(case: Case) -> Iterator[Observation]:
    """What they did may have healed, so they count only beside a failure that fits."""
    acts, caught = [each for each in _ACTS if case.wanted(*each.harms)], case.failure.job
    explains = tuple(id_ for act in acts for id_ in act.explains)
    blame = functools.partial(
        cause, "job-interferes", explains=explains, fits=True, peers=case.everyone
    )
    if caught and (host := case.host(case.failure.nodes[0])):
        own = [job for job in origins.jobs(host) if job.name == caught.partition(":")[0]]
        if case.wanted("heals"):
            daemon = case.failure.units[0]
            lines = (host[Files].quote(p, "systemctl|kill") for job in own for p in job.files)
            summary = f"{caught} watches {daemon}, and did not restart it when it hung"
            yield cause("watchdog-does-not-heal", host, summary, *lines, fits=True)
            return
        if any(each.fits for each in routes.managed_links(case, host)):
            return
        unread = (f"pods were unharmed until {caught} {_deed(case, host)}", case.failure.seen)
        # Pods worked just before it ran, so what is broken above the units is its doing.
        since = tuple(id_ for id_ in CATALOG if CATALOG[id_].layer not in ("machine", "unit"))
        since += ("folder-read-only", "unit-not-running", "restart-stops-pods")
        yield blame(host, *next(_doings(host, own, acts, stopped=True), unread), explains=since)
    # If somebody answered and said no, nothing was lost.
    elif not (case.failure.status or case.saw("connection refused")):
        killed = case.wanted("pod-stays")
        if killed and restart_stopped_pods(case):
            return
        for host in case.hosts:
            repeating = (job for job in origins.jobs(host) if job.repeats)
            for said in _doings(host, repeating, acts):
                yield blame(host, *said, mentioning=_WAS_KILLED if killed else "")


def _deed(case: Case, host: Snapshot) -> str:
    if case.failure.units:
        return f"found {case.failure.units[0]} out of order"
    unit = host[Units].site.get(case.failure.job, {})
    stays = unit.get("ActiveState") == "active" and ".timer" not in unit.get("TriggeredBy", "")
    return "was restarted" if stays or case.failure.job == "systemd" else "was run"


def _doings(
    host: Snapshot, jobs: Iterable[origins.Job], acts: list[_Act], *, stopped: bool = False
) -> Iterator[tuple[str, ...]]:
    """For each job that does one of these, a summary and its lines."""
    for job, act in itertools.product(jobs, acts):
        quoted = (host[Files].quote(path, act.line) for path in job.files)
        # What a unit does as it stops or reloads has not been done while it runs.
        if lines := [
            x for x in quoted if x and (stopped or not re.search(": Exec(Stop|Reload)", x))
        ]:
            yield f"{job.title} {act.does}, at {origins.where(lines[0])}", *lines[:3]


@node_rule(lambda case, _: case.wanted("logs"))
def deleted_logs(case: Case, host: Snapshot) -> Iterator[Observation]:
    # The kubelet's rotation renames a log, and has the runtime close it, before it is deleted.
    gone = host[Processes].daemons.get("containerd.deleted-logs", "").split()
    if not gone and host.name in case.failure.nodes:
        gone = _MISSING_LOG.findall(case.failure.seen)
    if gone:
        summary = f"{len(gone)} log(s) of running pods were deleted"
        yield symptom("pod-logs-deleted", host, summary, *gone[:2], aside=True)


def _failed(host: Snapshot, name: str, held: list[str], verdict: str) -> Observation:
    unit, lines = host[Units].site.get(name, {}), host[Boot].log(name)
    lines = lines or [x for x in host[Journal].lines["system"] if x.text.startswith(f"{name}: ")]
    said = logs.last_words([x for x in lines if x.program != "systemd"]) or logs.last_words(lines)
    tie = rf"(Requires|Requisite|BindsTo)(?==.*{re.escape(name)})"
    ties = [origins.unit_line(host, host[Units].daemons.get(daemon, {}), tie) for daemon in held]
    summary = f"{name} ({unit['FragmentPath']})" if unit.get("FragmentPath") else name
    summary += f", which {held[0]}.service requires," if held else ""
    summary += f" {verdict or f'has failed: {said}'}".removesuffix(": ")
    return (symptom if unit.get("ActiveState") == "inactive" and not verdict else cause)(
        "unit-failed",
        host,
        summary,
        origins.unit_line(host, unit, "ExecStart|What"),
        *ties,
        explains=_WITHOUT_A_KUBELET if held else (),
        fits=not held,
        permanent=bool(held),
    )
