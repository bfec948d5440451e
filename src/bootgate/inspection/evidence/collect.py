"""Run the collectors side by side. Each has its own bounds, and one that fails loses no other."""

import contextlib
import functools
import json
import re
import time
from collections.abc import Iterator, Mapping
from concurrent import futures
from typing import Any

from bootgate.cluster.model import Cluster
from bootgate.core import converge, events, redact, scope
from bootgate.core.errors import BootgateError
from bootgate.core.families import with_port
from bootgate.inspection.evidence import node as nodes
from bootgate.inspection.evidence import objects, scripts, traffic
from bootgate.inspection.evidence.bundle import About, Bundle, Member, OpenFault
from bootgate.inspection.evidence.ipv6_scripts import with_twins
from bootgate.inspection.evidence.node import Collector
from bootgate.kube.manifests import Object
from bootgate.kube.status import Workload
from bootgate.machines.groups import API_PORT
from bootgate.workloads.node import Node

# The owner of the waits that collecting makes, which are nobody's test.
OWNER = "evidence"
_CLEAN_UP_PATIENCE = 0.5
# Only a node or an API server that hangs takes so long.
_ROUND_SECONDS = 18
_PROBE_SECONDS = 25
_CONTAINERS = ("cri/containers.json", "cri/sandboxes.json", "logs")
_KUBELET_PORT = 10250


class Collection:
    """The faults of `owner`, or of every test, are noted as made on purpose."""

    def __init__(self, cluster: Cluster, owner: str | None = None) -> None:
        self._cluster, self._owner = cluster, owner
        self._about = _describe(cluster)
        self._note_faults()
        self._raw: dict[str, Any] = {}
        self._secrets: set[str] = set()
        self._redacted: dict[str, str] = {}
        workloads = (each.split("/")[1] for each in self._about.workloads)
        self._namespaces = sorted({"kube-system", *workloads})

    def look(self, *, quick: bool = False) -> None:
        """Read, and change nothing. It comes first, since a new pod can fix what was wrong."""
        chosen = {name: s for name, s in scripts.ALL.items() if not (quick and s.costly)}
        work: dict[str, Collector] = {}
        for node, member in zip(self._cluster.nodes, self._about.nodes, strict=True):
            work |= self._collectors(node, chosen)
            work[f"nodes/{node.name}/connections.json"] = functools.partial(
                self._connections, node, member
            )
            if not quick:
                work[f"nodes/{node.name}/console.log"] = functools.partial(nodes.console, node)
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

        def send() -> dict[str, Any]:
            with own.active():
                traffic.probe(self._cluster, seen)
            return {}

        try:
            self._gather({"probes.json": send}, _PROBE_SECONDS)
            self._raw["probes.json"] = dict(seen)
            # The counters that have grown since the first look show which rule took the probes.
            again = {f"firewall-after/{name}": each for name, each in scripts.FIREWALL.items()}
            again |= {"processes-after.txt": scripts.PROCESSES["processes.txt"], **scripts.JOURNALS}
            if any(each.get("error") for key in ("pods", "traffic") for each in seen.get(key, ())):
                # What was only starting at the first look may have crashed by now.
                again |= {name: scripts.ALL[name] for name in _CONTAINERS}
            work = [self._collectors(node, again) for node in self._cluster.nodes]
            self._gather({path: each for some in work for path, each in some.items()}, 4)
            self._note_faults()
        finally:
            with converge.stretched(_CLEAN_UP_PATIENCE):
                own.close()

    def bundle(self, failure: str = "", *, settling: bool = False) -> Bundle:
        known = self._known()
        for path, content in self._raw.items():
            if "/files/" in path and isinstance(content, str):
                redact.learn(content)
        for path in list(self._raw):
            content = self._raw.pop(path)
            if not isinstance(content, str):
                self._redacted[path] = json.dumps(redact.data(content, known), indent=1)
            else:
                mask = redact.file if "/files/" in path else redact.text
                self._redacted[path] = mask(content, known)
        about = self._about.model_dump()
        about["settling"] = settling
        about["gaps"] = {path: redact.text(why, known) for path, why in about["gaps"].items()}
        about["failure"] = redact.text(failure, known)
        return Bundle(About.model_validate(about), dict(self._redacted))

    def _collectors(self, node: Node, chosen: Mapping[str, scripts.Script]) -> dict[str, Collector]:
        every = with_twins(chosen, self._cluster.profile.families)
        return nodes.collectors(node, every, self._namespaces)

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

    def _gather(self, work: Mapping[str, Collector], seconds: float) -> None:
        with _undisturbed():
            started = {path: scope.background(collector) for path, collector in work.items()}
            futures.wait(started.values(), timeout=converge.scaled(seconds))
        for path, future in started.items():
            if not future.done():
                self._about.gaps[path] = "no answer in time"
            elif error := future.exception():
                # A timeout quotes the whole script before it says what happened.
                self._about.gaps[path] = re.sub(r"(?s)^`.*` (?=on \S+: )", "", str(error))[-1500:]
            else:
                self._raw |= future.result()

    def _connections(self, node: Node, member: Member) -> dict[str, Any]:
        member.address, member.second_address, *_ = *node.addresses, ""
        targets = []
        for other in self._cluster.nodes:
            with contextlib.suppress(BootgateError):
                if other.role == "control-plane":
                    targets.append((other.name, with_port(other.address, API_PORT)))
                if node.role == "control-plane":
                    targets.append((other.name, with_port(other.address, _KUBELET_PORT)))

        def attempt(target: tuple[str, str]) -> Object:
            return {"to": target[0], "address": target[1], "error": nodes.connect(node, target[1])}

        return {f"nodes/{node.name}/connections.json": scope.each(attempt, targets)}

    def _objects(self) -> dict[str, Any]:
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
            return {}
        api, workloads = self._cluster.access.api(best), self._about.workloads
        work = objects.collectors(api, self._namespaces, self._cluster.cni.traits)
        work["api/permissions.json"] = lambda: {
            "api/permissions.json": objects.permissions(api, workloads)
        }

        def learn_secrets() -> dict[str, Any]:
            self._secrets |= objects.secret_values(api)
            return {}

        self._gather({**work, "api/secrets": learn_secrets}, nodes.SECONDS)
        return {}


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


def _describe(cluster: Cluster) -> About:
    profile, cni = cluster.profile, cluster.cni

    def named(workload: Workload) -> str:
        return f"{workload.kind}/{workload.namespace}/{workload.name}"

    workloads = [Workload.parse(text) for text in profile.cni_ready] or cni.workloads()
    return About(
        taken=time.time(),
        cluster=cluster.name,
        provider=profile.provider,
        cni=profile.cni,
        kubernetes=str(cluster.version),
        stage=cluster.stage,
        goal=cluster.record.goal or cluster.stage or "no-cni",
        timeout_scale=converge.scaled(1),
        nodes=[Member(name=node.name, role=node.role) for node in cluster.nodes],
        pod_subnet=profile.pod_subnet,
        service_subnet=profile.service_subnet,
        kube_proxy_mode=profile.kube_proxy_mode,
        cni_chains=list(profile.cni_chains),
        cni_links=list(profile.cni_links),
        workloads=list(map(named, workloads)),
        agent=named(cni.agent) if cni.agent else None,
        enforcer=named(cni.enforcer) if cni.enforcer else None,
        overlay_port=cni.overlay_port,
    )


def lasting_faults() -> list[events.Event]:
    return [e for e in events.logged() if e.kind == "fault" and not e.harmless]
