"""The manifests folder: each file against the pod that runs for it."""

import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from bootgate.core.redact import MASK
from bootgate.inspection import logs
from bootgate.inspection.diagnosis.case import Case
from bootgate.inspection.rule import Observation, cause, define, node_rule, rule, symptom
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.files import MANIFESTS, Files, parse_yaml
from bootgate.inspection.subjects.journal import Journal
from bootgate.inspection.subjects.pods import Pods
from bootgate.inspection.subjects.processes import flags
from bootgate.inspection.subjects.units import Units
from bootgate.kube.manifests import Object

define("""
manifest-invalid, static-pods 5: A file in the manifests folder is not a valid Pod.
    Fix: Make the file one valid Pod, or move it out of the folder.
manifest-duplicated, static-pods 10: Two files define the same pod, as a backup copy does, so edits
    are hidden.
    Fix: Move the copy out of the folder: the kubelet reads every file.
manifest-needs-api, static-pods 15: A static pod refers to a service account, a Secret or another
    API object.
    Fix: Remove the reference; use a hostPath file in its place.
manifest-missing, static-pods 20: A control plane lacks the manifest of one of its components.
    Fix: Restore the file, or run `kubeadm init phase` for it.
static-pod-deadlock, static-pods 25: The fixed API server waits for a kubelet that waits for the
    API.
    Fix: Restart the kubelet.
etcd-endpoint-wrong, static-pods 30: The API server looks for etcd where etcd does not listen.
    Fix: Make --etcd-servers one of etcd's --listen-client-urls.
static-pod-stale, static-pods 45: The running pod's image, command or network settings are not its
    file's.
    Fix: Restart the kubelet, and look for what kept it from the edit.
static-pod-not-started, static-pods 50: A valid manifest has no sandbox.
    Fix: Read the kubelet's journal for this pod.
""")

CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
_API_OBJECTS = (
    *("serviceAccountName", "serviceAccount", "imagePullSecrets", "secret", "configMap"),
    *("secretRef", "configMapRef", "secretKeyRef", "configMapKeyRef", "persistentVolumeClaim"),
    *("serviceAccountToken", "resourceClaims"),
)
# The kubelet reads the folder every 20 s, and may take as long again to replace a pod.
_READ_SECONDS, _REPLACED_SECONDS = 25, 50


