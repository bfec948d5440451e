"""The units of the kubelet and containerd: loaded, started, and staying up."""

import itertools
import re
from collections.abc import Iterator

from bootgate.inspection import logs
from bootgate.inspection.diagnosis import origins
from bootgate.inspection.diagnosis.case import Case, is_a_tests
from bootgate.inspection.rule import Observation, cause, define, node_rule, rule, suspect, symptom
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.files import KUBELET_CONFIG, Files
from bootgate.inspection.subjects.journal import Journal
from bootgate.inspection.subjects.kubelet import Kubelet
from bootgate.inspection.subjects.machine import Machine
from bootgate.inspection.subjects.pods import Container, Pods
from bootgate.inspection.subjects.processes import Processes
from bootgate.inspection.subjects.programs import Programs
from bootgate.inspection.subjects.sockets import Sockets
from bootgate.inspection.subjects.units import DAEMONS, Units

define("""
unit-masked, unit 25: The kubelet's or containerd's unit is masked.
    Fix: Run `systemctl unmask` on the unit, then start it.
unit-invalid, unit 30: The unit does not exist, or systemd rejects one of its settings.
    Fix: Restore the unit's file, or fix its drop-in; then reload systemd.
version-skew, unit 40: The kubelet and kubeadm are of different minor releases.
    Fix: Install a kubelet and a kubeadm of the same minor release.
unit-limited, unit 50: A failing unit has a very low limit on tasks, memory, files or CPU.
    Fix: Raise or remove the limit in the unit's drop-in.
restart-stops-pods, unit 55: Running containers were ended just as the kubelet or containerd
    restarted.
    Fix: Set KillMode=process under [Service], and remove any hook that stops containers.
unit-not-running, unit 60: The unit is stopped, skipped by a condition, or stuck starting.
    Fix: Start and enable the unit; `systemctl status` shows what holds it.
unit-not-enabled, unit 65: The unit does not start at boot.
    Fix: Run `systemctl enable` on the unit in the image.
runtime-exits, runtime 20: containerd exits. Its own error is shown.
    Fix: Fix what containerd's error names.
kubelet-exits, kubelet 20: The kubelet exits. Its own error is shown, with the line of any setting
    that it names.
    Fix: Fix the flag, setting or file that the kubelet's error names.
""")

_EXITS = {"kubelet": "kubelet-exits", "containerd": "runtime-exits"}
_ENDED = re.compile(r"Failed with result|Scheduled restart job")
_OVER = re.compile(r"Failed with result|Deactivated successfully")
_BEGUN = re.compile(r"Scheduled restart job|^Starting |^Stopped ")
_SYSTEMD_SAYS = re.compile(
    r"Failed (at step|to (load|locate|execute|spawn|run))|Unable to locate|process exited"
    r"|timed out|OOM|Refusing|condition|Dependency failed|Assertion failed"
)
_STARVED = (
    *("sandbox-fails", "container-not-created", "pod-not-started"),
    *("runtime-not-answering", "node-silent", "node-not-ready"),
)
_KILLED = ("static-pod-exits", "addon-exits")
_CANNOT_EXECUTE = "203"
_STARTING_SECONDS, _HOOK_SECONDS = 20, 10


@node_rule()
def states(case: Case, host: Snapshot) -> Iterator[Observation]:
    for name, unit in host[Units].daemons.items():
        if unit["LoadState"] != "loaded":
            continue
        if unit.get("FreezerState", "running") != "running":
            summary = f"{name}.service is frozen"
            yield cause("process-stopped", host, summary, permanent=True)
        elif name == "containerd" or case.kubelet_is_due(host):
            yield from _exits(host, name, unit) or _not_running(case, host, name, unit)


