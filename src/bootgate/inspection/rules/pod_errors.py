"""Pods that the kubelet cannot start or remove, by its own account. It needs no API server."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from bootgate.inspection import logs
from bootgate.inspection.diagnosis.case import Case, is_a_tests
from bootgate.inspection.rule import Observation, cause, define, node_rule, symptom
from bootgate.inspection.rules.static_pods import CONTROL_PLANE, manifests
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.files import Files
from bootgate.inspection.subjects.journal import Journal
from bootgate.inspection.subjects.pods import Pods

define("""
pull-fails, runtime 50: The runtime cannot pull or unpack the image of a failed test's pod.
    Fix: Fix the setting, program or disk that the runtime's error names.
image-missing, runtime 55: A static pod's or an add-on's image is neither on the node nor to be
    pulled.
    Fix: Preload the image, or correct its name.
sandbox-fails, runtime 60: The runtime cannot make a sandbox, for a reason other than the network.
    Fix: Fix what the runtime's error names.
container-not-created, runtime 65: The runtime cannot create or start a container.
    Fix: Fix what the runtime's error names.
volume-not-mounted, kubelet 60: A system pod waits for a volume.
    Fix: Provide the volume's source, or correct its name.
pod-not-started, kubelet 70: A pod has a node and does not start, for no reason that a rule knows.
    Fix: Read the kubelet's and containerd's journals in the bundle.
pod-network-fails, cni-plugins 25: The CNI cannot wire a pod up. The plugin's own error is shown.
    Fix: Fix what the plugin's error names.
pod-not-removed, cni-plugins 30: A pod cannot be torn down.
    Fix: Fix what the error names; the kubelet keeps trying.
