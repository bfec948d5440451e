"""Make a user's cluster ready for a canary run, or refuse it quickly; and leave it as it was."""

import atexit
import functools
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bootgate.artifacts.images.builder import scratch_folder
from bootgate.artifacts.reference import Reference
from bootgate.cluster.canary import nearby, rights
from bootgate.cluster.canary.lease import RUN_LABEL, Lease
from bootgate.cluster.canary.pods import agent_manifest
from bootgate.cluster.canary.probe_image import ARCHITECTURES, LocalImage
from bootgate.config.canary import Canary, Visit
from bootgate.core import converge, events, interrupts, paths
from bootgate.core.errors import BootgateError, ClusterError, HostError, UsageError
from bootgate.core.families import Family
from bootgate.kube import manifests
from bootgate.kube.kubeconfig import Refused, UsersApi
from bootgate.kube.manifests import Object

_ACCOUNT_SECONDS = 30


@functools.cache
def connect(kubeconfig: Path, context: str | None) -> UsersApi:
    """Once for a process, since an exec plugin may ask the user to log in."""
    kept = ExitStack()
    atexit.register(kept.close)
    return UsersApi(kubeconfig, context, kept.enter_context(scratch_folder()))


@contextmanager
def prepared(asked: Canary) -> Iterator[Visit]:
    with ExitStack() as stack:
        try:
            visit = _prepare(asked, stack)
        except ClusterError as error:
            raise HostError(f"the cluster cannot be used: {error}") from None
        yield visit


def _prepare(asked: Canary, stack: ExitStack) -> Visit:
    if asked.probe_image:
        Reference.parse(asked.probe_image)
    api = connect(asked.kubeconfig, asked.context)
    events.record("note", f"context: {api.context}, at {api.server}; namespace: {asked.namespace}")
    api.require_server()
    rights.require(api, asked.namespace, asked.nodes)
    nodes = [_node(api, name) for name in asked.nodes]
    if len({*(found := [node["status"]["nodeInfo"]["architecture"] for node in nodes])}) > 1:
        raise UsageError(
            f"{asked.node} is {found[0]} and {asked.against} is {found[1]}; "
            "compare nodes of one architecture"
        )
    here = nearby.containers(nodes, stack, anywhere=not asked.probe_image)
    local = None if asked.probe_image else LocalImage(nodes, here, asked.namespace)
    image = local.ref if local else str(asked.probe_image)
    lease = Lease(api, asked.namespace)
    stack.callback(_leave, lease, local)
    lease.take(image)
    families = _families(api, asked.namespace)
    visit = Visit(asked, lease.name, lease.uid, image, families, nearby.cgroups(here))
    _require_admission(api, visit)
    if local:
        local.load()
    return visit


@interrupts.shielded()
def _leave(lease: Lease, local: LocalImage | None) -> None:
    try:
        with events.span("step", "remove what bootgate put into the cluster"):
            if lease.release() and local:
                local.unload()
    except BootgateError as error:
        events.record("warning", f"the clean-up of {lease.namespace} is not complete: {error}")


def _node(api: UsersApi, name: str) -> Object:
    if not (node := api.find("Node", name)):
        raise UsageError(f"the context {api.context} has no node {name}")
    about = node.get("status", {}).get("nodeInfo", {})
    if not about.get("kubeletVersion"):
        raise HostError(f"no kubelet has reported on the node {name}")
    system, arch, runtime = (
        about.get(key, "") for key in ("operatingSystem", "architecture", "containerRuntimeVersion")
    )
    if system != "linux" or arch not in ARCHITECTURES:
        raise UsageError(f"{name} is {system}/{arch}; bootgate tests linux/amd64 and linux/arm64")
    if not runtime.startswith("containerd"):
        raise UsageError(f"{name} runs {runtime or 'no known runtime'}; bootgate tests containerd")
    return node


def _try(api: UsersApi, namespace: str, resource: str, document: Object) -> Object:
    path = f"/api/v1/namespaces/{namespace}/{resource}?dryRun=All"
    would_be: Object = api.request("POST", path, document)
    return would_be


def _families(api: UsersApi, namespace: str) -> tuple[Family, ...]:
    values = {"name": "trial", "namespace": namespace, "selector": {}, "port": 1, "next": 2}
    (service,) = manifests.load(paths.MANIFESTS / "service.yaml", values)
    given = _try(api, namespace, "services", service)["spec"].get("ipFamilies") or ["IPv4"]
    return tuple("ipv6" if each == "IPv6" else "ipv4" for each in given)


def _require_admission(api: UsersApi, visit: Visit) -> None:
    namespace, due = visit.asked.namespace, time.monotonic() + converge.scaled(_ACCOUNT_SECONDS)
    pod = agent_manifest(visit, "agent", visit.asked.node)
    # Like most pods of the tests.
    del pod["spec"]["containers"][0]["resources"]
    while True:
        try:
            admitted = _try(api, namespace, "pods", pod)
            break
        except Refused as error:
            # A new namespace gets its service account a moment later.
            if "serviceaccount" not in str(error) or time.monotonic() > due:
                raise Refused(
                    f"{error}\nbootgate needs privileged pods, with no limits, in {namespace}; "
                    "exempt that namespace from the admission policy or the quota"
                ) from None
        converge.checkpoint()
        time.sleep(0.2)
    if added := [*filter(None, (each.get("resources") for each in manifests.containers(admitted)))]:
        raise Refused(
            f"a LimitRange or a webhook gives the pods in {namespace} {added[0]}, which the tests "
            "would take for the node's doing; exempt that namespace from it"
        )
    if theirs := api.items("NetworkPolicy", namespace, labels=f"!{RUN_LABEL}"):
        raise Refused(
            f"the NetworkPolicy {theirs[0]['metadata']['name']} in {namespace} would decide what "
            "the tests' pods reach; exempt that namespace from it"
        )
