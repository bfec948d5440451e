"""Run the collectors side by side. Each has its own bounds, and one that fails loses no other."""

import contextlib
import functools
import json
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from typing import Any

from bootgate.cluster.model import Cluster
from bootgate.core import converge, events, redact, scope
from bootgate.core.errors import BootgateError
from bootgate.core.families import with_port
from bootgate.inspection import snapshot, subjects, withheld
from bootgate.inspection.bundle import About, Bundle, OpenFault, objects, traffic
from bootgate.inspection.snapshot import LATER, Member
from bootgate.inspection.subject import Reading, Subject, Target
from bootgate.inspection.subjects.firewall import Firewall
from bootgate.inspection.subjects.journal import Journal
from bootgate.inspection.subjects.pods import Pods
from bootgate.inspection.subjects.processes import Processes
from bootgate.kube.manifests import Object
from bootgate.kube.status import Workload
from bootgate.machines.containers import Container
from bootgate.machines.groups import API_PORT
from bootgate.machines.qemu.machine import VirtualMachine
from bootgate.workloads.node import Node

# The owner of the waits that collecting makes, which are nobody's test.
OWNER = "evidence"
_CLEAN_UP_PATIENCE = 0.5
# Only a node or an API server that hangs takes so long.
_ROUND_SECONDS = 18
_PROBE_SECONDS = 25
_SECONDS = 7
_KUBELET_PORT = 10250


# By the path that a gap would have. Each gives files by their paths, if it has any.
_Work = dict[str, Callable[[], dict[str, Any] | None]]


class Collection:
    """The faults of `owner`, or of every test, are noted as made on purpose."""

    def __init__(self, cluster: Cluster, owner: str | None = None) -> None:
        self._cluster, self._owner = cluster, owner
        self._about = describe(cluster)
        self._note_faults()
        self._raw: dict[str, Any] = {}
        self._secrets: set[str] = set()
        self._redacted: dict[str, str] = {}
        workloads = (each.split("/")[1] for each in self._about.workloads)
        self._namespaces = sorted({"kube-system", *workloads})

    def look(self, *, quick: bool = False) -> None:
        """Read, and change nothing. It comes first, since a new pod can fix what was wrong."""
        work = self._collectors([each for each in subjects.every() if each.IN_BUNDLES], quick=quick)
        for node, member in zip(self._cluster.nodes, self._about.nodes, strict=True):
            work |= _file(f"nodes/{node.name}/connections.json", self._connections, node, member)
            if not quick:
                work |= _file(f"nodes/{node.name}/console.log", _console, node)
        if self._about.goal != "standalone":
            work["api"] = self._objects
        self._gather(work, _ROUND_SECONDS)
        self._note_faults()

    def probe(self) -> None:
        """Send traffic from new pods, if the cluster is meant to carry any."""
        if self._about.goal != "networked" or "api/nodes.json" not in self._raw | self._redacted:
            return
        seen: Object = {}
        own = scope.Scope(OWNER)

        def send() -> None:
            with own.active():
                traffic.probe(self._cluster, seen)

        try:
            self._gather({"probes.json": send}, _PROBE_SECONDS)
            self._raw["probes.json"] = dict(seen)
            # The counters that have grown since the first look show which rule took the probes.
            work = self._collectors((Firewall, Processes), quick=True, folder=LATER)
            # What was only starting at the first look may have crashed by now.
            lost = any(
                each.get("error") for key in ("pods", "traffic") for each in seen.get(key, ())
            )
            work |= self._collectors((Journal, Pods) if lost else (Journal,), quick=True)
            self._gather(work, 4)
            self._note_faults()
        finally:
            with converge.stretched(_CLEAN_UP_PATIENCE):
                own.close()

    def bundle(self, failure: str = "", *, settling: bool = False) -> Bundle:
        known = self._known()
        self._redacted |= redacted({path: self._raw.pop(path) for path in list(self._raw)}, known)
        about = self._about.model_dump()
        about["settling"] = settling
        about["gaps"] = {path: redact.text(why, known) for path, why in about["gaps"].items()}
        about["failure"] = redact.text(failure, known)
        return Bundle(About.model_validate(about), dict(self._redacted))

    def _collectors(
        self, chosen: Iterable[type[Subject]], *, quick: bool, folder: str = ""
    ) -> _Work:
        def collect(reading: Reading[Any], target: Target, within: str) -> dict[str, Any]:
            return {within + name: text for name, text in reading.collect(target).items()}

        work: _Work = {}
        readings, seconds = snapshot.readings(chosen), _SECONDS if quick else _ROUND_SECONDS - 2
        for node in self._cluster.nodes:
            target = Target(node.name, node.shell, self._cluster, seconds)
            within = f"nodes/{node.name}/{folder}"
            for each in readings:
                unused = each.ipv6 and "ipv6" not in self._cluster.profile.families
                if not (unused or each.on_request or (quick and each.costly)):
                    work[within + each.name] = functools.partial(collect, each, target, within)
        return work

    def _note_faults(self) -> None:
        for event in lasting_faults():
            fault = OpenFault(name=event.name, node=event.node)
            held = event.end is None and self._owner in (None, event.owner)
            if held and fault not in self._about.faults:
                self._about.faults.append(fault)

    def _known(self) -> list[str]:
        # A Secret that holds, say, a node's name must not blank that name everywhere.
        public = " ".join((*self._namespaces, self._about.model_dump_json(include={"nodes"})))
        return sorted((s for s in self._secrets if s not in public), key=len, reverse=True)

    def _gather(self, work: _Work, seconds: float) -> None:
        with _undisturbed():
            started = {path: scope.background(collector) for path, collector in work.items()}
            futures.wait(started.values(), timeout=converge.scaled(seconds))
        for path, future in started.items():
            if not future.done():
                self._about.gaps[path] = "no answer in time"
            elif error := future.exception():
                self._about.gaps[path] = snapshot.reason(error)
            else:
                self._raw |= future.result() or {}

    def _connections(self, node: Node, member: Member) -> list[Object]:
        member.address, member.second_address, *_ = *node.addresses, ""
        targets = []
        for other in self._cluster.nodes:
            with contextlib.suppress(BootgateError):
                if other.role == "control-plane":
                    targets.append((other.name, with_port(other.address, API_PORT)))
                if node.role == "control-plane":
                    targets.append((other.name, with_port(other.address, _KUBELET_PORT)))

        def attempt(target: tuple[str, str]) -> Object:
            return {"to": target[0], "address": target[1], "error": _connect(node, target[1])}

        return scope.each(attempt, targets)

    def _objects(self) -> None:
        def ask(node: Node) -> Object:
            try:
                return objects.readiness(self._cluster.access.api(node))
            except BootgateError as error:
                return {"status": 0, "text": str(error)}

        planes = self._cluster.control_planes
        answers = dict(zip(planes, scope.each(ask, planes), strict=True))
        self._raw["api/readyz.json"] = {node.name: answer for node, answer in answers.items()}
        best = min(planes, key=lambda node: answers[node]["status"] or 999)
        if not answers[best]["status"]:
            return
        api = self._cluster.access.api(best)
        work = _file("api/configmaps.json", objects.settings, api, self._namespaces)
        work |= _file("api/permissions.json", objects.permissions, api, self._about.workloads)
        own = withheld.own_pods(self._cluster)
        for name, path in objects.lists(self._cluster).items():
            work |= _file(f"api/{name}.json", objects.published, api, name, path, own)
        work["api/secrets"] = lambda: self._secrets.update(objects.secret_values(api))
        self._gather(work, _SECONDS)


