"""kube-proxy, CoreDNS and the CNI's workloads: each must exist, and have pods that have a node."""

from collections.abc import Iterator

from bootgate.inspection.diagnosis.case import KUBE_PROXY, Case, name_of
from bootgate.inspection.rule import Observation, cause, define, rule, symptom
from bootgate.inspection.rules.registration import hard_taints
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.files import Files
from bootgate.inspection.subjects.pods import Pods
from bootgate.inspection.subjects.runtime import Runtime
from bootgate.kube.manifests import Object
from bootgate.kube.status import condition_of

define("""
pod-not-scheduled, api 50: No scheduler has looked at a pod.
    Fix: Read the scheduler's log.
cni-deadlock, cni-config 5: The CNI's pod waits for a Ready node or a pod network, which only it can
    bring.
    Fix: Run the CNI's pods with hostNetwork, tolerating every NoSchedule taint.
workload-missing, cni-config 55: kube-proxy, CoreDNS or a workload of the CNI does not exist.
    Fix: Apply its manifest again.
workload-scaled-to-zero, cni-config 60: Such a Deployment has no replicas.
    Fix: Scale it up.
workload-excluded, cni-config 65: Such a DaemonSet's selector or tolerations keep it off a node.
    Fix: Fix its nodeSelector or tolerations, or the node's labels.
workload-has-no-pod, cni-config 75: The workload should have a pod, and none was created.
    Fix: Read its events, and the controller manager's log.
pod-unschedulable, cni-config 80: The scheduler finds no node for a pod.
    Fix: Fix what the scheduler's message names.
""")

_NOT_READY = "node.kubernetes.io/not-ready"
_PATIENCE_SECONDS = 10
_FOLLOWING = ("service-rules-missing", "cni-config-missing", "dns-service-broken")


@rule()
def present(case: Case) -> Iterator[Observation]:
    if not all(map(case.knows, ("daemonsets", "deployments", "pods", "nodes"))):
        return
    for title in case.workloads:
        workload, layer = case.workload(title), case.layer_of(title.rpartition("/")[2])
        due = case.reached("networked" if title in case.about.workloads else "no-cni")
        if not workload:
            if due:
                summary = f"{title} does not exist"
                yield cause(
                    "workload-missing",
                    None,
                    summary,
                    layer=layer,
                    explains=_FOLLOWING,
                    permanent=True,
                )
        elif workload["spec"].get("replicas") == 0:
            summary = f"{title} is scaled to zero replicas"
            yield cause("workload-scaled-to-zero", None, summary, layer=layer, permanent=True)
        elif title.startswith("DaemonSet"):
            for host in case.hosts:
                yield from _on_node(case, title, workload, host)
        elif not case.pods_of(title) and case.age(workload) > _PATIENCE_SECONDS:
            yield _has_no_pod(case, title, workload, None)


@rule()
def scheduled(case: Case) -> Iterator[Observation]:
    for title in case.workloads:
        for pod in case.pods_of(title):
            if not pod["spec"].get("nodeName") and case.age(pod) > _PATIENCE_SECONDS:
                observation = unscheduled(case, pod)
                if not (case.awaits_cni(pod) and observation.id == "pod-unschedulable"):
                    yield observation
                    break


def unscheduled(case: Case, pod: Object) -> Observation:
    if message := condition_of(pod, "PodScheduled").get("message"):
        layer = case.layer_of(name_of(pod))
        # Until then, taints of Kubernetes's own come and go.
        readiness = [condition_of(case.find("nodes", host.name), "Ready") for host in case.hosts]
        settled = all(
            each.get("status") == "True" and case.since(each["lastTransitionTime"]) > 15
            for each in readiness
        )
        taints = [taint["key"] for node in case.items("nodes") for taint in hard_taints(node)]
        settled &= not any(key.startswith("node.kubernetes.io/") for key in taints)
        summary = f"no node takes {name_of(pod)}: {message}"
        return symptom(
            "pod-unschedulable",
            None,
            summary,
            layer="policy" if layer == "static-pods" else layer,
            permanent=case.age(pod) > 15 and settled,
        )
    summary = f"new pods wait for the scheduler {pod['spec'].get('schedulerName')}"
    for host in case.control_planes:
        if said := host[Pods].complaints("kube-scheduler"):
            server = host[Files].quote("/etc/kubernetes/scheduler.conf", "server:")
            return symptom("pod-not-scheduled", host, f"{summary}; {said[0]}", server, *said[1:])
    return symptom("pod-not-scheduled", None, summary)


