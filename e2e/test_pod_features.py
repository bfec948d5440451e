"""What pods may ask of a node that a sound one may lack. What it offers has to work."""

import math
import re

import pytest
from apps import kubelet_config

from bootgate.testing import (
    Ability,
    ApiError,
    CannotTell,
    Condition,
    Lacks,
    Seen,
    condition_of,
    converge,
    defer,
    each,
    events,
    faults,
    require_offered,
    views,
)

pytestmark = pytest.mark.overlap
MEBIBYTE = 1 << 20
NO_SANDBOX = ("FailedCreatePodSandBox",)
USER_NAMESPACES = Ability(
    "user-namespaces",
    "run a pod in a user namespace",
    settings=("*UserNamespacesSupport", "sysctl.user.*", "runtime.*snapshotter"),
    by_host=True,
)
IMAGE_VOLUMES = Ability(
    "image-volumes", "mount an image as a volume", ("containerd", "Kubernetes"), ("*.ImageVolume",)
)
RESIZE = Ability(
    "in-place-resize",
    "resize a running container",
    ("Kubernetes", "containerd", "runc"),
    ("*InPlacePodVerticalScaling", "kubelet.memorySwap.*"),
)
_HUGE = {
    "programs": ("kernel", "Kubernetes", "containerd"),
    "settings": ("*hugepages*", "*hugetlb*"),
}
HUGE_PAGES = Ability("huge-pages", "give a pod the huge pages that it boots with", **_HUGE)
RESERVED_PAGES = Ability("huge-pages-on-demand", "reserve huge pages for a pod", **_HUGE)
UNITS = {"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40, "": 1}


def release(text):
    return tuple(map(int, re.search(r"(\d+)\.(\d+)", text).groups()))


def size_of(quantity):
    number, unit = re.fullmatch(r"(\d+)(\w*)", quantity).groups()
    return int(number) * UNITS[unit]


def status_of(cluster, node):
    return cluster.api.get("Node", node.name)["status"]


def require_gate(cluster, node, gate, on_since):
    """Gives whether the node's own settings switch it on."""
    chosen = (kubelet_config(cluster, node).get("featureGates") or {}).get(gate)
    if not (cluster.version_of(node) >= on_since if chosen is None else chosen):
        raise Lacks(f"the kubelet's feature gate {gate} is off")
    return bool(chosen)


def require_accepted(cluster, node, spec, is_kept):
    """An API server drops the fields of a feature that it has off, or refuses what is left."""
    pod = views.prepare(cluster.api, node, spec)
    path = f"/api/v1/namespaces/{pod.namespace}/pods?dryRun=All"
    try:
        stored = cluster.api.request("POST", path, pod.manifest)["spec"]
    except ApiError as error:
        if error.status != 422:
            raise
        raise Lacks(str(error)) from None
    if not is_kept(stored):
        raise Lacks("the API server has the feature off")


def view(cluster, node, spec, **options):
    """What a busy node refuses once, it may not lack."""
    seen = views.take(cluster.api, node, spec, **options)["view"]
    return views.take(cluster.api, node, spec, **options)["view"] if seen.refusal else seen


@pytest.mark.canary
@pytest.mark.needs(since=(1, 30), why="nodes advertise user namespaces from Kubernetes 1.30")
def test_pod_runs_in_a_user_namespace_if_the_node_offers_it(cluster, worker):
    """With hostUsers: false, a container's root is not the node's, and its files are its own."""
    ids, sees = "text /proc/self/uid_map", {"user": "0:0", "owner /probe": "0:0"}
    sees |= {"text /given/word": "given", "writes /scratch": "true"}
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in ("given", "scratch")]
    spec = {
        "hostUsers": False,
        "containers": [views.asking(ids, *sees) | {"volumeMounts": mounts}],
        "volumes": [{"name": "scratch", "emptyDir": {}}],
    }

    def trial():
        require_gate(cluster, worker, "UserNamespacesSupport", (1, 33))
        status = status_of(cluster, worker)
        offers = {each["name"]: each["features"] for each in status.get("runtimeHandlers", [])}
        if not offers.get("", {}).get("userNamespaces"):
            runtime = status["nodeInfo"]["containerRuntimeVersion"]
            raise Lacks(f"{runtime} does not advertise them; it takes containerd 2 and runc 1.2")
        require_accepted(cluster, worker, spec, lambda stored: "hostUsers" in stored)
        if cluster.features & {"outside", "own-kernel"} == {"outside"}:
            uncover_proc_and_sys(worker)

        seen = view(cluster, worker, spec, refused_by=NO_SANDBOX)

        if seen.refusal:
            excuse(cluster, worker, status["nodeInfo"]["kernelVersion"], seen.refusal)
        is_nodes = seen.answers.get(ids, "").startswith("0 0 ")
        why = "the pod's root is the node's" if is_nodes else seen.against(sees)
        require_offered(worker, "the runtime advertises user namespaces", why)

    USER_NAMESPACES.attempt(worker, trial)


