"""The containers of static pods and add-ons: one that exits, is stopped, or is not ready."""

import re
from collections.abc import Iterator

from bootgate.cni import ANY_CNI
from bootgate.inspection import logs
from bootgate.inspection.diagnosis.case import Case, is_a_tests, name_of
from bootgate.inspection.rule import Observation, cause, define, node_rule, rule, suspect, symptom
from bootgate.inspection.rules.static_pods import CONTROL_PLANE
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.files import MANIFESTS, Files
from bootgate.inspection.subjects.pods import Container, Pods
from bootgate.inspection.subjects.processes import Processes
from bootgate.inspection.subjects.sockets import Sockets
from bootgate.kube.status import condition_of, is_ready

define("""
process-stopped, unit 45: A daemon or a system container is stopped by a signal, paused or frozen.
    Fix: Resume the process (SIGCONT, or thaw its cgroup), or restart it.
pod-crashes, kubelet 65: A container that the failure names has exited with an error.
    Fix: Fix what its last log lines name.
static-pod-exits, static-pods 35: A static pod's container exits again and again. Its own error is
    shown.
    Fix: Fix the flag, file or image that its error names.
addon-exits, cni-config 70: An add-on's container exits again and again. Its own error is shown.
    Fix: Fix the setting or file that its error names.
pod-not-ready, dns 25: An add-on's pod is not ready. Its last errors are shown.
    Fix: Fix what its log or its probe names.
""")

# Ended from outside, or lost in a reboot.
KILLED = (0, 137, 143, 255)
_DAEMONS = re.compile(
    rf"kubelet|etcd|coredns|systemd-journald|(containerd|kube-|{'|'.join(ANY_CNI.programs)}).*"
)
_UNREADY_SECONDS = 10


@node_rule()
def exits(case: Case, host: Snapshot) -> Iterator[Observation]:
    live = {box.uid: box for box in host[Pods].sandboxes if box.live}
    runs: dict[tuple[str, str], list[Container]] = {}
    for each in host[Pods].containers:
        box = live.get(each.uid)
        if (
            box
            and not is_a_tests(box.namespace)
            and (box.static or case.is_systems(box.namespace, box.pod))
        ):
            runs.setdefault((each.uid, each.name), []).append(each)
    for (uid, _), history in runs.items():
        if ended := _failed_run(case, host, history):
            yield _exit(case, host, ended, history[-1], static=live[uid].static)


@node_rule()
def crashes(case: Case, host: Snapshot) -> Iterator[Observation]:
    """A test's pod may be meant to exit, so only one that the failure names."""
    last = {(each.uid, each.name): each for each in host[Pods].containers}
    for each in (c for c in last.values() if is_a_tests(c.namespace) and not c.running):
        code = each.status.get("exitCode")
        if code not in (None, *KILLED) and case.has_failed(host, each.pod):
            lines, error = _last_lines(host, each), host[Pods].last_words(each)
            summary = f"{each.title} exits with code {code}: {error or 'it wrote nothing'}"
            yield symptom("pod-crashes", host, summary, *lines, aside=True)


def _last_lines(host: Snapshot, ended: Container) -> list[str]:
    lines = [logs.plain(line.text) for line in host[Pods].log(ended) if line.text.strip()]
    return [f"its log ends: {' | '.join(lines[-3:])}"] if lines else []


@node_rule()
def stopped(case: Case, host: Snapshot) -> Iterator[Observation]:
    by_id = {each.id: each for each in host[Pods].containers}
    inside = {pid: by_id.get(id_) for pid, id_ in host[Processes].stopped.items()}
    halted = [
        (f"{' '.join(p.words[:2])} (process {p.pid}) is stopped by a signal", inside.get(p.pid))
        for p in host[Processes].all
        if p.state.startswith("T") and _DAEMONS.fullmatch(p.program)
    ]
    halted += [(f"the container {each.name} is paused", each) for each in host[Pods].paused]
    for summary, container in halted:
        if container and is_a_tests(container.namespace):
            continue
        yield cause(
            "process-stopped",
            host,
            f"{summary}: it looks alive, and does no work",
            f"in the container {container.title}" if container else "",
            layer=case.layer_of(container.pod) if container else "unit",
            explains=("service-rules-missing", "pod-network-fails", "pod-not-ready"),
            permanent=True,
        )