@node_rule()
def limits(case: Case, host: Snapshot) -> Iterator[Observation]:
    for name, unit in host[Units].daemons.items():
        explains = (_EXITS[name], *_STARVED)
        tight = {"TasksMax": 200, "MemoryMax": 200 << 20, "LimitNOFILE": 1000}
        for key, least in tight.items():
            if unit.get(key, "").isdigit() and int(unit[key]) < least:
                summary = f"{name}.service has {key}={unit[key]}, which is too little"
                yield suspect(
                    "unit-limited",
                    host,
                    summary,
                    origins.unit_line(host, unit, key),
                    explains=explains,
                )
        used, most = (unit.get(key, "") for key in ("TasksCurrent", "TasksMax"))
        if used.isdigit() and most.isdigit() and 0.9 * int(most) < int(used) <= int(most):
            summary = f"{name}.service has {used} of the {most} tasks that it may have"
            source = origins.unit_line(host, unit, "TasksMax")
            yield cause("unit-limited", host, summary, source, explains=explains, aside=True)
        if re.fullmatch(r"\d{1,2}(\.\d+)?ms|\d+us", unit.get("CPUQuotaPerSecUSec", "")):
            summary = f"{name}.service may use {unit['CPUQuotaPerSecUSec']} of CPU a second"
            source = origins.unit_line(host, unit, "CPUQuota")
            yield suspect("unit-limited", host, summary, source, explains=explains)


@node_rule(lambda case, _: case.is_of_a_failure and case.reached("standalone"))
def restarts(case: Case, host: Snapshot) -> Iterator[Observation]:
    """It fixes itself, so it counts only as the cause of a failure."""
    booted = host[Processes].age("1")
    for name, unit in host[Units].daemons.items():
        lasted, mode = host[Units].running_for(name), unit.get("KillMode", "process")
        if not 0 < lasted < min(booted - 30, 600 if case.wanted("pod-stays") else 180):
            continue
        if name == "containerd" and mode not in ("process", "none"):
            line = origins.unit_line(host, unit, "KillMode")
            summary = f"{name} took its containers with it when it restarted, since its unit "
            summary += f"has KillMode={mode}; see {line or unit.get('FragmentPath')}"
            yield cause("restart-stops-pods", host, summary, explains=_KILLED)
            continue
        started, late_hook = host.now - lasted, origins.unit_line(host, unit, "ExecStartPost")
        afterwards = [
            each
            for each in _ended_between(host, started, started + case.scaled(_HOOK_SECONDS))
            if case.has_failed(host, each.pod) or not is_a_tests(each.namespace)
        ]
        if late_hook and afterwards and case.wanted("pod-stays"):
            summary = f"{len(afterwards)} container(s) ended just after {name} restarted: "
            yield cause(
                "restart-stops-pods", host, summary + afterwards[0].title, late_hook, fits=True
            )
        elif ended := _ended_between(host, started - 8, started + 2):
            # Tests end some of their own pods around a restart, and keep others.
            older = [c for c in host[Pods].containers if c.running and c.created < started]
            all_of_them = len(ended) > 1 and not any(is_a_tests(c.namespace) for c in older)
            plain = all_of_them or any(not is_a_tests(each.namespace) for each in ended)
            hook = origins.unit_line(host, unit, r"ExecSt(artPre|artPost|opPost|op)")
            summary = f"{len(ended)} container(s) ended as {name} restarted: {ended[0].title}"
            # With no hook of the unit's to do it, somebody else may have.
            kind = suspect if not plain else cause if hook else symptom
            yield kind("restart-stops-pods", host, summary, hook, aside=True)


def restart_stopped_pods(case: Case) -> bool:
    """By KillMode, or by a hook that ran before they ended. A job may have ended any others."""
    found = (each for host in case.hosts for each in restarts(case, host))
    return any(each.fits or not each.aside for each in found)


def _ended_between(host: Snapshot, start: float, end: float) -> list[Container]:
    return [
        each
        for each in host[Pods].containers
        if start < logs.seconds(each.status.get("finishedAt")) < end
        # A young one may just have done its work, unless a signal ended it.
        and (each.created < start or each.status.get("exitCode") in (137, 143))
    ]


