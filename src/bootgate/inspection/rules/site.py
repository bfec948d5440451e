"""The image's own units and jobs: one that has failed, or one that acts on what pods rely on."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bootgate.core.failure import Wanted
from bootgate.inspection import logs, origins
from bootgate.inspection.case import Case
from bootgate.inspection.node_evidence import NodeEvidence
from bootgate.inspection.observation import Observation, cause, symptom
from bootgate.inspection.rules.traffic import LOST

_WITHOUT_A_KUBELET = (
    *("unit-not-running", "kubelet-config-invalid", "kubelet-exits", "runtime-exits"),
    *("kubelet-cannot-use-api", "manifest-missing", "node-silent", "node-not-ready"),
)
_KUBELET_MISSES_A_LOG = re.compile(r"(?:lstat|open) (/\S+\.log): no such file")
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
        "stops pods or their daemons",
        r"(systemctl .*(restart|stop|kill)|p?kill(all)?) .*(kubelet|containerd)|crictl .*(stop|rm)",
        ("pod-stays", "unit-stays"),
        ("restart-stops-pods",),
    ),
)


def failed_units(case: Case) -> Iterator[Observation]:
    for host in case.hosts:
        for name, unit in host.site_units.items():
            users = " ".join(unit.get(key, "") for key in ("RequiredBy", "BoundBy", "RequisiteOf"))
            held = [d for d in host.units if f"{d}.service" in users and not host.running_for(d)]
            if unit.get("ActiveState") == "failed" and (held or name in case.failure.units):
                yield _failed(host, name, unit, held)


def jobs(case: Case) -> Iterator[Observation]:
    """What they did may have healed, so they count only beside a failure that fits."""
    for host in case.hosts:
        for act in (each for each in _ACTS if case.wanted(*each.harms)):
            for job in origins.jobs(host):
                lines = list(filter(None, (host.quote(path, act.line) for path in job.files)))
                if lines:
                    summary = f"{job.title} {act.does}, at {origins.where(lines[0])}"
                    yield cause(
                        "job-interferes",
                        host,
                        summary,
                        *lines[:3],
                        explains=act.explains,
                        fits=True,
                        peers={other.name for other in case.hosts},
                    )


def deleted_logs(case: Case) -> Iterator[Observation]:
    for host in case.hosts if case.wanted("logs") else ():
        # The kubelet's rotation renames a log, and has the runtime close it, before it is deleted.
        gone = host.daemons.get("containerd.deleted-logs", "").split()
        if not gone and host.name in case.failure.nodes:
            gone = _KUBELET_MISSES_A_LOG.findall(case.failure.seen)
        if gone:
            summary = f"{len(gone)} log(s) of running pods were deleted"
            yield symptom("pod-logs-deleted", host, summary, *gone[:2], aside=True)


def _failed(host: NodeEvidence, name: str, unit: dict[str, str], held: list[str]) -> Observation:
    lines = logs.journal(host.text(f"journal/failed/{name}.log"))
    said = logs.last_words([x for x in lines if x.program != "systemd"]) or unit.get("Result")
    ties = [
        host.quote(path, rf"^(Requires|Requisite|BindsTo)=.*{re.escape(name)}")
        for daemon in held
        for path in host.units[daemon].get("DropInPaths", "").split()
    ]
    needed = f", and {held[0]}.service requires it" if held else ""
    return cause(
        "unit-failed",
        host,
        f"{name} ({unit.get('FragmentPath')}) has failed{needed}: {said}",
        origins.unit_line(host, unit, "ExecStart|What"),
        *ties,
        explains=_WITHOUT_A_KUBELET if held else (),
        aside=not held,
        permanent=bool(held),
    )


RULES = (failed_units, jobs, deleted_logs)