def _file(path: str, read: Callable[..., Any], *args: object) -> _Work:
    return {path: lambda: {path: read(*args)}}


def redacted(raw: dict[str, Any], known: list[str]) -> dict[str, str]:
    """What is secret in a node's files is masked in all the others too."""
    for path in (path for path in raw if "/files/" in path):
        redact.learn(raw[path])
    return {path: _redacted(path, content, known) for path, content in raw.items()}


def _redacted(path: str, content: Any, known: list[str]) -> str:
    if "/files/" in path:
        return redact.file(content, known, path=path.partition("/files")[2])
    if isinstance(content, str) and path.endswith(".json"):
        with contextlib.suppress(ValueError):
            content = json.loads(content)
    if isinstance(content, str):
        return redact.text(content, known)
    return json.dumps(redact.data(content, known), indent=1)


def _connect(node: Node, address: str) -> str:
    """Why the node cannot open a TCP connection to `address`; empty if it can."""
    # Twice, since a busy machine can miss one deadline.
    for seconds in (1.5, 3):
        answer = node.agent.call("echo", seconds, address=address, protocol="tcp")
        if not (error := str(answer.get("error", ""))).startswith("dial "):
            return ""
    return error


def _console(node: Node) -> str:
    """All that a machine whose init has ended leaves behind."""
    if isinstance(machine := node.machine, VirtualMachine):
        return machine.console.text()
    if not isinstance(machine, Container):
        return ""
    said = machine.engine.run("logs", "--tail=60", machine.name, timeout=_SECONDS)
    return (said.stdout + said.stderr)[-20_000:]


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """The cause that stops the run's waits must not stop ours; and none of ours may linger."""
    owned = events.owner.set(OWNER)
    with converge.patience(abort_if=None, confirms=False), converge.cancellable() as cancel:
        try:
            yield
        finally:
            cancel()
            events.owner.reset(owned)


def describe(cluster: Cluster) -> About:
    profile, cni = cluster.profile, cluster.cni

    def named(workload: Workload) -> str:
        return f"{workload.kind}/{workload.namespace}/{workload.name}"

    own = [profile.kubeadm_config, profile.kind_config]
    own += profile.kubeadm_patches.glob("*") if profile.kubeadm_patches else ()
    patches = "".join(file.read_text(errors="replace") for file in own if file and file.is_file())
    chosen = {
        "cniManifest": profile.own_cni,
        "imageRepository": profile.image_repository,
        **{key: key in patches for key in ("failSwapOn", "cgroupDriver")},
    }
    return About(
        taken=time.time(),
        cluster=cluster.name,
        provider=profile.provider,
        cni=profile.cni,
        kubernetes=str(cluster.version),
        stage=cluster.stage,
        goal=cluster.record.goal or cluster.stage or "no-cni",
        chosen=[key for key in chosen if chosen[key]],
        timeout_scale=converge.scaled(1),
        nodes=[Member(name=node.name, role=node.role) for node in cluster.nodes],
        pod_subnet=profile.pod_subnet,
        service_subnet=profile.service_subnet,
        kube_proxy_mode=profile.kube_proxy_mode,
        cni_chains=list(profile.cni_chains),
        cni_links=list(profile.cni_links),
        workloads=list(map(named, withheld.cni_workloads(cluster))),
        agent=named(cni.agent) if cni.agent else None,
        enforcer=named(cni.enforcer) if cni.enforcer else None,
        overlay_port=cni.overlay_port,
    )


def lasting_faults() -> list[events.Event]:
    return [e for e in events.logged() if e.kind == "fault" and not e.harmless]