def _on_node(case: Case, title: str, workload: Object, host: Snapshot) -> Iterator[Observation]:
    if not (node := case.find("nodes", host.name)):
        return
    spec, layer = workload["spec"]["template"]["spec"], case.layer_of(name_of(workload))
    placed = case.pods_of(title, host)
    # The DaemonSet controller itself tolerates the other taints of Kubernetes's own.
    barring = [
        taint
        for taint in hard_taints(node)
        if not _tolerates(spec, taint)
        and (
            not taint["key"].startswith("node.kubernetes.io/")
            or (taint["key"], taint["effect"]) == (_NOT_READY, "NoSchedule")
        )
    ]
    bare = not host[Runtime].conditions.get("NetworkReady", {"status": True})["status"]
    provides = title == (case.about.agent or next(iter(case.about.workloads), None))
    if provides and bare and not spec.get("hostNetwork"):
        summary = (
            f"deadlock: {title} has no hostNetwork, so it waits for a pod network -> "
            f"the pod network waits for {title}"
        )
        yield cause("cni-deadlock", host, summary, permanent=True)
    elif placed:
        return
    elif provides and bare and any(taint["key"] == _NOT_READY for taint in barring):
        yield cause(
            "cni-deadlock",
            host,
            f"deadlock: the node is NotReady until it has a CNI -> {title} does not tolerate "
            f"{_NOT_READY}:NoSchedule -> its pod waits for the node to be Ready",
            f"its tolerations: {spec.get('tolerations') or 'none'}",
            explains=("workload-excluded",),
            permanent=True,
        )
    elif why := _exclusion(spec, node, [t for t in barring if t["key"] != _NOT_READY]):
        explains = _FOLLOWING if title == KUBE_PROXY or provides else ()
        summary = f"{title} has no pod here: {why}"
        yield cause(
            "workload-excluded", host, summary, layer=layer, explains=explains, permanent=True
        )
    elif min(case.age(workload), case.age(node)) > _PATIENCE_SECONDS and all(
        pod["spec"].get("nodeName") for pod in case.pods_of(title)
    ):
        yield _has_no_pod(case, title, workload, host)


def _exclusion(spec: Object, node: Object, barring: list[Object]) -> str:
    labels = node["metadata"].get("labels") or {}
    for key, value in (spec.get("nodeSelector") or {}).items():
        if labels.get(key) != value:
            return f"its nodeSelector wants {key}={value}, which the node lacks"
    return f"it does not tolerate {barring[0]['key']}:{barring[0]['effect']}" if barring else ""


def _has_no_pod(case: Case, title: str, workload: Object, host: Snapshot | None) -> Observation:
    failure = condition_of(workload, "ReplicaFailure").get("message")
    said = [failure] if failure else case.warnings(workload)[:1]
    summary = f"{title} has no pod{' here' if host else ''}" + (f": {said[0]}" if said else "")
    layer = case.layer_of(name_of(workload))
    return symptom("workload-has-no-pod", host, summary, *case.managers_complaints, layer=layer)


def _tolerates(spec: Object, taint: Object) -> bool:
    return any(
        each.get("effect") in (None, "", taint["effect"])
        and each.get("key") in (None, "", taint["key"])
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
        for each in spec.get("tolerations") or []
    )
