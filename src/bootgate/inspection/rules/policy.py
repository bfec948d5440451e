"""The policy controller, and policies that shut in the cluster's own pods."""

import itertools
from collections.abc import Iterator

from bootgate.cni import ANY_CNI
from bootgate.core.families import TITLES
from bootgate.inspection.diagnosis.case import Case, name_of
from bootgate.inspection.rule import Observation, cause, define, rule, suspect, symptom
from bootgate.inspection.rules.traffic import LOST
from bootgate.inspection.subjects.pods import Pods
from bootgate.inspection.subjects.processes import Processes

define("""
enforcer-missing, policy 5: calico-node runs without Felix.
    Fix: Restart the pod.
policy-blocks-system, policy 10: DNS or traffic fails, and a policy applies to the cluster's own
    pods.
    Fix: Remove the policy, or allow DNS and the API in it.
policy-not-enforced, policy 15: A new pod still answers under a policy that denies all.
    Fix: Read the policy controller's log, and restart its pod.
""")


@rule()
def enforcers(case: Case) -> Iterator[Observation]:
    for host, (program, flag, name) in itertools.product(case.hosts, ANY_CNI.enforcing_processes):
        pod = host[Pods].running(program)
        words = [process.words for process in host[Processes].all if process.program == program]
        if pod and words and host.now - pod.created > 30 and not any(flag in w for w in words):
            summary = f"{pod.title} runs without its {name} process, which writes routes and policy"
            yield cause("enforcer-missing", host, summary, explains=(*LOST, "pod-not-ready"))


@rule()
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


@rule()
def enforcement(case: Case) -> Iterator[Observation]:
    for outcome in case.probes.get("policy", []):
        if (host := case.host(outcome["node"])) and outcome["answered"]:
            pods = {name_of(pod) for pod in case.pods_of(case.about.enforcer, host)}
            running = [each for each in host[Pods].containers if each.running and each.pod in pods]
            said = [line for each in running for line in host[Pods].complaints_of(each)]
            said += [
                " ".join(p.words)
                for p in host[Processes].all
                if p.program in dict(ANY_CNI.policy_chains)
            ]
            summary = "a new pod here still answers under a NetworkPolicy that denies all ingress"
            summary += f", over {TITLES[outcome['family']]}" if len(case.families) > 1 else ""
            yield symptom("policy-not-enforced", host, summary, *said)