def uncover_proc_and_sys(node):
    """A user namespace may mount them only where they are to be seen whole, as on a machine."""
    folder = "/run/bootgate/uncovered"
    defer(
        lambda: node.shell.run('umount "$1/proc" "$1/sys"; rmdir "$1"/* "$1"', folder, check=False)
    )
    node.shell.run(
        'mkdir -m 700 "$1" && cd "$1" && mkdir proc sys && '
        "mount -t proc proc proc && mount -t sysfs -o ro sysfs sys",
        folder,
        check=False,
    )
    events.record("added", "mounts of proc and sysfs that only root reaches, for user namespaces")


def excuse(cluster, node, kernel, refusal):
    """A runtime advertises user namespaces without asking the kernel."""
    if "own-kernel" not in cluster.features:
        raise CannotTell(f"the node's host may be what refuses: {refusal}")
    limit = "text /proc/sys/user/max_user_namespaces"
    if view(cluster, node, {"containers": [views.asking(limit)]}).answers.get(limit) == "0":
        raise Lacks(f"user.max_user_namespaces is 0: {refusal}")
    if release(kernel) < (6, 3):
        raise Lacks(f"they take Linux 6.3, and this is {kernel}: {refusal}")


@pytest.mark.canary
@pytest.mark.needs(since=(1, 31), why="image volumes came with Kubernetes 1.31")
def test_image_is_mounted_as_a_volume_if_the_node_offers_it(cluster, worker):
    """A container has the files of an image volume, and cannot write there."""
    sees = {"mode /image/probe": "100755", "writes /image": "false"}
    container = views.asking(*sees) | {"volumeMounts": [{"name": "image", "mountPath": "/image"}]}
    source = {"reference": cluster.kit.image, "pullPolicy": "IfNotPresent"}
    spec = {"containers": [container], "volumes": [{"name": "image", "image": source}]}

    def trial():
        asked_for = require_gate(cluster, worker, "ImageVolume", (1, 35))
        require_accepted(cluster, worker, spec, lambda s: any("image" in v for v in s["volumes"]))
        runtime = status_of(cluster, worker)["nodeInfo"]["containerRuntimeVersion"]

        why = view(cluster, worker, spec).against(sees)

        if why and not asked_for and release(runtime) < (2, 1):
            raise Lacks(f"they take containerd 2.1, and this is {runtime}: {why}")
        require_offered(worker, f"the feature gate ImageVolume is on with {runtime}", why)

    IMAGE_VOLUMES.attempt(worker, trial)


@pytest.mark.canary
@pytest.mark.needs(since=(1, 33), why="in-place resize is on from Kubernetes 1.33")
def test_container_is_resized_in_place_if_the_node_offers_it(cluster, worker):
    """A running container gets a new memory limit and CPU request, and is not restarted."""

    def sized(cpu, memory):
        resources = {"requests": {"cpu": cpu, "memory": "16Mi"}, "limits": {"memory": memory}}
        return {"spec": {"containers": [{"name": "echo", "resources": resources}]}}

    def trial():
        require_gate(cluster, worker, "InPlacePodVerticalScaling", (1, 33))
        pod = cluster.start_pod("echo.yaml", worker, sized("10m", "64Mi"))
        converge(pod.is_up())
        app, instance = pod.container(), pod.inside()["instance"]
        is_v2 = "cgroup.controllers" in app.names_in("/sys/fs/cgroup")
        v1 = "memory/memory.limit_in_bytes", "cpu/cpu.shares"
        files = [
            f"/sys/fs/cgroup/{name}" for name in (("memory.max", "cpu.weight") if is_v2 else v1)
        ]
        weight = int(app.read(files[1]))

        def look():
            pending = condition_of(cluster.status(pod).get(), "PodResizePending")
            if pending.get("reason") == "Infeasible":
                raise Lacks(pending["message"])
            limit, now = (int(app.read(file)) for file in files)
            said = f"a limit of {limit} bytes and a weight of {now}, which was {weight}"
            return Seen(limit == 96 * MEBIBYTE and now > weight, f"{said} {pending or ''}")

        path = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/resize"
        try:
            cluster.api.request("PATCH", path, sized("60m", "96Mi"), "strategic-merge-patch+json")
        except ApiError as error:
            if error.status != 404:
                raise
            raise Lacks("the API server has the feature off") from None

        converge(Condition(f"{app} has its new size", look, pod.about("rights")))
        assert pod.inside()["instance"] == instance, f"{app} was restarted to be resized"

    RESIZE.attempt(worker, trial)


