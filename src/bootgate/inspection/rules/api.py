"""The API server, the certificates and rights that it rests on, and the controllers behind it."""

import re
from collections.abc import Iterator

from bootgate.core.redact import MASK
from bootgate.inspection import logs
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import Observation, cause, define, node_rule, rule, suspect, symptom
from bootgate.inspection.rules.static_pods import flags_of
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.credentials import Credentials
from bootgate.inspection.subjects.files import MANIFESTS, Files
from bootgate.inspection.subjects.journal import Journal
from bootgate.inspection.subjects.links import Links
from bootgate.inspection.subjects.pods import Pods
from bootgate.inspection.subjects.sockets import Sockets
from bootgate.inspection.subjects.units import Units
from bootgate.kube.status import ready_endpoints

define("""
certificate-invalid, api 5: One of kubeadm's certificates has expired, is unreadable, or is not its
    CA's.
    Fix: Renew it with `kubeadm certs renew`, or restore the right CA.
api-endpoint-wrong, api 10: The `kubernetes` Service leads to an address that no control plane has.
    Fix: Set --advertise-address to the control plane's own address.
permission-missing, api 15: RBAC denies a component what it needs, even if its open watches still
    work.
    Fix: Restore the component's ClusterRole and ClusterRoleBinding.
controller-disabled, api 20: The controller manager is told not to run a controller whose work is
    missing.
    Fix: Take the controller's name out of --controllers.
api-down, api 25: The API server does not answer.
    Fix: Read the logs of kube-apiserver and etcd in the bundle.
api-not-ready, api 30: The API server answers, and a readiness check fails.
    Fix: Fix the check that fails; for etcd, read etcd's log.
api-unreachable, api 40: A node cannot connect to an API server that is ready.
    Fix: Open the API server's port between these nodes.
controller-not-leading, api 45: The scheduler or the controller manager runs, and does not renew its
    lease.
    Fix: Fix what its log names, usually its kubeconfig.
kubelet-unreachable, registration 40: A control plane cannot connect to the kubelet, so logs and
    exec fail.
    Fix: Open port 10250 from the control planes to the node.
""")

_KUBEADMS = re.compile(
    r"/(ca|apiserver[\w-]*|front-proxy-\w+|etcd/(ca|server|peer|healthcheck-client))\.crt$|current"
)
_LEASE_SECONDS = 30


@rule()
def answers(case: Case) -> Iterator[Observation]:
    for host in filter(case.kubelet_is_due, case.control_planes):
        answer = case.readiness.get(host.name)
        if not answer or answer["status"] == 200:
            continue
        said = host[Pods].complaints("kube-apiserver") + host[Pods].complaints("etcd")
        if answer["status"]:
            summary = f"the API server is not ready: {answer['text']}"
            yield symptom("api-not-ready", host, summary, *said)
        else:
            port = flags_of(host, "kube-apiserver").get("secure-port", "6443")
            moved = host[Files].quote(f"{MANIFESTS}/kube-apiserver.yaml", "secure-port") * (
                port != "6443"
            )
            yield symptom("api-down", host, answer["text"], moved, *said)


@node_rule()
def certificates(case: Case, host: Snapshot) -> Iterator[Observation]:
    for path, code, said in host[Credentials].certificates:
        if code != "0" and _KUBEADMS.search(path):
            why = re.search(r"lookup: ?(.*?)( error |$)", said)
            yield cause(
                "certificate-invalid",
                host,
                f"{path} does not verify against its CA: {why[1] if why else said}",
                said,
                explains=("static-pod-exits", "kubelet-exits", "kubelet-cannot-use-api"),
                permanent="not yet valid" not in said,
                layer="kubelet" if "kubelet/pki" in path else "static-pods",
            )


@node_rule()
def connections(case: Case, host: Snapshot) -> Iterator[Observation]:
    for attempt in host[Links].connections:
        other, address = case.host(attempt["to"]), attempt["address"]
        port = address.rpartition(":")[2]
        if not (attempt["error"] and other and _listens(other, port)):
            continue
        summary = f"it cannot connect to {address} on {other}, which listens: {attempt['error']}"
        if port == "6443":
            # A starved machine can miss the deadline, so a timeout needs a second witness.
            heard = any(f":{port}: i/o timeout" in x for x in host[Journal].complaints("kubelet"))
            heard |= case.api_is_ready(other) and not case.find("nodes", host.name)
            sure = "timeout" not in attempt["error"] or heard
            yield symptom("api-unreachable", host, summary, peers={other.name}, permanent=sure)
        elif other[Units].running_for("kubelet") > 10:
            yield symptom("kubelet-unreachable", other, f"{host}{summary[2:]}", peers={host.name})


