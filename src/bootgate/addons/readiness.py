"""What ready means for each kind of workload, and when to stop waiting for it."""

import time

from bootgate.addons import causes
from bootgate.core.converge import Impossible, scaled
from bootgate.kube import status
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.kube.status import is_live, phase

# A pod that is refused for so long, or has crashed so often, will not get better.
_REFUSED_SECONDS, _CRASHES = 25, 3


class Watch:
    """Says what is wrong with a workload, and ends the wait once that has lasted."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._since: dict[str, float] = {}
        self._restarts: dict[str, int] = {}

    def trouble(self, workload: Object, pods: list[Object]) -> str:
        kind, now, title = workload["kind"], workload.get("status", {}), title_of(workload)
        if kind == "Job" or phase(workload) in ("Succeeded", "Failed"):
            if phase(workload) == "Failed" or status.condition_of(workload, "Failed"):
                raise Impossible(f"{title} has failed")
            done = phase(workload) == "Succeeded" or status.condition_of(workload, "Complete")
            waiting = [self.of_pod(pod) for pod in pods if is_live(pod)]
            return "" if done else next(filter(None, waiting), f"{title} is not complete")
        if kind != "Pod" and now.get("observedGeneration") != workload["metadata"]["generation"]:
            return f"the controller manager has not yet seen {title}"
        live = [pod for pod in pods if is_live(pod)]
        if unready := [self.of_pod(pod) for pod in live if not status.is_ready(pod)]:
            return unready[0]
        wanted = now.get("desiredNumberScheduled", workload["spec"].get("replicas", 1))
        if len(live) >= wanted:
            return ""
        refusals = [causes.refusal(self._api, pod) for pod in pods if phase(pod) == "Failed"]
        refusals += causes.warnings(self._api, workload, "FailedCreate", "FailedDaemonPod")
        refusals.append(status.condition_of(workload, "ReplicaFailure").get("message", ""))
        said = f"{title} has {len(live)} of {wanted} pods"
        why = next(filter(None, refusals), "")
        return self.lasting(title, f"{said}: {why[:400]}") if why else said

    def of_pod(self, pod: Object) -> str:
        title, restarts = title_of(pod), max(restart_counts(pod).values(), default=0)
        if refused := causes.refusal(self._api, pod):
            return self.lasting(title, f"{title}: {refused[:400]}")
        self._since.pop(title, None)
        said = f"{title}: {causes.symptom(pod)}"
        if restarts - self._restarts.setdefault(title, restarts) >= _CRASHES:
            raise Impossible(f"{said}, and has been restarted {restarts} times")
        return said

    def lasting(self, title: str, said: str) -> str:
        now = time.monotonic()
        if now - self._since.setdefault(title, now) > scaled(_REFUSED_SECONDS):
            raise Impossible(said)
        return said


def title_of(item: Object) -> str:
    about, node = item["metadata"], item["spec"].get("nodeName")
    title = f"{item.get('kind', 'Pod')} {about['namespace']}/{about['name']}"
    return f"{title} on {node}" if node else title


def restart_counts(pod: Object) -> dict[str, int]:
    return {each["name"]: each["restartCount"] for each in status.container_states(pod)}
