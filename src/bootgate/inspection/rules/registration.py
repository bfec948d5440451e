"""Each machine against its Node object."""

import re
from collections.abc import Iterator

from bootgate.core.families import family_of
from bootgate.inspection import logs
from bootgate.inspection.diagnosis.case import Case, name_of
from bootgate.inspection.rule import Layer, Observation, cause, define, node_rule, rule, symptom
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.credentials import Credentials
from bootgate.inspection.subjects.files import Files
from bootgate.inspection.subjects.journal import Journal
from bootgate.inspection.subjects.kubelet import Kubelet
from bootgate.inspection.subjects.links import Links
from bootgate.inspection.subjects.machine import Machine
from bootgate.inspection.subjects.processes import Processes, flags
from bootgate.inspection.subjects.units import Units
from bootgate.kube.manifests import Object
from bootgate.kube.status import condition_of

define("""
node-name-mismatch, registration 5: The kubelet uses another name than the one that the node joined
    with.
    Fix: Give the node the host name that it joined with.
kubelet-cannot-use-api, registration 10: A request with the kubelet's kubeconfig fails.
    Fix: Fix the server, CA or certificate in kubelet.conf.
node-address-wrong, registration 15: The node's published address, or `--node-ip`, is on none of its
    links.
    Fix: Set --node-ip to an address that the node has.
node-cordoned, registration 20: The node is marked unschedulable.
    Fix: Run `kubectl uncordon` on it.
node-tainted, registration 25: A taint leaves ordinary pods no node at all.
    Fix: Remove the taint, or tolerate it.
node-not-registered, registration 30: The API has no Node for this machine.
    Fix: Fix what the kubelet's error names, then restart it.
node-silent, registration 35: The kubelet has stopped renewing its lease.
    Fix: Check the kubelet and its way to the API server.
node-not-ready, registration 45: The node is NotReady, and should not be at this stage.
    Fix: Fix what the node's condition names.
""")

_KUBECONFIG = "/etc/kubernetes/kubelet.conf"
_SILENT_SECONDS = 40


def hard_taints(node: Object) -> list[Object]:
    taints = node["spec"].get("taints") or []
    return [each for each in taints if each["effect"] in ("NoSchedule", "NoExecute")]


@node_rule(lambda case, _: case.api_is_ready())
def credentials(case: Case, host: Snapshot) -> Iterator[Observation]:
    for path, code, said in host[Credentials].kubeconfigs:
        if path == _KUBECONFIG and code != "0" and case.reached("no-pod-cidr"):
            waits = logs.DEPENDENT.search(said) and not logs.REJECTED.search(said)
            yield (symptom if waits else cause)(
                "kubelet-cannot-use-api",
                host,
                f"{path} does not get the node into the API: {logs.plain(said)}",
                host[Files].quote(path, "server:"),
                *host[Journal].complaints("kubelet"),
                permanent=not waits,
            )


@node_rule(lambda case, host: case.knows("nodes") and case.kubelet_is_due(host))
def nodes(case: Case, host: Snapshot) -> Iterator[Observation]:
    node = case.find("nodes", host.name)
    given, place = host[Kubelet].setting("hostname-override", "")
    name = str(given or host[Machine].facts.get("hostname") or host.name).lower()
    if name != host.name and host[Units].running_for("kubelet"):
        summary = f"the kubelet calls the node {name}, and the cluster knows it as {host}"
        yield cause("node-name-mismatch", host, summary, place, permanent=True)
    yield from _registered(case, host, node) if node else _unregistered(host)


@rule()
def schedulable(case: Case) -> Iterator[Observation]:
    every = case.items("nodes")
    for node in every:
        if node["spec"].get("unschedulable"):
            summary = "the node is cordoned, so no new pod is scheduled on it"
            explains = ("pod-unschedulable",)
            yield cause("node-cordoned", name_of(node), summary, aside=True, explains=explains)
    # A taint is somebody's choice, unless it leaves no place for an ordinary pod.
    for node in every if all(map(hard_taints, every)) else ():
        for taint in hard_taints(node):
            if not re.match(r"node(-role)?\.kubernetes\.io/", taint["key"]):
                yield cause(
                    "node-tainted",
                    name_of(node),
                    f"the taint {taint['key']}:{taint['effect']} leaves ordinary pods no node",
                    aside=True,
                    explains=("pod-unschedulable", "workload-excluded"),
                )


def _unregistered(host: Snapshot) -> Iterator[Observation]:
    wanted, place = host[Kubelet].setting("register-node", "registerNode")
    if str(wanted).lower() == "false":
        summary = "the kubelet is told not to register its node"
        yield cause("node-not-registered", host, summary, place, permanent=True)
        return
    started = host[Processes].command("kubelet")
    if started and host[Units].running_for("kubelet") > 10 and "kubeconfig" not in flags(started):
        summary = "the kubelet runs without --kubeconfig, so it knows no API server"
        yield cause("node-not-registered", host, summary, " ".join(started), permanent=True)
        return
    tries = [
        line
        for line in host[Journal].lines["kubelet"]
        if re.search("register node|certificate", line.text)
    ]
    said = logs.complaints(tries, host.now - 30) or host[Journal].complaints("kubelet")
    summary = "the API has no such node" + (f"; the kubelet says: {said[0]}" if said else "")
    refused = (
        bool(said and logs.REJECTED.search(said[0])) and host[Units].running_for("kubelet") > 15
    )
    yield symptom("node-not-registered", host, summary, *said[1:], permanent=refused)


def _registered(case: Case, host: Snapshot, node: Object) -> Iterator[Observation]:
    published = [
        a["address"] for a in node["status"].get("addresses") or [] if a["type"] == "InternalIP"
    ]
    given, place = host[Kubelet].setting("node-ip", "")
    for address in dict.fromkeys([*published, *str(given or "").split(",")]):
        if (
            re.search("[.:]", address)
            and family_of(address) == case.family
            and address not in ("0.0.0.0", "::")
            and host[Links].links
            and address not in host[Links].addresses()
        ):
            summary = f"the node's address is given as {address}, and it has {host.address}"
            explains = ("addon-exits", "tunnel-mismatch")
            yield cause(
                "node-address-wrong", host, summary, place, explains=explains, permanent=True
            )
    lease = case.find("leases", host.name, "kube-node-lease")
    silent = case.since(lease["spec"].get("renewTime")) if lease else 0
    ready = condition_of(node, "Ready")
    message = ready.get("message", "")
    if silent > _SILENT_SECONDS or ready.get("status") == "Unknown":
        summary = f"the kubelet has been silent for {silent:.0f} s"
        yield symptom("node-silent", host, summary, *host[Journal].complaints("kubelet"))
    elif ready.get("status") == "False":
        network = bool(re.match(r"\[?(container )?runtime network not ready[^,]*$", message))
        if case.aims_at("networked") or not (network or case.age(node) < 30):
            layer: Layer = "cni-plugins" if network else "registration"
            yield symptom("node-not-ready", host, f"the node is NotReady: {message}", layer=layer)
