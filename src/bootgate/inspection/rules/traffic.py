"""What the probes saw: new pods that did not start, and the simplest traffic that failed."""

from collections.abc import Iterator

from bootgate.core.families import TITLES
from bootgate.inspection import logs
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import Observation, cause, define, rule, symptom
from bootgate.inspection.rules.workloads import unscheduled
from bootgate.inspection.subjects.firewall import Firewall
from bootgate.inspection.subjects.journal import Journal
from bootgate.inspection.subjects.pods import Pods
from bootgate.kube.manifests import Object

define("""
api-refuses-pods, api 35: The API does not accept a new namespace, pod or Service.
    Fix: Remove or fix the webhook, quota or policy that the error names.
endpoints-not-published, api 55: A new Service gets no endpoints.
    Fix: Read the controller manager's log.
pod-unreachable, routes 75: A new pod cannot be reached from its own node, or cannot reach a node.
    Fix: Compare the node's links, routes and firewall in the bundle.
cross-node-traffic-fails, routes 80: A new pod cannot reach a pod on another node.
    Fix: Check that the tunnel's port is open between the nodes.
large-packets-lost, routes 85: Short packets cross between nodes, and long ones do not. A rule that
    drops them is quoted.
    Fix: Lower the CNI's MTU to what the path between the nodes carries.
sender-rewritten, firewall 25: A pod sees another under an address that is not its own. The iptables
    rule that did it is quoted.
    Fix: Exempt traffic within the pod range from masquerading.
service-unreachable, services 10: A new pod cannot reach a Service.
    Fix: Read kube-proxy's log, and restart its pod.
dns-fails, dns 30: A new pod cannot resolve a Service's name.
    Fix: Read CoreDNS's log, and the pod's resolv.conf.
""")

# By what was sent, from the simplest up.
_IDS = {
    "node to pod": "pod-unreachable",
    "pod to pod": "cross-node-traffic-fails",
    "pod to pod, UDP": "cross-node-traffic-fails",
    "pod to pod, long": "large-packets-lost",
    "pod to pod, long UDP": "large-packets-lost",
    "pod to API server": "pod-unreachable",
    "pod to Service": "service-unreachable",
    "pod to its own Service": "service-unreachable",
    "pod to API Service": "service-unreachable",
    "DNS pod": "dns-fails",
    "DNS": "dns-fails",
    "DNS, TCP": "dns-fails",
}
_SENDER = "pod to pod, sender"
# The findings that say only that packets do not arrive.
LOST = (*dict.fromkeys(_IDS.values()), "api-unreachable", "kubelet-unreachable")


@rule()
def new_pods(case: Case) -> Iterator[Observation]:
    if refused := case.probes.get("refused"):
        observation = symptom if "did not answer" in refused else cause
        yield observation("api-refuses-pods", None, f"the API does not take a new pod: {refused}")
    pods = case.probes.get("pods", [])
    for pod in pods:
        if pod.get("error") and "object" in pod:
            yield _not_started(case, pod)
        elif not (pod["addresses"] or pod.get("error", True)):
            yield symptom("pod-network-fails", pod["node"], "a new pod runs, and has no address")
    unserved = [
        t for t in case.probes.get("traffic", []) if t["what"] == "pod to Service" and t["error"]
    ]
    if unserved and case.probes.get("endpoints") == []:
        said = case.managers_complaints
        yield symptom("endpoints-not-published", None, "a new Service gets no endpoints", *said)


@rule()
def packets(case: Case) -> Iterator[Observation]:
    failed = [t for t in case.probes.get("traffic", []) if t["error"] and t["what"] in _IDS]
    failed.sort(key=lambda each: list(_IDS).index(each["what"]))
    short = {(each["from"], each["to"]) for each in failed if each["what"] == "pod to pod"}
    alike: dict[tuple[str, str], list[Object]] = {}
    for each in failed:
        id_, pair = _IDS[each["what"]], (each["from"], each["to"])
        if id_ == "cross-node-traffic-fails" and pair[0] == pair[1]:
            id_ = "pod-unreachable"
        if id_ != "large-packets-lost" or pair not in short:
            alike.setdefault((id_, each["from"]), []).append(each)
    for (id_, source), tries in alike.items():
        lines = [_told(each) for each in tries]
        if id_ == "large-packets-lost":
            lines[0] += "; short packets arrive, so an MTU on the way is too small"
        lines[0] += _family_note(case, tries)
        for host in case.hosts:
            if id_ == "dns-fails":
                lines += host[Pods].complaints("coredns")
            elif id_ == "service-unreachable" and host.name == source:
                lines += host[Pods].complaints("kube-proxy")
        peers = {each["to"] for each in tries if each["to"]}
        yield symptom(id_, source, *lines[:6], peers=peers)


@rule()
def senders(case: Case) -> Iterator[Observation]:
    tries = (each for each in case.probes.get("traffic", []) if each["what"] == _SENDER)
    for source, each in {each["from"]: each for each in tries if each["error"]}.items():
        ends = filter(
            None,
            map(case.over(each.get("family", "ipv4")).host, dict.fromkeys((source, each["to"]))),
        )
        rules = [f"on {host}: {rule}" for host in ends for rule in host[Firewall].source_nat]
        # A CNI comments its rules, and they also take a pod's traffic to the nodes.
        rules.sort(key=lambda rule: "--comment" in rule)
        summary = f"a pod's address is rewritten on its way to a pod on {each['to']}"
        yield symptom("sender-rewritten", source, f"{summary}: {each['error']}", *rules[:3])


def _family_note(case: Case, failed: list[Object]) -> str:
    """What to add if the same probes arrive over the other family."""
    broken, kinds = {each.get("family") for each in failed}, {each["what"] for each in failed}
    for each in case.probes["traffic"]:
        alike = each["what"] in kinds and each["from"] == failed[0]["from"]
        if alike and each.get("family") not in broken:
            return (
                f"; only {TITLES[failed[0]['family']]} fails, and {TITLES[each['family']]} arrives"
            )
    return ""


def _told(attempt: Object) -> str:
    target = " on ".join(filter(None, (attempt["address"], attempt["to"])))
    return (
        f"a probe fails ({attempt['what']}{f', to {target}' if target else ''}): {attempt['error']}"
    )


def _not_started(case: Case, pod: Object) -> Observation:
    item, host = pod["object"], case.host(pod["node"])
    if not item["spec"].get("nodeName"):
        return unscheduled(case, item)
    status = item["status"]
    if status.get("phase") == "Failed":
        summary = f"the kubelet rejects a new pod: {status.get('reason')}: {status.get('message')}"
        return cause("pod-rejected", host, summary)
    for event in reversed(pod.get("events", [])):
        said = logs.plain(event["message"])
        if event["reason"] == "FailedCreatePodSandBox":
            id_ = "pod-network-fails" if "setup network" in said else "sandbox-fails"
            return symptom(id_, host, f"a new pod gets no sandbox: {said}")
        if event["reason"] == "NetworkNotReady":
            return symptom("pod-network-fails", host, f"a new pod waits: {said}")
        if event["reason"] in ("Failed", "FailedMount", "FailedCreatePodContainer"):
            return symptom("container-not-created", host, f"a new pod cannot start: {said}")
    said_last = (
        [*host[Journal].complaints("kubelet"), *host[Journal].complaints("containerd")]
        if host
        else []
    )
    taken_up = "" if status.get("containerStatuses") else ", and the kubelet has not taken it up"
    summary = f"a new pod has not started in time{taken_up}"
    return symptom("pod-not-started", host, summary, *said_last, layer="cni-plugins")
