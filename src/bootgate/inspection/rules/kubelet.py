"""The kubelet's settings, and whether it takes pods."""

from collections.abc import Iterator

from bootgate.core.redact import MASK
from bootgate.inspection.diagnosis.case import Case, is_a_tests, name_of
from bootgate.inspection.rule import Observation, cause, define, node_rule, rule, suspect, symptom
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.files import KUBELET_CONFIG, MANIFESTS, Files, parse_yaml
from bootgate.inspection.subjects.journal import Journal
from bootgate.inspection.subjects.kubelet import Kubelet
from bootgate.inspection.subjects.pods import Pods
from bootgate.inspection.subjects.processes import Processes
from bootgate.inspection.subjects.sockets import Sockets
from bootgate.inspection.subjects.units import Units
from bootgate.kube.manifests import Object
from bootgate.kube.status import condition_of, container_states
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

_PORTS = (":10250", ":10248")
_OWN_ENDINGS = ("DeadlineExceeded", "Terminated", "NodeShutdown")


@node_rule(Case.kubelet_is_due)
def configuration(case: Case, host: Snapshot) -> Iterator[Observation]:
    text, problem = host[Files].files.get(KUBELET_CONFIG, ""), ""
    try:
        parse_yaml(text)
    except ValueError as error:
        problem = "" if MASK in text else f"is not valid YAML: {error}"
    if problem or host[Files].lacks(KUBELET_CONFIG):
        yield cause(
            "kubelet-config-invalid",
            host,
            f"{KUBELET_CONFIG} {problem or 'is missing'}",
            explains=("kubelet-exits", "unit-not-running"),
            mentioning="kubelet",
            permanent=True,
        )


@node_rule()
def endpoint(case: Case, host: Snapshot) -> Iterator[Observation]:
    given, place = host[Kubelet].setting("container-runtime-endpoint", "containerRuntimeEndpoint")
    if given and host[Pods].listed and not str(given).endswith(CONTAINERD_SOCKET):
        yield suspect(
            "runtime-endpoint-wrong",
            host,
            f"the kubelet looks for its runtime at {given}, "
            f"and containerd is at {CONTAINERD_SOCKET}",
            place,
            explains=("kubelet-exits", "node-not-registered", "static-pod-not-started"),
            permanent=True,
        )


@node_rule(Case.kubelet_is_due)
def static_pod_path(case: Case, host: Snapshot) -> Iterator[Observation]:
    path, place = host[Kubelet].setting("pod-manifest-path", "staticPodPath")
    if host[Kubelet].config and str(path).rstrip("/") != MANIFESTS:
        ignored = host[Files].folder(MANIFESTS)
        yield cause(
            "static-pod-path-wrong",
            host,
            f"the kubelet reads static pods from {path or 'nowhere'}, not from {MANIFESTS}",
            place or f"{KUBELET_CONFIG} has no staticPodPath",
            f"ignored: {', '.join(ignored)}" if ignored else "",
            aside=not host.is_control_plane,
            permanent=True,
        )


@node_rule(Case.kubelet_is_due)
def serving(case: Case, host: Snapshot) -> Iterator[Observation]:
    lasted, listeners = host[Units].running_for("kubelet"), host[Sockets].listeners
    if (
        lasted > case.scaled(25)
        and listeners
        and not any('kubelet"' in x.holder or x.address.endswith(_PORTS) for x in listeners)
    ):
        pid = host[Units].daemons["kubelet"]["MainPID"]
        program = next(" ".join(each.words) for each in host[Processes].all if each.pid == pid)
        mute = not any(line.pid == pid for line in host[Journal].lines["kubelet"])
        yield symptom(
            "kubelet-not-serving",
            host,
            f"kubelet.service has run for {lasted} s, and listens on no port",
            f"its process is: {program}",
            *host[Journal].complaints("kubelet"),
            permanent=mute and host[Journal].knows("kubelet"),
        )


@node_rule()
def room(case: Case, host: Snapshot) -> Iterator[Observation]:
    if not (node := case.find("nodes", host.name)):
        return
    for kind in ("DiskPressure", "MemoryPressure", "PIDPressure"):
        if (state := condition_of(node, kind)).get("status") == "True":
            limits, place = host[Kubelet].setting("eviction-hard", "evictionHard")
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
            host[Kubelet].setting("max-pods", "maxPods")[1],
            explains=("pod-unschedulable", "pod-rejected"),
            mentioning="Too many pods|OutOfpods",
            permanent=int(most) < 10,
        )


@rule()
def rejections(case: Case) -> Iterator[Observation]:
    by_node = {}
    for pod in case.items("pods"):
        status, namespace = pod["status"], pod["metadata"]["namespace"]
        if (
            status.get("phase") == "Failed"
            and not _ended_by_itself(pod)
            and case.age(pod) < 120
            and (case.is_systems(namespace, name_of(pod)) or is_a_tests(namespace))
        ):
            said = filter(None, (status.get("reason"), status.get("message")))
            summary = ": ".join([f"the kubelet rejected {name_of(pod)}", *said])
            by_node[pod["spec"].get("nodeName")] = summary
    for node, summary in by_node.items():
        yield cause("pod-rejected", node, summary)


def _ended_by_itself(pod: Object) -> bool:
    if reason := pod["status"].get("reason"):
        return reason in _OWN_ENDINGS
    has_run = any("terminated" in each["state"] for each in container_states(pod))
    return has_run or "deletionTimestamp" in pod["metadata"]