@rule(check="units")
def loading(case: Case) -> Iterator[Observation]:
    for host, name in itertools.product(case.hosts, DAEMONS):
        unit, installed = host[Units].daemons.get(name, {}), host[Units].installed.get(name, "")
        state = unit.get("LoadState", installed)
        if state.startswith("masked"):
            summary = f"{name}.service is masked, so systemd will not start it"
            yield cause("unit-masked", host, summary, unit.get("FragmentPath", ""), permanent=True)
        elif state in ("not-found", "bad", "bad-setting", "error"):
            said = _systemd_says(host[Journal].lines[name])
            summary = f"{name}.service cannot be loaded ({state}) {unit.get('LoadError', '')}"
            yield cause("unit-invalid", host, summary, *said, _drop_ins(unit), permanent=True)
        elif case.about.before_boot and state == "disabled":
            summary = f"{name}.service is not enabled, so it does not start when the node does"
            yield cause("unit-not-enabled", host, summary, aside=True)


@node_rule(check="programs", only_before_boot=True)
def skew(case: Case, host: Snapshot) -> Iterator[Observation]:
    versions = [host[Programs].components.get(name, "") for name in ("kubelet", "kubeadm")]
    if len(minors := re.findall(r"v1\.(\d+)\.", " ".join(versions))) == 2:
        kubelet, kubeadm = map(int, minors)
        if not 0 <= kubeadm - kubelet <= (3 if kubeadm >= 28 else 2):
            summary = f"the kubelet is 1.{kubelet}, and kubeadm is 1.{kubeadm}"
            yield cause("version-skew", host, summary)


def _exits(host: Snapshot, name: str, unit: dict[str, str]) -> list[Observation]:
    lines = host[Journal].lines[name]
    # What went wrong before kubeadm wrote the kubelet's configuration does not count.
    written = host[Files].listing.get(KUBELET_CONFIG) if name == "kubelet" else None
    since = max(host.now - 45, written.modified if written else 0)
    ends = [x.time for x in lines if x.program == "systemd" and _ENDED.search(x.text)]
    restarts = {round(time) for time in ends if time > since}
    failed = unit["ActiveState"] == "failed"
    # A usage text can push all but the last run out of the journal's tail.
    looping = len(restarts) > 2 or (bool(restarts) and int(unit.get("NRestarts") or 0) > 2)
    # containerd counts as running only once it has said that it is ready.
    up = unit["SubState"] == "running" and (
        name == "containerd" or host[Units].running_for(name) > 5
    )
    if up or not (failed or unit["SubState"] == "auto-restart" or looping):
        return []
    if failed and unit.get("ExecMainStatus") == "9" and unit.get("Result") != "oom-kill":
        line = origins.unit_line(
            host, unit, "Restart" if unit.get("Restart") == "no" else r"StartLimit\w+"
        )
        summary = f"{name} was killed, and systemd does not start it again ({unit.get('Result')}, "
        summary += f"Restart={unit.get('Restart')}); see {line or unit.get('FragmentPath')}"
        return [cause("unit-not-running", host, summary, permanent=True)]
    run = _last_run(lines)
    said, error = _systemd_says(run), logs.last_words([x for x in run if x.program != "systemd"])
    if any("Control process" in each for each in said):
        said.insert(0, origins.unit_line(host, unit, "ExecStartPre"))
    if unit.get("ExecMainStatus") == _CANNOT_EXECUTE or any("203/EXEC" in each for each in said):
        summary = f"systemd cannot execute the program of {name}.service: {error}"
        return [cause("program-missing", host, summary, *said, _drop_ins(unit), permanent=True)]
    summary = f"{name} {'has exited' if failed else 'keeps exiting'}: {error or ' '.join(said)}"
    named = _settings_named(host, name, error)
    summary += f"; see {origins.where(named[0])}" if named else ""
    evidence = (*named, host[Sockets].port_holder(error), *said, "" if named else _drop_ins(unit))
    waits = bool(logs.DEPENDENT.search(error)) and "already in use" not in error
    observation = symptom if waits or not (failed or looping) else cause
    return [observation(_EXITS[name], host, summary, *evidence, permanent=observation is cause)]