@rule()
def not_ready(case: Case) -> Iterator[Observation]:
    for title in case.workloads:
        for pod in case.pods_of(title):
            host, ready = case.host(pod["spec"].get("nodeName")), condition_of(pod, "Ready")
            lasted = case.since(ready.get("lastTransitionTime")) or case.age(pod)
            if not host or ready.get("status") == "True" or case.awaits_cni(pod):
                continue
            running = [
                c for c in host[Pods].containers if c.running and c.uid == pod["metadata"]["uid"]
            ]
            said = [line for each in running for line in host[Pods].complaints_of(each)]
            said += case.warnings(pod)[:2]
            summary = f"{name_of(pod)} has not been ready for {lasted:.0f} s"
            summary += f": {said[0]}" if said else f"; it is {pod['status'].get('phase')}"
            layer = case.layer_of(name_of(pod))
            if lasted >= _UNREADY_SECONDS:
                yield symptom("pod-not-ready", host, summary, *said[1:], layer=layer)
            elif layer == "services":
                yield suspect(
                    "pod-not-ready", host, summary, layer=layer, explains=("service-unreachable",)
                )


def _failed_run(case: Case, host: Snapshot, history: list[Container]) -> Container | None:
    """The run that shows a container to be failing now, if it is."""
    last = history[-1]
    pod = case.find("pods", last.pod, last.namespace)
    if pod and pod["spec"].get("restartPolicy") != "Always":
        return None
    if last.status:
        code = last.status.get("exitCode")
        spec = pod["spec"] if pod else {"containers": [{"name": n} for n in CONTROL_PLANE]}
        lasting = any(each["name"] == last.name for each in spec["containers"])
        again = code not in KILLED or last.attempt >= 2
        return last if again and (code or lasting) else None
    # Between two crashes it may be running.
    before = history[-2] if len(history) > 1 else None
    if before and last.attempt >= 2 and before.status.get("exitCode") not in (None, 0, 255):
        healed = is_ready(pod or {}) or host.now - last.created > 25
        return None if healed or _lifetime(before) > 60 else before
    return None


def _lifetime(ended: Container) -> float:
    return logs.seconds(ended.status.get("finishedAt")) - ended.created


def _exit(
    case: Case, host: Snapshot, ended: Container, last: Container, *, static: bool
) -> Observation:
    code, reason = ended.status.get("exitCode"), ended.status.get("reason")
    lines, error = host[Pods].log(ended), host[Pods].last_words(ended)
    out_of_memory = reason == "OOMKilled"
    pod = case.find("pods", ended.pod, ended.namespace)
    probes = [line for line in case.warnings(pod) if "Unhealthy" in line][:1] if pod else []
    how = "is killed for want of memory" if out_of_memory else f"exits with code {code}"
    if code in KILLED and probes and not out_of_memory:
        error = probes[0]
    path = f"{MANIFESTS}/{ended.pod.removesuffix(f'-{host.name}')}.yaml"
    named = re.findall(r"(?<![\w-])--?([a-z][\w-]{3,})", error)
    holder = host[Sockets].port_holder(error)
    # A curt last line, such as "failed to start", leaves the reason to those before it.
    reasons = [error, *(logs.complaints(lines[-5:]) if len(error) < 60 else ())]
    waits = any(map(logs.DEPENDENT.search, reasons)) and not (holder and last.attempt > 1)
    own_fault = out_of_memory or not (waits or (code in KILLED and code != 255 and not probes))
    own_fault &= reason != "Unknown"
    sure = last is ended and last.attempt > (0 if _lifetime(ended) < 15 else 1) and not probes
    return (cause if own_fault else symptom)(
        "static-pod-exits" if static else "addon-exits",
        host,
        f"{ended.title} {how}: {error or 'see its log on the node'}",
        *(host[Files].quote(path, f"--{re.escape(flag)}\\b") for flag in named[:2]),
        holder,
        *(line for line in logs.complaints(lines) if line != error),
        *probes,
        *_last_lines(host, ended),
        f"restarted {last.attempt} time(s)"
        + f"; its manifest is {path}" * (path in host[Files].files),
        layer="api" if waits and ended.name in CONTROL_PLANE[2:] else case.layer_of(ended.pod),
        explains=("service-rules-missing",) if ended.name == "kube-proxy" else (),
        aside=case.layer_of(ended.pod) == "static-pods" and ended.name not in CONTROL_PLANE,
        permanent=own_fault and sure,
    )
