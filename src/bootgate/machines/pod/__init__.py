"""A node of somebody's own cluster, reached through a privileged pod on it."""

import base64
from collections.abc import Sequence
from http import HTTPStatus
from typing import NoReturn

from bootgate.core.converge import Condition, Impossible, Seen, converge, scaled, sparingly
from bootgate.core.errors import ClusterError, HostError
from bootgate.core.failure import Failure
from bootgate.core.families import TITLES, Family, pick
from bootgate.kube.kubeconfig import Refused, UsersApi
from bootgate.kube.manifests import Object
from bootgate.kube.pod_access import PodAccess
from bootgate.kube.status import is_ready, seen_pod
from bootgate.machines.base import BOOT, Machine, MachineDown
from bootgate.machines.pod.link import Link

# Where the agent, and whatever it runs, finds the pod's volume. It is short enough for sockets.
STATE = "/proc/self/fd/100"
_START_SECONDS = 60


class PodMachine(Machine):
    role, stays_off = "worker", False

    def __init__(
        self, api: UsersApi, node: Object, namespace: str, pod: str, *, under_test: bool
    ) -> None:
        self.name, self.node, self.pod = node["metadata"]["name"], node, pod
        self.canary_namespace, self.disposable = namespace, False
        self._api, self._under_test = api, under_test
        self._access = PodAccess(api, pod, namespace, "agent")
        self.link = Link(self._access, self._explain)

    def address_in(self, family: Family) -> str:
        listed = self.node["status"].get("addresses") or ()
        for kind in ("InternalIP", "ExternalIP"):
            if found := pick((a["address"] for a in listed if a["type"] == kind), family):
                return found
        raise MachineDown(f"{self.name} has no {TITLES[family]} address")

    def start(self, manifest: Object) -> None:
        self._api.apply(manifest)
        wants = f"{self.name} runs a privileged pod on its own network"
        about = Failure("pod-starts", (self.name,), (self.pod,))
        try:
            converge(sparingly(Condition(wants, self._runs, about), 0.3), timeout=_START_SECONDS)
        except ClusterError as error:
            events = self._api.items(
                "Event", self.canary_namespace, fields=f"involvedObject.name={self.pod}"
            )
            steps = {each.get("reason") for each in events}
            if "Pulling" in steps and "Pulled" not in steps:
                raise HostError(f"{self.name} has not pulled the probe's image in time") from None
            raise error if self._under_test else HostError(str(error)) from None

    def argv(self, command: Sequence[str], *, terminal: bool = False) -> NoReturn:
        raise HostError(f"{self.name} is reached only through the agent in its pod")

    def require_up(self) -> None:
        self._api.require_server()
        pod = self._api.find("Pod", self.pod, self.canary_namespace)
        if not pod or "deletionTimestamp" in pod["metadata"]:
            raise HostError(f"something has deleted bootgate's pod {self.pod} on {self.name}")

    def boot(self) -> str:
        return self._run(BOOT).splitlines()[-1]

    def power_off(self, *, clean: bool) -> None:
        self.require_disposable("reboot")
        if not clean:
            raise HostError(f"the power of {self.name} cannot be cut")
        self._run("systemd-run --quiet --on-active=1 systemctl reboot")

    def power_on(self) -> None:
        """It comes back by itself."""

    def _run(self, script: str) -> str:
        seconds = scaled(20)
        answer = self.link.call({"op": "run", "timeout": seconds, "command": script}, 2 * seconds)
        if "error" in answer or answer["result"]["code"]:
            raise MachineDown(f"{self.name} takes no commands: {answer.get('error', script)}")
        return base64.b64decode(answer["result"]["stdout"] or "").decode()

    def _runs(self) -> Seen:
        pod = self._api.get("Pod", self.pod, self.canary_namespace)
        seen = seen_pod(is_ready(pod), self._api, pod)
        if pod["status"].get("phase") == "Failed":
            raise Impossible(seen.text, failure=seen.failure)
        for status in pod["status"].get("containerStatuses", ()):
            ended = status["state"].get("terminated") or status["lastState"].get("terminated")
            if ended and ended.get("reason") == "Error":
                # It was started, so the runtime works.
                raise HostError(
                    f"bootgate's agent fails on {self.name}: {ended.get('message', '')[:300]}"
                    f"; is {status['image']} this bootgate's probe, for this architecture?"
                )
        return seen

    def _explain(self, why: str, status: int) -> Exception:
        self.require_up()
        if HTTPStatus.BAD_REQUEST < status < 500 and status != HTTPStatus.NOT_FOUND:
            raise Refused(f"the cluster refuses exec in bootgate's pod on {self.name}: {why}")
        said = f"the pod {self.pod} on {self.name} cannot be reached by exec: {why}"
        failure = Failure(nodes=(self.name,), seen=why)
        ours = not self._under_test or "denied the request" in why
        return HostError(said) if ours else MachineDown(said, failure=failure)
