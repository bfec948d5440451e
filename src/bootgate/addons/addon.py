"""One add-on in a cluster, and what must hold of it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel

from bootgate.addons import causes, helm
from bootgate.addons.adapt import LABEL
from bootgate.addons.readiness import Watch, title_of
from bootgate.addons.restarts import Restart, restarts_between
from bootgate.artifacts.images import PodImage, Probe
from bootgate.artifacts.reference import Reference
from bootgate.config.profile import Profile
from bootgate.config.profile.addons import Addon as Spec
from bootgate.config.versions import Version
from bootgate.core import events, process
from bootgate.core.converge import (
    Condition,
    Impossible,
    Overdue,
    Seen,
    Starved,
    checkpoint,
    converge,
    expect,
    scaled,
    sparingly,
)
from bootgate.core.errors import ClusterError, Explained, HostError
from bootgate.core.failure import Failure
from bootgate.kube import manifests, status
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.kube.status import belongs, is_live, phase
from bootgate.workloads.node import Node

SECONDS = 180
# Without a readiness probe, a container that is about to crash counts as ready.
_SETTLED_SECONDS = 6
_LONGEST_PROBE_PERIOD = 30
_NO_IMAGE = ("ErrImageNeverPull", "ErrImagePull", "ImagePullBackOff")


class Site(Protocol):
    """What add-ons need of a cluster."""

    profile: Profile
    nodes: list[Node]
    probe: Probe

    @property
    def api(self) -> Api: ...
    @property
    def version(self) -> Version: ...
    def load_image(self, node: Node, image: PodImage, ref: str) -> None: ...
    def kubeconfig(self) -> str: ...
    def health(self) -> list[Condition]: ...


class State(BaseModel):
    """Kept with the cluster, which outlives the files that it was made from."""

    installed: bool = False
    has_tests: bool = False
    # Kind, namespace and name.
    workloads: list[tuple[str, str, str]] = []
    # By the names that its pods give.
    images: dict[str, PodImage] = {}


class Addon:
    def __init__(self, spec: Spec, state: State, site: Site) -> None:
        self.spec, self.state, self._site = spec, state, site
        self.name, self.namespace = spec.name, spec.namespace
        # Why it did not become ready. Later tests need not wait to find that out again.
        self.failure: ClusterError | None = None
        self._was_ready = False
        # What came before this process is not known, in a cluster that was kept.
        self._excused = state.installed
        self._seen: dict[str, Object] = {}
        self._restarts: list[Restart] = []

    def __str__(self) -> str:
        return f"the add-on {self.name}"

    def pods(self, node: Node | None = None) -> list[Object]:
        """Those of its workloads that have not ended, as the API has them."""
        every = (pod for _, _, pods in self._workloads() for pod in pods if is_live(pod))
        return [pod for pod in every if not node or pod["spec"].get("nodeName") == node.name]

    def troubled_pods(self) -> list[Object]:
        """Those of its hooks and tests too."""
        labelled = self._site.api.items("Pod", labels=f"{LABEL}={self.name}")
        every = {pod["metadata"]["uid"]: pod for pod in (*self.pods(), *labelled)}.values()
        waiting = (p for p in every if not status.is_ready(p) and phase(p) != "Succeeded")
        return sorted(waiting, key=is_live, reverse=True)

    def is_ready(self, *, for_seconds: float = 0) -> Condition:
        """Each workload has all its pods, and they are ready. Its Jobs are complete."""
        watch = Watch(self._site.api)

        def look() -> Seen:
            found = list(self._workloads())
            pods = [pod for _, _, own in found for pod in own]
            for pod in pods:
                self._supply_images(pod)
            # All are looked at, so that one that is slow hides none that is hopeless.
            troubles = [watch.trouble(workload, own) for _, workload, own in found if workload]
            troubles += [f"there is no {title}" for title, workload, _ in found if not workload]
            troubles += [self._not_running(pod, for_seconds) for pod in pods if is_live(pod)]
            daemons = [own for _, w, own in found if w and w["kind"] == "DaemonSet"]
            # Last, since a controller that is still starting may be what labels the nodes.
            if daemons and not any(daemons) and not any(troubles):
                troubles.append(watch.lasting(self.name, "it targets no node of this cluster"))
            trouble = next(filter(None, troubles), "")
            if self.failure and (trouble or not self.state.installed):
                raise Impossible(str(self.failure).partition("\n")[0])
            return Seen(not trouble, trouble or f"{len(pods)} pod(s)")

        return sparingly(Condition(f"{self} is ready", look), 1)

    def await_readiness(self, *, for_seconds: float = 0) -> None:
        """Wait until it is ready. A failure names the cause."""
        __tracebackhide__ = True
        try:
            with self.explaining():
                converge(self.is_ready(for_seconds=for_seconds), timeout=SECONDS)
        except ClusterError as error:
            if isinstance(error, Explained | Overdue):
                self.failure = error
            raise
        for title, workload, pods in () if self._was_ready else self._workloads():
            if workload and workload["kind"] == "DaemonSet" and not pods:
                events.record("warning", f"{title} of {self} targets no node, so it is not tested")
        self._was_ready, self.failure = True, None

    def settle(self) -> None:
        """Wait until it has been ready for a while. Any restart that was not excused fails."""
        __tracebackhide__ = True
        self.await_readiness(for_seconds=_SETTLED_SECONDS)
        with self.explaining():
            expect(self._has_not_restarted())
        self._excused = False

    def stay_up(self, *, always_ready: bool) -> None:
        """For as long as its probes take to notice what has just been done to the nodes."""
        __tracebackhide__ = True
        probes = [
            container[kind]
            for pod in self.pods()
            for container in manifests.containers(pod)
            for kind in ("readinessProbe", "livenessProbe")
            if kind in container
        ]
        period = min(max((p["periodSeconds"] for p in probes), default=0), _LONGEST_PROBE_PERIOD)
        failed = self._failed_probes()
        steady = [self._has_not_restarted(), *[self.is_ready()] * always_ready]
        with self.explaining():
            expect(*steady, hold=max(period + 2, _SETTLED_SECONDS))
            if probes and self._failed_probes() > failed:
                expect(*steady, hold=period * max(p["failureThreshold"] for p in probes))
        self.settle()

    def mounts(self, folder: str) -> bool:
        """Whether a pod mounts that folder of its node, a part of it, or one that holds it."""
        volumes = (each for pod in self.pods() for each in pod["spec"].get("volumes", []))
        paths = (Path(each["hostPath"]["path"]) for each in volumes if "hostPath" in each)
        wanted = [Path(folder), Path(f"/var{folder}")]
        return any(
            path.name and (path.is_relative_to(each) or each.is_relative_to(path))
            for path in paths
            for each in wanted
        )

    def excuse_restarts(self) -> None:
        """From now until it has settled again, they are the test's own doing."""
        with suppress(ClusterError):
            self._note_restarts()
        self._excused = True

    def run_helm_tests(self) -> None:
        """`helm test`, if it is a chart that has tests."""
        __tracebackhide__ = True
        if self.spec.chart and self.state.has_tests:
            with events.span("step", f"helm test {self.name}"), self.explaining():
                if not (done := self.helm("test", self.name)).ok:
                    raise ClusterError(f"`helm test` of {self} fails: {helm.complaint(done)}")

    def helm(
        self,
        *words: str | Path,
        values: Sequence[Path] = (),
        post_render: Sequence[str] = (),
        waits: bool = True,
    ) -> process.Result:
        """Run helm on its release. A hook that cannot start ends the wait for it."""
        limit = scaled(SECONDS)
        return helm.run(
            *words,
            f"--namespace={self.namespace}",
            *[f"--timeout={limit:.0f}s"] * waits,
            timeout=limit * 5,
            values=values,
            kubeconfig=self._site.kubeconfig(),
            post_render=post_render,
            watch=self._tending(),
        )

    def apply(self, document: Object) -> None:
        """Its kind or its webhook may come with a pod of this add-on, which needs its image."""
        applied, tend = self._site.api.applies(document), self._tending()

        def look() -> Seen:
            if not (seen := applied.observe()).ok:
                tend()
            return seen

        converge(Condition(applied.wants, look), timeout=SECONDS / 2)

    def _tending(self) -> Callable[[], None]:
        """For use in a wait: it gives the pods their images, and raises for a hopeless one."""
        hopeless = Watch(self._site.api)

        def look() -> Seen:
            for pod in filter(is_live, self.troubled_pods()):
                self._supply_images(pod)
                hopeless.of_pod(pod)
            return Seen(False, "")

        watch = sparingly(Condition("", look))

        def tend() -> None:
            checkpoint()
            watch.observe()

        return tend

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Adds to a failure inside what its pods lack."""
        __tracebackhide__ = True
        try:
            yield
        except ClusterError as error:
            restarts, self._restarts = self._restarts, []
            if self.failure:
                raise self.failure from None
            error.failure, lasting = self._cause([each.pod for each in restarts])
            if error.failure.seen:
                error.args = (f"{error.failure.seen}\n{error}",)
            # A repeat on a quiet host would not see that restart again, so this one decides.
            is_sure = any(not each.by_load for each in restarts)
            if not is_sure and (isinstance(error, Overdue | Starved) or not (restarts or lasting)):
                raise
            kind = Explained if is_sure or lasting else Starved
            raise kind(str(error), failure=error.failure) from None

    def _cause(self, restarted: list[Object]) -> tuple[Failure, bool]:
        """And whether it is one that a busy host cannot bring about."""
        with suppress(ClusterError):
            troubled = [*restarted, *self.troubled_pods()]
            # A test's pod may only have met what is wrong with one that counts as ready.
            for pods, guess in (([*troubled, *self.pods()], False), (troubled, True)):
                for pod in pods:
                    node = self._node_of(pod)
                    if found := causes.find(self._site.api, pod, node, guess=guess):
                        where, said = (node.name,) if node else (), f"{self} fails: {found}"
                        lasting = not (guess or causes.may_pass(found))
                        return Failure("addon", where, seen=said), lasting
        # The general rules may know what stops pods there.
        nodes = tuple({pod["spec"].get("nodeName", "") for pod in restarted})
        return Failure("pod-stays" if restarted else None, nodes), False

    def _workloads(self) -> Iterator[tuple[str, Object | None, list[Object]]]:
        """Each one's title, its object if it exists, and its pods."""
        api, listed = self._site.api, dict[str, list[Object]]()
        more = [(w.kind, w.namespace, w.name) for w in map(status.Workload.parse, self.spec.ready)]
        for kind, namespace, name in (*self.state.workloads, *more):
            workload = api.find(kind, name, namespace)
            # A drain takes a bare pod for good, and a finished Job may delete itself.
            if workload or kind not in ("Pod", "Job"):
                if namespace not in listed:
                    listed[namespace] = api.items("Pod", namespace)
                pods = [pod for pod in listed[namespace] if belongs(pod, kind, name)]
                yield f"{kind} {namespace}/{name}", workload, pods

    def _node_of(self, pod: Object) -> Node | None:
        return next((n for n in self._site.nodes if n.name == pod["spec"].get("nodeName")), None)

    def _not_running(self, pod: Object, seconds: float) -> str:
        """By the runtime, since the API keeps the status of before a reboot for a while."""
        if not (node := self._node_of(pod)):
            return f"{title_of(pod)} is on no node"
        running = {c.id: c for c in node.runtime.containers() if c.state == "running"}
        for each in pod["status"].get("containerStatuses", []):
            if not (container := running.get(each.get("containerID", "").rpartition("/")[2])):
                return f"{title_of(pod)}: the container {each['name']} is not running"
            if seconds and node.now() - container.created < seconds:
                return f"{title_of(pod)}: the container {each['name']} has only just started"
        return ""

    def _supply_images(self, pod: Object) -> None:
        """A node that has pruned an image would pull it again."""
        wanted = {each["name"]: each for each in manifests.containers(pod)}
        probe = self._site.probe.image
        for each in status.container_states(pod):
            if each["state"].get("waiting", {}).get("reason") in _NO_IMAGE:
                ref, node = wanted[each["name"]]["image"], self._node_of(pod)
                held, name = {probe.ref: probe} | self.state.images, Reference.parse(ref).on_a_node
                image = {Reference.parse(key).on_a_node: held[key] for key in held}.get(name)
                if not (image and node and wanted[each["name"]]["imagePullPolicy"] != "Always"):
                    raise HostError(
                        f"an image of {self} cannot be had: {title_of(pod)} asks for {ref}. "
                        "List it under the add-on's `images`, and do not have it pulled `Always`."
                    )
                named = name in node.runtime.image_names()
                if not (named and image.digest in str(node.runtime.query("images"))):
                    self._site.load_image(node, image, ref)

    def _failed_probes(self) -> int:
        api, uids = self._site.api, {pod["metadata"]["uid"] for pod in self.pods()}
        failures = api.items("Event", fields="reason=Unhealthy")
        return sum(e.get("count", 1) for e in failures if e["involvedObject"].get("uid") in uids)

    def _has_not_restarted(self) -> Condition:
        def look() -> Seen:
            self._note_restarts()
            return Seen(not self._restarts, "; ".join(each.said for each in self._restarts[:3]))

        return Condition(f"{self} has not restarted without a cause", look)

    def _note_restarts(self) -> None:
        lasting = (pod for pod in self.pods() if pod["spec"]["restartPolicy"] == "Always")
        before, self._seen = self._seen, {pod["metadata"]["uid"]: pod for pod in lasting}
        if not self._excused:
            self._restarts += restarts_between(before, self._seen, replaced=self._was_ready)
