"""The kubelet's settings, and whether it takes pods."""

import re
from collections.abc import Iterator

from bootgate.core.redact import MASK
from bootgate.inspection.case import Case, condition, is_a_tests, name_of
from bootgate.inspection.catalog import define, rule
from bootgate.inspection.node_evidence import KUBELET_CONFIG, MANIFESTS, parse_yaml
from bootgate.inspection.observation import Observation, cause, suspect, symptom
from bootgate.kube.well_known import CONTAINERD_SOCKET

define("""
kubelet-config-invalid, kubelet 5: `/var/lib/kubelet/config.yaml` is missing or is not YAML.
    Fix: Fix the file, and restart the kubelet.
runtime-endpoint-wrong, kubelet 10: The kubelet looks for its runtime at another socket than
    containerd's.
    Fix: Point the kubelet at containerd's socket.
static-pod-path-wrong, kubelet 15: The kubelet does not read `/etc/kubernetes/manifests`.
    Fix: Set staticPodPath to /etc/kubernetes/manifests.
kubelet-not-serving, kubelet 40: The unit runs, and its process opens none of the kubelet's ports.
    Fix: Check the unit's ExecStart, and what the kubelet waits for.
node-pressure, kubelet 45: The node reports disk, memory or PID pressure.
    Fix: Free the resource, or lower the kubelet's eviction threshold.
node-full, kubelet 50: The node holds as many pods as `maxPods` allows.
    Fix: Raise maxPods, or lower what the kubelet reserves.
pod-rejected, kubelet 55: The kubelet refused or evicted a pod.
    Fix: Fix what the kubelet's reason names.
""")

_OWN_ENDINGS = (None, "", "DeadlineExceeded", "Terminated", "NodeShutdown")


@rule()
def configuration(case: Case) -> Iterator[Observation]:
    for host in filter(case.kubelet_is_due, case.hosts):
        text, problem = host.files.get(KUBELET_CONFIG, ""), ""
        try:
            parse_yaml(text)
        except ValueError as error:
            problem = "" if MASK in text else f"is not valid YAML: {error}"
        if problem or host.lacks(KUBELET_CONFIG):
            yield cause(
                "kubelet-config-invalid",
                host,
                f"{KUBELET_CONFIG} {problem or 'is missing'}",
                explains=("kubelet-exits", "unit-not-running"),
                mentioning="kubelet",
                permanent=True,
            )


@rule()
def endpoint(case: Case) -> Iterator[Observation]:
    for host in case.hosts:
        given, place = host.kubelet_setting(
            "container-runtime-endpoint", "containerRuntimeEndpoint"
        )
        if given and host.runtime_answers and not str(given).endswith(CONTAINERD_SOCKET):
            yield suspect(
                "runtime-endpoint-wrong",
                host,
                f"the kubelet looks for its runtime at {given}, "
                f"and containerd is at {CONTAINERD_SOCKET}",
                place,
                explains=("kubelet-exits", "node-not-registered", "static-pod-not-started"),
                permanent=True,
            )


@rule()
def static_pod_path(case: Case) -> Iterator[Observation]:
    for host in filter(case.kubelet_is_due, case.hosts):
        path, place = host.kubelet_setting("pod-manifest-path", "staticPodPath")
        if host.kubelet_config and str(path).rstrip("/") != MANIFESTS:
            ignored = host.folder(MANIFESTS)
            yield cause(
                "static-pod-path-wrong",
                host,
                f"the kubelet reads static pods from {path or 'nowhere'}, not from {MANIFESTS}",
                place or f"{KUBELET_CONFIG} has no staticPodPath",
                f"ignored: {', '.join(ignored)}" if ignored else "",
                aside=not host.is_control_plane,
                permanent=True,
            )


@rule()
def serving(case: Case) -> Iterator[Observation]:
    for host in filter(case.kubelet_is_due, case.hosts):
        lasted, listeners = host.running_for("kubelet"), host.text("net/listeners.txt")
        if (
            lasted > case.scaled(25)
            and listeners
            and not re.search(r'kubelet"|:10250 |:10248 ', listeners)
        ):
            pid = host.units["kubelet"]["MainPID"]
            program = next(" ".join(each.words) for each in host.processes if each.pid == pid)
            mute = not any(line.pid == pid for line in host.journals["kubelet"])
            yield symptom(
                "kubelet-not-serving",
                host,
                f"kubelet.service has run for {lasted} s, and listens on no port",
                f"its process is: {program}",
                *host.complaints("kubelet"),
                permanent=mute and host.has("journal/kubelet.log"),
            )


@rule()
def room(case: Case) -> Iterator[Observation]:
    for host in case.hosts:
        if not (node := case.find("nodes", host.name)):
            continue
        for kind in ("DiskPressure", "MemoryPressure", "PIDPressure"):
            if (state := condition(node, kind)).get("status") == "True":
                limits, place = host.kubelet_setting("eviction-hard", "evictionHard")
                yield cause(
                    "node-pressure",
                    host,
                    f"the node has {kind}, so it evicts pods and takes no new ones",
                    f"evictionHard is {limits} ({place})" if limits else "",
                    *case.warnings(node)[:1],
                    explains=("pod-rejected", "image-missing", "node-tainted"),
                    permanent=case.since(state.get("lastTransitionTime")) > 5,
                )
        pods = [p for p in case.items("pods") if p["spec"].get("nodeName") == host.name]
        most = str(node["status"].get("allocatable", {}).get("pods", ""))
        held = sum(pod["status"].get("phase") in ("Pending", "Running") for pod in pods)
        if most.isdigit() and int(most) < held + 30:
            yield (cause if held >= int(most) else suspect)(
                "node-full",
                host,
                f"the node takes at most {most} pods, and has {held}",
                host.kubelet_setting("max-pods", "maxPods")[1],
                explains=("pod-unschedulable", "pod-rejected"),
                mentioning="Too many pods|OutOfpods",
                permanent=int(most) < 10,
            )


@rule()
def rejections(case: Case) -> Iterator[Observation]:
    by_node = {}
    for pod in case.items("pods"):
        status, namespace = pod["status"], pod["metadata"]["namespace"]
        # A pod whose container failed has no reason of its own.
        refused = status.get("phase") == "Failed" and status.get("reason") not in _OWN_ENDINGS
        if (
            refused
            and case.age(pod) < 120
            and (case.is_systems(namespace) or is_a_tests(namespace))
        ):
            summary = (
                f"the kubelet rejected {name_of(pod)}: {status['reason']}: {status.get('message')}"
            )
            by_node[pod["spec"].get("nodeName")] = summary
    for node, summary in by_node.items():
        yield cause("pod-rejected", node, summary)