class Manifest(NamedTuple):
    path: str
    pod: Object
    problem: str

    @property
    def name(self) -> str:
        return str(self.pod["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.pod["metadata"].get("namespace") or "default")

    @property
    def vital(self) -> bool:
        return any(name in self.path for name in CONTROL_PLANE)


def manifests(host: Snapshot, *, of_tests: bool = False) -> list[Manifest]:
    """The tests' own, or all the others."""
    paths = (path for path in host[Files].folder(MANIFESTS) if path in host[Files].files)
    return [
        Manifest(p, *_read(host[Files].files[p])) for p in paths if ("/bootgate-" in p) == of_tests
    ]


def flags_of(host: Snapshot, component: str) -> dict[str, str]:
    """As its manifest has them; empty if there is none."""
    for each in manifests(host):
        if not each.problem and each.name == component:
            return flags(_command(each.pod["spec"]["containers"][0]))
    return {}


@node_rule()
def files(case: Case, host: Snapshot) -> Iterator[Observation]:
    seen: dict[tuple[str, str], Manifest] = {}
    for each in manifests(host):
        refusal = _refusal(host, each.path)
        references = [] if each.problem else list(_references(each.pod["spec"]))
        found = functools.partial(
            cause, aside=not each.vital, permanent=host[Files].age(each.path) > 3
        )
        if references:
            summary = (
                f"{each.path} refers to an API object ({references[0]}), which a static pod may not"
            )
            place = host[Files].quote(each.path, rf"\b{references[0]}\b")
            yield found("manifest-needs-api", host, summary, place, refusal)
        # Masking a secret may itself have broken the syntax.
        elif refusal or (each.problem and MASK not in host[Files].files[each.path]):
            summary = f"{each.path} is not a valid Pod: {each.problem or refusal}"
            yield found("manifest-invalid", host, summary, refusal)
        elif not each.problem:
            other = seen.setdefault((each.namespace, each.name), each)
            if other is not each:
                summary = (
                    f"{other.path} and {each.path} both define the pod {each.name}, "
                    "so a backup copy hides edits of the other"
                )
                explains = ("static-pod-stale", "static-pod-runs-twice")
                yield found("manifest-duplicated", host, summary, explains=explains)


@rule()
def control_plane(case: Case) -> Iterator[Observation]:
    for host in case.control_planes if case.aims_at("no-pod-cidr") else ():
        if not (case.kubelet_is_due(host) and host[Files].listed and host[Files].files):
            continue
        servers = flags_of(host, "kube-apiserver").get("etcd-servers", "")
        local = re.findall(r"(?:127\.0\.0\.1|localhost)(:\d+)", servers)
        present = " ".join(each.path if each.problem else each.name for each in manifests(host))
        for name in CONTROL_PLANE[0 if local else 1 :]:
            if name not in present and case.reached("no-pod-cidr"):
                summary = f"{MANIFESTS}/{name}.yaml is missing, so the node runs no {name}"
                yield cause("manifest-missing", host, summary, permanent=True)
        listening = flags_of(host, "etcd").get("listen-client-urls", "")
        everywhere = re.search(r"//(0\.0\.0\.0|\[::]):", listening)
        sought = local or re.findall(r":\d+(?=,|$)" if everywhere else "[^,]+", servers)
        # An address with a host name in it is withheld.
        known = listening and sought and MASK not in servers + listening
        if known and not any(each in listening for each in sought):
            summary = f"kube-apiserver has --etcd-servers={servers}; etcd listens on {listening}"
            place = host[Files].quote(f"{MANIFESTS}/kube-apiserver.yaml", "etcd-servers")
            yield cause("etcd-endpoint-wrong", host, summary, place, permanent=True)


@node_rule()
def against_pods(case: Case, host: Snapshot) -> Iterator[Observation]:
    # A test that has failed leaves its file as it wanted the pod to be.
    tests = manifests(host, of_tests=True) if case.is_of_a_failure else []
    for each in (*manifests(host), *tests) if host[Pods].listed else ():
        if each.problem or _refusal(host, each.path) or any(_references(each.pod["spec"])):
            continue
        name = f"{each.name}-{host.name}"
        waited = min(host[Files].age(each.path), host[Units].running_for("kubelet"))
        mirror = case.find("pods", name, each.namespace)
        if not any(box.live and box.pod == name for box in host[Pods].sandboxes):
            patience = 5 if each.vital and case.reached("no-cni") else _READ_SECONDS
            if waited > patience and each not in tests:
                said = logs.complaints(
                    [x for x in host[Journal].lines["kubelet"] if name in x.text]
                )
                summary = f"{each.path} has been there for {waited:.0f} s, and has no sandbox"
                evidence = said or host[Journal].complaints("kubelet")
                yield symptom("static-pod-not-started", host, summary, *evidence)
        elif mirror and waited > _REPLACED_SECONDS and (change := _change(each.pod, mirror)):
            summary = f"the pod {name} is not what {each.path} says: {change}"
            yield symptom("static-pod-stale", host, summary, aside=True)


@rule()
def deadlock(case: Case) -> Iterator[Observation]:
    path = f"{MANIFESTS}/kube-apiserver.yaml"
    for host in case.control_planes if case.reached("no-pod-cidr") else ():
        if case.api_is_ready() or host[Pods].running("kube-apiserver") or not host[Pods].listed:
            continue
        edited, name = host[Files].age(path), f"kube-apiserver-{host.name}"
        taken_up = any(
            b.pod == name and host.now - b.created < edited + 1 for b in host[Pods].sandboxes
        )
        recent = [line.text for line in host[Journal].lines["kubelet"] if line.time > host.now - 20]
        never_in = any("Unable to register node" in text for text in recent)
        fixed = flags_of(host, "kube-apiserver") and 8 < edited < host[Units].running_for("kubelet")
        if fixed and never_in and not taken_up and not _refusal(host, path):
            yield cause(
                "static-pod-deadlock",
                host,
                "deadlock: the new API server waits for the kubelet to remove the old pod -> the "
                "kubelet removes nothing until it has heard from the API -> the API waits for the "
                "new API server",
                f"the kubelet started {host[Units].running_for('kubelet'):.0f} s ago, "
                "with the API away",
                f"{path} was saved {edited:.0f} s ago, and no sandbox has been made since",
                explains=("static-pod-exits", "image-missing"),
                permanent=edited > _READ_SECONDS,
            )


@functools.lru_cache(maxsize=64)
def _read(text: str) -> tuple[Object, str]:
    try:
        pod = parse_yaml(text)
    except ValueError as error:
        return {}, str(error)
    if not isinstance(pod, dict):
        return {}, "it is empty" if pod is None else "it is not a mapping"
    if (pod.get("apiVersion"), pod.get("kind")) != ("v1", "Pod"):
        return (
            {},
            f"it has apiVersion {pod.get('apiVersion')} and kind {pod.get('kind')}, not v1 Pod",
        )
    about, spec = pod.get("metadata"), pod.get("spec")
    if not (isinstance(about, dict) and about.get("name")):
        return {}, "it has no metadata.name"
    containers = spec.get("containers") if isinstance(spec, dict) else None
    if not (containers and isinstance(containers, list) and isinstance(containers[0], dict)):
        return {}, "it has no list of spec.containers"
    return pod, ""


def _refusal(host: Snapshot, path: str) -> str:
    """What the kubelet said against the file, since it was last saved."""
    since = max(host.now - host[Files].age(path) + 0.5, host.now - 2 * _READ_SECONDS)
    # Where the line quotes the file, its end is withheld, and only the error names the path.
    refuses = re.compile(rf'process manifest.*"{re.escape(path)}[":]').search
    said = [x.text for x in host[Journal].lines["kubelet"] if x.time > since and refuses(x.text)]
    return f"kubelet: {logs.plain(said[-1])}" if said else ""


def _references(part: Any) -> Iterator[str]:
    for key, value in part.items() if isinstance(part, dict) else ():
        if key in _API_OBJECTS and value:
            yield key
        yield from _references(value)
    for each in part if isinstance(part, list) else ():
        yield from _references(each)


def _command(container: Object) -> list[str]:
    return [str(word) for key in ("command", "args") for word in container.get(key) or []]


def _change(wanted: Object, mirror: Object) -> str:
    for key in ("dnsPolicy", "hostNetwork", "hostname", "terminationGracePeriodSeconds"):
        if wanted["spec"].get(key) and wanted["spec"][key] != mirror["spec"].get(key):
            return f"the file has {key}: {wanted['spec'][key]}, the pod {mirror['spec'].get(key)}"
    for new, old in zip(wanted["spec"]["containers"], mirror["spec"]["containers"], strict=False):
        words = [{str(each.get("image")), *_command(each)} for each in (new, old)]
        hidden = {word.partition("=")[0] for each in words for word in each if MASK in word}
        file, pod = ({w for w in each if w.partition("=")[0] not in hidden} for each in words)
        if file != pod and MASK not in hidden:
            return f"the file has {sorted(file - pod)}, the pod {sorted(pod - file)}"
    return ""