def _last_run(lines: list[logs.Line]) -> list[logs.Line]:
    """The lines of the last start that has ended."""
    marks = [line for line in lines if line.program == "systemd"]
    end = max((x.time for x in marks if _ENDED.search(x.text)), default=0)
    ends = [x.time for x in marks if x.time <= end and _OVER.search(x.text)]
    end = ends[-1] if ends else end
    start = max((x.time for x in marks if x.time < end and _BEGUN.search(x.text)), default=0)
    # A program's last output can reach the journal just after the news of its end.
    return [line for line in lines if start <= line.time <= end + 0.05]


def _not_running(case: Case, host: Snapshot, name: str, unit: dict[str, str]) -> list[Observation]:
    if unit["SubState"] == "running":
        return []
    changed = int(unit.get("StateChangeTimestampMonotonic") or 0) / 1e6
    lasted = float(host[Machine].facts.get("uptime") or changed) - changed
    booted = host[Processes].age("1")
    stuck = min(lasted, booted) > _STARTING_SECONDS
    if unit["ActiveState"] != "inactive" and not (stuck or (case.reached("no-cni") and lasted > 5)):
        return []
    tested = int(unit.get("ConditionTimestampMonotonic") or 0) / 1e6
    unmet = unit.get("ConditionResult") == "no" and bool(tested)
    if name == "kubelet" and not case.reached("no-cni"):
        # At boot it is rightly skipped, since kubeadm has not written its configuration.
        unmet &= float(host[Machine].facts.get("uptime") or "inf") - tested < host[Files].age(
            KUBELET_CONFIG
        )
    summary = f"{name}.service is not running: it is {unit['ActiveState']} ({unit['SubState']})"
    summary += ", and a condition of its start is not met" * unmet
    summary += ", and it is disabled" * (unit.get("UnitFileState") == "disabled")
    jobs = host[Units].jobs or []
    # During bootstrap, kubeadm and the provider stop a kubelet on purpose.
    meant = not case.reached("no-cni") and name == "kubelet" and unit["ActiveState"] == "inactive"
    queued = jobs or host[Units].jobs is None or unit["ActiveState"] != "inactive"
    hopeless = min(lasted, booted) > case.scaled(2 * _STARTING_SECONDS) if queued else booted > 8
    permanent = unmet or (hopeless and not meant)
    holds = origins.unit_line(
        host, unit, r"(Condition|Assert)\w+" if unmet else "ExecStartPre"
    ) * bool(unmet or queued)
    ties = [origins.unit_line(host, unit, key) for key in ("BindsTo|PartOf|Requisite", "Restart")]
    if ties[0] and not holds:
        summary += f"; {origins.where(ties[0])} stops it with another unit, and nothing starts it"
    ties = ties if ties[0] else []
    evidence = (holds, *ties, *_systemd_says(host[Journal].lines[name]), *jobs[:3], _drop_ins(unit))
    return [cause("unit-not-running", host, summary, *evidence, permanent=permanent)]


def _systemd_says(lines: list[logs.Line]) -> list[str]:
    said = [x.text for x in lines[-8:] if x.program == "systemd" and _SYSTEMD_SAYS.search(x.text)]
    return list(dict.fromkeys(said))[-2:]


def _drop_ins(unit: dict[str, str]) -> str:
    return f"drop-ins: {unit['DropInPaths']}" if unit.get("DropInPaths") else ""


def _settings_named(host: Snapshot, name: str, error: str) -> list[str]:
    """The lines of the program's own settings that hold a flag or a key which its error names."""
    words = set(re.findall(r"--[a-z][\w-]+|\b[a-z]+(?:[A-Z_][A-Za-z]+)+\b", error))
    paths = [path for path in host[Files].files if name in path]
    paths += host[Kubelet].files + host[Kubelet].flag_files if name == "kubelet" else []
    found = [host[Files].quote(path, re.escape(word)) for word in sorted(words) for path in paths]
    # An error may only describe the setting, as "invalid kernel flag" does.
    found += origins.related(host, error) if name == "kubelet" else []
    return list(dict.fromkeys(filter(None, found)))[:3]
