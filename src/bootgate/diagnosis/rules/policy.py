"""The policy controller, and policies that shut in the cluster's own pods."""

from collections.abc import Iterator

from bootgate.diagnosis.case import Case, name_of
from bootgate.diagnosis.observation import Observation, cause, suspect, symptom
from bootgate.diagnosis.rules.traffic import LOST


def felix(case: Case) -> Iterator[Observation]:
    for host in case.hosts:
        pod = host.running("calico-node")
        words = [process.words for process in host.processes if process.program == "calico-node"]
        if pod and words and host.now - pod.created > 30 and not any("-felix" in w for w in words):
            summary = f"{pod.title} runs without its Felix process, which writes routes and policy"
            yield cause("enforcer-missing", host, summary, explains=(*LOST, "pod-not-ready"))


def policies(case: Case) -> Iterator[Observation]:
    own = [p for p in case.items("networkpolicies") if case.is_systems(p["metadata"]["namespace"])]
    for policy in (*own, *case.items("globalnetworkpolicies")):
        namespace = policy["metadata"].get("namespace")
        title = f"NetworkPolicy {namespace}/" if namespace else "GlobalNetworkPolicy "
        yield suspect(
            "policy-blocks-system",
            None,
            f"the {title}{name_of(policy)} applies to the cluster's own pods",
            str(policy["spec"]),
            explains=("dns-fails", "pod-not-ready", *(() if namespace else LOST)),
            permanent=case.reached("networked"),
        )


def enforcement(case: Case) -> Iterator[Observation]:
    for outcome in case.probes.get("policy", []):
        if (host := case.host(outcome["node"])) and outcome["error"] == "it answered":
            pods = {name_of(pod) for pod in case.pods_of(case.about.enforcer, host)}
            running = [each for each in host.containers if each.running and each.pod in pods]
            said = [line for each in running for line in host.complaints_of(each)]
            said += [" ".join(p.words) for p in host.processes if p.program == "kube-router"]
            summary = "a new pod here still answers under a NetworkPolicy that denies all ingress"
            yield symptom("policy-not-enforced", host, summary, *said)


RULES = (felix, policies, enforcement)