@pytest.mark.canary
def test_oom_scores_follow_the_pods_classes(cluster, worker):
    """The kernel kills BestEffort pods first, then Burstable ones, and Guaranteed ones last.

    How low a Guaranteed pod's score is depends on the runtime's settings, so it is recorded.
    """
    question = "text /proc/self/oom_score_adj"
    # A thousandth of the node's memory takes 1 off the score.
    request = math.ceil(size_of(status_of(cluster, worker)["capacity"]["memory"]) / 500)
    classes = {
        "Guaranteed": {"limits": {"cpu": "100m", "memory": "64Mi"}},
        "Burstable": {"requests": {"cpu": "5m", "memory": str(request)}},
        "BestEffort": {},
    }

    def score(name):
        container = views.asking(question) | {"resources": classes[name]}
        seen = view(cluster, worker, {"containers": [container]})
        assert not seen.refusal, f"a {name} pod did not run on {worker}: {seen.refusal}"
        Ability(
            f"oom-score.{name.lower()}",
            f"the OOM score adjustment of a {name} pod",
            settings=("*oom_score*", "daemon.containerd.OOMScoreAdjust"),
            by_host=True,
        ).record(worker, seen.answers[question])
        return int(seen.answers[question])

    guaranteed, *others = each(score, classes)

    assert others == [998, 1000], f"the scores of a Burstable and a BestEffort pod on {worker}"
    assert guaranteed < others[0], f"a Guaranteed pod on {worker} has the score {guaranteed}"


def huge_page_sizes(cluster, node):
    """Those of which it has a page to give, the smallest first."""
    offered = status_of(cluster, node)["allocatable"].items()
    sizes = [n.partition("-")[2] for n, has in offered if n.startswith("hugepages-") and has != "0"]
    return sorted(sizes, key=size_of)


def use_huge_page(cluster, node, size):
    sees = {"huge-page /pages": str(size_of(size))}
    container = views.asking(*sees) | {
        "resources": {"requests": {"cpu": "5m"}, "limits": {f"hugepages-{size}": size}},
        "volumeMounts": [{"name": "pages", "mountPath": "/pages"}],
    }
    volume = {"name": "pages", "emptyDir": {"medium": f"HugePages-{size}"}}
    spec = {"containers": [container], "volumes": [volume]}

    why = view(cluster, node, spec, refused_by=("FailedScheduling",)).against(sees)

    if f"Insufficient hugepages-{size}" in why:
        raise CannotTell("other pods have all of the node's huge pages")
    require_offered(node, f"the kubelet advertises hugepages-{size}", why)


@pytest.mark.canary("disposable")
@pytest.mark.needs("own-kernel", why="a container node's huge pages are its host's")
def test_pod_gets_the_huge_pages_that_the_node_advertises(cluster, worker):
    """A pod that asks for a huge page can map one, and write to it."""

    def trial():
        if not (sizes := huge_page_sizes(cluster, worker)):
            raise Lacks("it has none reserved")
        use_huge_page(cluster, worker, sizes[0])

    HUGE_PAGES.attempt(worker, trial)


@pytest.mark.slow
@pytest.mark.disruptive
@pytest.mark.overlap("huge pages")
@pytest.mark.needs("own-kernel", why="a container node's huge pages are its host's")
def test_pod_gets_a_huge_page_that_is_reserved_later(cluster, worker):
    """A restarted kubelet advertises a page that was reserved after the boot, and a pod gets it."""
    pool = "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages"

    def advertises(count):
        def look():
            has = size_of(status_of(cluster, worker)["capacity"].get("hugepages-2Mi", "0"))
            return Seen(has == count * 2 * MEBIBYTE, f"{has} bytes")

        return Condition(f"{worker} advertises {count} huge page(s)", look, worker.about())

    def reserve(count):
        worker.shell.run('echo "$2" >"$1"', pool, str(count))
        if int(worker.shell.read(pool)) < count:
            raise CannotTell("the node's memory is too fragmented for a huge page")
        faults.restart_unit(worker.kubelet)

    def trial():
        if (before := worker.shell.read(pool)) is None:
            raise Lacks("its kernel has no huge pages of 2 MiB")
        defer(lambda: reserve(int(before)))
        reserve(int(before) + 1)
        converge(advertises(int(before) + 1))
        use_huge_page(cluster, worker, "2Mi")

    RESERVED_PAGES.attempt(worker, trial)