@rule()
def endpoints(case: Case) -> Iterator[Observation]:
    if not all(host[Links].links for host in case.control_planes):
        return
    own = {a for host in case.control_planes for a in (host.address, *host[Links].addresses())}
    served = ready_endpoints(case.items("endpointslices"), "default", "kubernetes")
    for host in case.control_planes:
        address = flags_of(host, "kube-apiserver").get("advertise-address")
        if address and address not in own and address in served:
            yield cause(
                "api-endpoint-wrong",
                host,
                f"the Service default/kubernetes leads to {address}; the node is {host.address}",
                host[Files].quote(f"{MANIFESTS}/kube-apiserver.yaml", "--advertise-address"),
                permanent=True,
            )


@rule()
def permissions(case: Case) -> Iterator[Observation]:
    denied: dict[str, list[str]] = {}
    for review in case.items("permissions") if case.reached("no-cni") else ():
        absent = review["user"].endswith(":kube-proxy") and case.about.kube_proxy_mode == "none"
        if not (review["allowed"] or absent):
            denied.setdefault(review["user"], []).append(f"{review['verb']} {review['resource']}")
    for user, rights in denied.items():
        # What a user's own workload needs is not known, so it has to say so itself.
        known = re.search("kube-(proxy|sched|contr)|:coredns$", user) or user in _cni_accounts(case)
        kinds = "|".join(right.split()[1] for right in rights)
        yield (cause if known else suspect)(
            "permission-missing",
            None,
            f"RBAC does not let {user} {' or '.join(rights)}",
            explains=("service-rules-missing", "addon-exits", "pod-not-ready"),
            mentioning="forbidden"
            if known
            else rf'{re.escape(user)}" cannot \w+ resource "({kinds})"',
            permanent=True,
        )


def _cni_accounts(case: Case) -> Iterator[str]:
    """Those of the agent and the enforcer of a CNI that bootgate knows."""
    for title in filter(None, (case.about.agent, case.about.enforcer)):
        if workload := case.workload(title):
            account = workload["spec"]["template"]["spec"].get("serviceAccountName", "default")
            yield f"system:serviceaccount:{workload['metadata']['namespace']}:{account}"


@rule()
def accounts(case: Case) -> Iterator[Observation]:
    for title in case.workloads if case.knows("serviceaccounts") and case.reached("no-cni") else ():
        workload, namespace = case.workload(title), title.split("/")[1]
        name = workload and workload["spec"]["template"]["spec"].get("serviceAccountName")
        if name and not case.find("serviceaccounts", name, namespace):
            summary = f"the ServiceAccount {namespace}/{name} of {title} does not exist"
            explains = ("service-rules-missing", "addon-exits")
            yield cause("permission-missing", None, summary, explains=explains, permanent=True)


@rule()
def controllers(case: Case) -> Iterator[Observation]:
    if not (case.knows("leases") and case.api_is_ready()):
        return
    for name in ("kube-controller-manager", "kube-scheduler"):
        lease = case.find("leases", name, "kube-system")
        renewed = case.since(lease["spec"].get("renewTime")) if lease else None
        for host in case.control_planes:
            given, running = flags_of(host, name), host[Pods].running(name)
            off = [each for each in given.get("controllers", "*").split(",") if each[:1] == "-"]
            if off or not re.search(rf"\*|{MASK}", given.get("controllers", "*")):
                yield suspect(
                    "controller-disabled",
                    host,
                    f"{name} runs with --controllers={given['controllers']}",
                    explains=("workload-has-no-pod", "endpoints-not-published", "pod-cidr-missing"),
                    permanent=True,
                )
            stale = renewed is None or renewed > _LEASE_SECONDS
            if running and stale and given.get("leader-elect") != "false":
                lasted, said = host.now - running.created, host[Pods].complaints_of(running)
                if lasted > 20:
                    ago = "has no lease" if renewed is None else f"last led {renewed:.0f} s ago"
                    summary = f"{name} runs, and {ago}" + (f": {said[0]}" if said else "")
                    rejected = bool(said and logs.REJECTED.search(said[0]))
                    yield symptom(
                        "controller-not-leading", host, summary, *said[1:], permanent=rejected
                    )


def _listens(host: Snapshot, port: str) -> bool:
    """For more than the node itself."""
    ends = (each.address for each in host[Sockets].listeners)
    return any(end.endswith(f":{port}") and not end.startswith("127.") for end in ends)
