"""Containers that say what they see, and end. All of it goes through the API.

The questions that they answer are in the probe's view.go.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from bootgate.core import paths, scope
from bootgate.core.converge import Condition, Impossible, Seen, converge, sparingly
from bootgate.core.errors import ClusterError
from bootgate.core.failure import Failure
from bootgate.kube import manifests
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.kube.pod_access import PodAccess
from bootgate.kube.status import seen_pod
from bootgate.report import text
from bootgate.workloads.kit import PROBE_IMAGE
from bootgate.workloads.node import Node
from bootgate.workloads.scheduled import ApiPod

_SECONDS, _SECONDS_EACH = 60, 4
# With restartPolicy: Never, the kubelet tries these again for ever, and the others not at all.
_REFUSALS = re.compile(r"CreateContainer|RunContainer|ErrImage|ImagePull|InvalidImage")
_UNANSWERED = re.compile(
    r"deadline ?exceeded|context canceled|timed out|timeout|code = Unavailable|is reserved for"
    r"|no space left|cannot allocate memory|too many open files|temporarily unavailable",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class View:
    answers: Mapping[str, str] = field(default_factory=dict)
    # Why the container did not run, in the runtime's or the kubelet's words.
    refusal: str = ""

    def against(self, expected: Mapping[str, str]) -> str:
        """What is wrong; empty if it sees just that."""
        return self.refusal or "; ".join(
            f"the container sees {question} as {text.shorten(repr(self.answers.get(question)), 99)}"
            f", not {text.shorten(repr(answer), 99)}"
            for question, answer in expected.items()
            if self.answers.get(question) != answer
        )


def definite(refusal: str) -> str:
    """A runtime that gave up waiting, or ran short of something, has not said no."""
    if _UNANSWERED.search(refusal):
        raise ClusterError(refusal, failure=Failure(seen=refusal))
    return refusal


def asking(*questions: str, name: str = "view") -> Object:
    """A container of the probe's own image."""
    return {"name": name, "image": PROBE_IMAGE, "args": ["view", *questions]}


class _ViewPod(ApiPod):
    @property
    def manifest(self) -> Object:
        whole = super().manifest
        for container in manifests.containers(whole):
            container["terminationMessagePolicy"] = "FallbackToLogsOnError"
        # A pod in a user namespace may be unable to mount the node's folder.
        lists = [(each, "volumeMounts") for each in manifests.containers(whole)]
        for holder, key in (*lists, (whole["spec"], "volumes")):
            holder[key] = [each for each in holder.get(key, []) if each["name"] != "probe-state"]
        return whole


def prepare(api: Api, node: Node, spec: Object) -> ApiPod:
    """A pod that is not yet created. It is deleted when the test is over."""
    pod = _ViewPod(api, node, paths.MANIFESTS / "workloads/views.yaml", {"spec": spec}, {}, None)
    scope.defer(pod.remove)
    return pod


def take(
    api: Api, node: Node, spec: Object, *, refused_by: tuple[str, ...] = ()
) -> dict[str, View]:
    """Run a pod, and give each container's view. An event of `refused_by` refuses them all."""
    pod, names = prepare(api, node, spec), [each["name"] for each in spec["containers"]]
    ended: dict[str, View] = {}

    def look() -> Seen:
        shown = api.get("Pod", pod.name, pod.namespace)
        for status in shown["status"].get("containerStatuses", []):
            if status["name"] not in ended and (view := _view(api, pod, status)):
                ended[status["name"]] = view
        if not (pending := [name for name in names if name not in ended]):
            return Seen(True, "each has")
        for event in api.warnings(pod.namespace) if refused_by else ():
            if event["involvedObject"].get("name") == pod.name and event["reason"] in refused_by:
                ended.update(dict.fromkeys(pending, View(refusal=event["message"])))
        seen = seen_pod(False, api, shown)
        if shown["status"].get("phase") == "Failed" and shown["status"].get("reason"):
            raise Impossible(seen.text, failure=seen.failure)
        return seen

    pod.create()
    ran = Condition(f"each container of {pod} has run or is refused", look, pod.about("pod-starts"))
    converge(sparingly(ran, 0.5), timeout=_SECONDS + _SECONDS_EACH * len(names))
    # The kubelet would go on trying those that it could not create.
    pod.remove()
    for view in ended.values():
        definite(view.refusal)
    return ended


def _view(api: Api, pod: ApiPod, status: Object) -> View | None:
    waiting, ended = (status["state"].get(state, {}) for state in ("waiting", "terminated"))
    if _REFUSALS.match(waiting.get("reason", "")):
        return View(refusal=waiting.get("message") or waiting["reason"])
    if not ended:
        return None
    if ended["exitCode"]:
        return View(refusal=ended.get("message") or f"it exited {ended['exitCode']}")
    printed = PodAccess(api, pod.name, pod.namespace, status["name"]).logs()
    try:
        return View(json.loads(printed))
    except ValueError:
        raise ClusterError(f"{status['name']} of {pod} logged {printed[:200]!r}") from None
