"""The image's own units and jobs: one that has failed, or one that acts on what pods rely on."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bootgate.core.failure import Wanted
from bootgate.inspection import logs, origins
from bootgate.inspection.case import Case
from bootgate.inspection.catalog import define, rule
from bootgate.inspection.observation import Observation, cause, symptom
from bootgate.inspection.rules.traffic import LOST
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.boot import Boot
from bootgate.inspection.subjects.files import Files
from bootgate.inspection.subjects.journal import Journal
from bootgate.inspection.subjects.processes import Processes
from bootgate.inspection.subjects.units import Units

define("""
job-cannot-run, unit 22: A timer or a cron job lacks its program or its user, or cron refuses its
    table.
    Fix: Install the program or set PATH in the table; only root may write to a system table.
unit-failed, unit 5: A unit of the image has failed. The kubelet or containerd requires it, or the
    failure names it.
    Fix: Fix what the unit's own output names, at a second boot too.
job-interferes, unit 20: A timer, a cron job or a service flushes the firewall, removes logs or
    files of pods, or stops them, and the failure fits that.
    Fix: Have the job spare what Kubernetes and the CNI own, or disable it.
pod-logs-deleted, runtime 70: containerd writes to pod logs that were deleted.
    Fix: Find what cleans /var/log, and have it spare /var/log/pods.
""")

_WITHOUT_A_KUBELET = (
    *("unit-not-running", "kubelet-config-invalid", "kubelet-exits", "runtime-exits"),
    *("kubelet-cannot-use-api", "manifest-missing", "node-silent", "node-not-ready"),
)
_MISSING_LOG = re.compile(r"(?:lstat|open) (/\S+\.log): no such file")
_REMOVES = r"(\b(find|rm|truncate|mv)\b.*|^[qQdDerR]!? +)"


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
        r"(?<![\w-])p?kill(all)? (?!-(s )?(SIG)?(0|HUP|USR))|\b(crictl|ctr) .*\b(stop|rm|kill)",
        ("pod-stays",),
        ("pod-crashes", "static-pod-exits", "addon-exits"),
    ),
)


@rule()
def failed_units(case: Case) -> Iterator[Observation]:
    for host in case.hosts:
        named = case.failure.units if host.name in case.failure.nodes else ()
        # The failure has seen them fail, even if the evidence lacks them.
        unread: dict[str, dict[str, str]] = {
            n: {} for n in named if n.removesuffix(".service") not in ("kubelet", "containerd")
        }
        for name, unit in (unread | host[Units].site).items():
            users = " ".join(unit.get(key, "") for key in ("RequiredBy", "BoundBy", "RequisiteOf"))
            held = [
                d
                for d in host[Units].daemons
                if f"{d}.service" in users and not host[Units].running_for(d)
            ]
            # What the failure names may only have waited for this one.
            stopped = unit.get("ActiveState") == "failed" and (held or {*named} & {*users.split()})
            if stopped or name in unread:
                yield _failed(host, name, unit, held)


@rule()
def jobs(case: Case) -> Iterator[Observation]:
    """What they did may have healed, so they count only beside a failure that fits."""
    failure, everyone = case.failure, {host.name for host in case.hosts}
    # Somebody answered, and said no.
    refused = failure.status or case.saw("connection refused")
    for host in case.hosts if failure.job or not refused else ():
        acts = [each for each in _ACTS if case.wanted(*each.harms)]
        caught = failure.job and host.name in failure.nodes and not case.wanted("job-runs")
        found = [
            cause(
                "job-interferes",
                host,
                f"{job.title} {act.does}, at {origins.where(lines[0])}",
                *lines[:3],
                explains=act.explains,
                fits=True,
                peers=everyone,
            )
            for act in acts
            for job in origins.jobs(host)
            if (
                caught and job.name == failure.job.partition(":")[0] if failure.job else job.repeats
            )
            if (
                lines := list(
                    filter(None, (host[Files].quote(path, act.line) for path in job.files))
                )
            )
        ]
        if caught and not found:
            summary = f"pods were unharmed until {failure.job} was run"
            explains = tuple(id_ for act in acts for id_ in act.explains)
            found = [
                cause(
                    "job-interferes",
                    host,
                    summary,
                    failure.seen,
                    explains=explains,
                    fits=True,
                    peers=everyone,
                )
            ]
        yield from found


@rule()
def scheduled_jobs(case: Case) -> Iterator[Observation]:
    if case.wanted("job-runs"):
        yield cause(
            "job-cannot-run", case.failure.nodes[0], *case.failure.seen.splitlines(), fits=True
        )


@rule()
def deleted_logs(case: Case) -> Iterator[Observation]:
    for host in case.hosts if case.wanted("logs") else ():
        # The kubelet's rotation renames a log, and has the runtime close it, before it is deleted.
        gone = host[Processes].daemons.get("containerd.deleted-logs", "").split()
        if not gone and host.name in case.failure.nodes:
            gone = _MISSING_LOG.findall(case.failure.seen)
        if gone:
            summary = f"{len(gone)} log(s) of running pods were deleted"
            yield symptom("pod-logs-deleted", host, summary, *gone[:2], aside=True)


def _failed(host: Snapshot, name: str, unit: dict[str, str], held: list[str]) -> Observation:
    lines = host[Boot].log(name)
    lines = lines or [x for x in host[Journal].lines["system"] if x.text.startswith(f"{name}: ")]
    said = logs.last_words([x for x in lines if x.program != "systemd"]) or logs.last_words(lines)
    ties = [
        host[Files].quote(path, rf"^(Requires|Requisite|BindsTo)=.*{re.escape(name)}")
        for daemon in held
        for path in host[Units].daemons[daemon].get("DropInPaths", "").split()
    ]
    needed = f", and {held[0]}.service requires it" if held else ""
    file = f" ({unit['FragmentPath']})" if unit.get("FragmentPath") else ""
    waited = unit.get("ActiveState") == "inactive"
    how = "was never started" if waited else "has failed"
    return (symptom if waited else cause)(
        "unit-failed",
        host,
        f"{name}{file} {how}{needed}" + f": {said}" * bool(said),
        origins.unit_line(host, unit, "ExecStart|What"),
        *ties,
        explains=_WITHOUT_A_KUBELET if held else (),
        fits=not held,
        permanent=bool(held),
    )