""")

_SYNC = re.compile(
    r'"Error syncing pod, skipping" err="(.*)" pod="([^/"]+)/([^"]+)" podUID="?([\w-]+)'
)
_STEP = re.compile(r'failed to "(\w+)" for "([^"]*)" with (\w+): "?(.*)')
_MOUNT = re.compile(
    r'(MountVolume.SetUp failed for volume "[^"]*").*? pod "([^"]+)" \(UID: "([\w-]+)"\) : (.*)'
)
_PULLS = ("ErrImagePull", "ImagePullBackOff")
_IMAGE = (*_PULLS, "ErrImageNeverPull", "InvalidImageName")
_BY_STEP = {"StartContainer": "container-not-created", "Mount": "volume-not-mounted"}
# The kubelet tries again every 10 to 15 s.
_CURRENT_SECONDS, _REPEATED_SECONDS = 40, 8


@dataclass
class _Trouble:
    namespace: str
    pod: str
    uid: str
    step: str
    container: str = ""
    reason: str = ""
    error: str = ""
    times: list[float] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.namespace}/{self.pod}"

    @property
    def span(self) -> float:
        return self.times[-1] - self.times[0]


@node_rule()
def troubles(case: Case, host: Snapshot) -> Iterator[Observation]:
    observations: dict[tuple[str, str], Observation] = {}
    for trouble in _troubles(host) if host[Pods].listed else ():
        if _is_current(case, host, trouble) and (observation := _judge(case, host, trouble)):
            # One error that hits many pods is one finding.
            alike = observation.id, observation.layer
            first = observations.setdefault(alike, observation)
            if first is not observation:
                first.permanent |= observation.permanent
                first.aside &= observation.aside
                first.evidence.append(f"also {trouble.title}")
    yield from observations.values()


def _troubles(host: Snapshot) -> list[_Trouble]:
    found: dict[tuple[str, str], _Trouble] = {}
    for line in host[Journal].lines["kubelet"]:
        if sync := _SYNC.search(line.text):
            error = logs.plain(sync[1])
            step = _STEP.search(error)
            seen = _Trouble(sync[2], sync[3], sync[4], "other", error=error)
            if step:
                seen.step, seen.container, seen.reason = step[1], step[2], step[3]
                seen.error = re.sub(
                    r'^Failed to \w+ sandbox \w+ pod "[^"]*": ', "", step[4].rstrip('"]')
                )
        elif "MountVolume.SetUp failed" in line.text and (
            mount := _MOUNT.search(logs.plain(line.text))
        ):
            seen = _Trouble("", mount[2], mount[3], "Mount", error=f"{mount[1]}: {mount[4]}")
        else:
            continue
        earlier = found.get((seen.uid, seen.step))
        seen.times = [*(earlier.times if earlier else []), line.time]
        # A back-off says less than the error that led to it.
        if earlier and seen.reason.endswith("BackOff"):
            seen.reason, seen.error = earlier.reason, earlier.error
        found[seen.uid, seen.step] = seen
    return list(found.values())


def _is_current(case: Case, host: Snapshot, trouble: _Trouble) -> bool:
    if host.now - trouble.times[-1] > _CURRENT_SECONDS * (4 if trouble.step == "Mount" else 1):
        return False
    own = [box for box in host[Pods].sandboxes if box.uid == trouble.uid]
    pod = next((p for p in case.items("pods") if p["metadata"]["uid"] == trouble.uid), None)
    trouble.namespace = trouble.namespace or (
        pod["metadata"]["namespace"] if pod else "kube-system"
    )
    if trouble.step.startswith("Kill"):
        replaced = any(box.created > trouble.times[-1] for box in own)
        return (
            bool(own and (pod or any(box.live for box in own)))
            and not replaced
            and trouble.span > 1
        )
    if is_a_tests(trouble.namespace) and case.has_failed(host, trouble.pod):
        wanted = True
    elif "-" in trouble.uid:
        wanted = pod is not None and "deletionTimestamp" not in pod["metadata"]
    else:
        named = (m for m in manifests(host) if not m.problem and trouble.pod == f"{m.name}-{host}")
        wanted = any(host.now - host[Files].age(each.path) < trouble.times[-1] for each in named)
    if trouble.step == "StartContainer":
        same = [
            c for c in host[Pods].containers if (c.uid, c.name) == (trouble.uid, trouble.container)
        ]
        return wanted and not any(c.running or c.status.get("exitCode") == 0 for c in same[-1:])
    return wanted and not any(box.live for box in own)


def _judge(case: Case, host: Snapshot, trouble: _Trouble) -> Observation | None:
    error, title = trouble.error, trouble.title
    repeated = trouble.span > _REPEATED_SECONDS
    own_fault = not logs.DEPENDENT.search(error)
    ours = case.is_systems(trouble.namespace, trouble.pod) or "-" not in trouble.uid
    if trouble.step.startswith("Kill"):
        return symptom("pod-not-removed", host, f"{title} cannot be torn down: {error}")
    if trouble.step == "CreatePodSandbox":
        if is_a_tests(trouble.namespace) and not repeated:
            return None
        if "setup network" not in error:
            summary = f"the runtime cannot make a sandbox for {title}: {error}"
            sure = ours and repeated and (own_fault or "sandbox image" in error)
            return symptom("sandbox-fails", host, summary, permanent=sure)
        # Until the CNI's own pod has been ready for a while, such errors are part of its start.
        ready_for = case.ready_for(case.about.agent, host) - (host.now - trouble.times[-1])
        settled = ready_for > 8 and case.agent_has_settled(host)
        summary = f"the CNI cannot give {title} a network: {error}"
        sure = ours and repeated and own_fault and settled
        return symptom("pod-network-fails", host, summary, permanent=sure)
    if trouble.reason == "CrashLoopBackOff":
        return None
    if is_a_tests(trouble.namespace):
        # A test may mean its pod to fail, so only the one that the failure is about.
        id_ = "pull-fails" if trouble.reason in _PULLS else _BY_STEP.get(trouble.step)
        named = id_ and case.has_failed(host, trouble.pod) and "root-ca.crt" not in error
        return symptom(id_, host, f"{title} cannot start: {error}") if id_ and named else None
    if not ours:
        return None
    layer = case.layer_of(trouble.pod)
    aside = layer == "static-pods" and not trouble.pod.startswith(CONTROL_PLANE)

    def found(id_: str, summary: str, sure: bool) -> Observation:
        observation = cause if sure else symptom
        return observation(id_, host, summary, layer=layer, aside=aside, permanent=sure)

    if trouble.reason in _IMAGE:
        return cause(
            "image-missing",
            host,
            f"{title} cannot get its image: {error}",
            layer=layer,
            aside=aside,
            permanent=repeated or trouble.reason in ("ErrImageNeverPull", "InvalidImageName"),
            explains=("service-rules-missing",) if layer == "services" else (),
        )
    if trouble.step == "Mount":
        sure = repeated and bool(re.search('type check failed|(?<!root-ca.crt)" not found', error))
        return found("volume-not-mounted", f"{title} waits for a volume: {error}", sure)
    if trouble.step == "StartContainer":
        # The kubelet says the latter until it has heard from the API.
        sure = repeated and own_fault and "services have not yet been read" not in error
        summary = f"the container {trouble.container} of {title} cannot be started: {error}"
        return found("container-not-created", summary, sure)
    if "network is not ready" in error or "unmounted volumes" in error:
        return None
    summary = f"the kubelet cannot start {title}: {error}"
    return symptom("pod-not-started", host, summary, permanent=repeated and own_fault)
