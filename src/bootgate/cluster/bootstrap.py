"""Walk a cluster through the stages."""

import functools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from bootgate.cluster import milestones, preload, provenance, sharing
from bootgate.cluster.model import Cluster
from bootgate.cni import CNIS
from bootgate.cni.base import CONFIG_FOLDER, plugin_stamps
from bootgate.config.profile import Profile
from bootgate.core import events, scope, starvation
from bootgate.core.converge import Condition, Seen, converge
from bootgate.core.errors import ClusterError, HostError, UsageError
from bootgate.kube import manifests
from bootgate.kube.stages import Stage, rank
from bootgate.machines import doctor
from bootgate.machines.engine import Engine
from bootgate.workloads import scheduled
from bootgate.workloads.kit import STATE_ROOT
from bootgate.workloads.node import Node

_CONVERGE_SECONDS = 120
_INSTEAD = {
    "ipip": ", or `cni: calico`, which uses VXLAN",
    "ipvs": ", or a disk as the image, since virtual machines have their own kernel",
}


def gather(cluster: Cluster) -> None:
    """Get or refuse all that the run will need, before a node is started."""
    if engine := cluster.provider.site.engine:
        require_kernel(cluster.profile, engine)
    fetch(cluster)


def require_kernel(profile: Profile, engine: Engine | None) -> None:
    needs: dict[str, Sequence[str]] = {profile.cni: CNIS[profile.cni].kernel}
    if "ipv6" in profile.families:
        needs[f"`ipFamily: {profile.ip_family}`"] = ("ipv6",)
    if profile.kube_proxy_mode == "ipvs":
        needs["`kubeProxyMode: ipvs`"] = ("ipvs", "ipset")
    for who, features in needs.items():
        if absent := doctor.kernel_lacks(features, engine):
            other = "".join(_INSTEAD.get(name, "") for name in absent)
            raise HostError(
                f"{who} needs {', '.join(absent)}, which this kernel lacks; "
                f"try `{doctor.kernel_fix(absent)}`{other}"
            )


def fetch(cluster: Cluster) -> None:
    cluster.group.fetch()
    preload.fetch(cluster)
    sharing.fetch(cluster)
    images, resolver = cluster.record.pod_images, cluster.provider.site.resolver
    if unused := resolver.unused_replacements():
        raise UsageError(
            f"--replace-image {', '.join(unused)} would go unused; "
            f"the profile's images are {', '.join(images)}"
        )
    for archive in resolver.unused_archives():
        events.record("warning", f"{archive} goes unused: it holds none of {', '.join(images)}")


def advance(
    cluster: Cluster,
    stage: Stage,
    started: Callable[[], None] = lambda: None,
    *,
    ends_here: bool = False,
) -> None:
    """`started` is called once, when the machines take commands.

    With `ends_here`, no other process will take the cluster on, so work may go on after the return.
    """
    before_cni = min(stage, "no-cni", key=rank)
    if before_cni not in cluster.provider.stages:
        raise UsageError(f"{cluster.profile.provider} cannot stop at the stage {stage}")
    if rank(cluster.stage) < rank(before_cni):
        cluster.record.goal = before_cni
        straight_to_no_cni = stage == "no-cni" and not cluster.stage
        cni_later = ends_here and straight_to_no_cni and preload.cni_can_wait(cluster)
        load = preload.load_first_images if cni_later else preload.load
        with _timed(cluster, "bootstrap"):
            _bootstrap(cluster, before_cni, started, functools.partial(load, cluster))
        _reached(cluster, before_cni)
        if cni_later:
            preload.begin_cni(cluster)
    if stage == "networked" and cluster.stage != stage:
        cluster.record.goal = stage
        cluster.record.save()
        preload.finish_cni(cluster)
        with _timed(cluster, "networked"), events.span("step", f"install {cluster.profile.cni}"):
            plugins = plugin_stamps(cluster.worker)
            cluster.cni.install(cluster.api, cluster.nodes)
            converge(*cluster.health(stage), timeout=_CONVERGE_SECONDS)
        cluster.cni.list_installed_plugins(cluster.worker, plugins)
        _reached(cluster, stage)


def move_in(cluster: Cluster) -> None:
    """Make the run's namespace. On a cluster that stays, closing its scope removes all traces."""
    state = f"{STATE_ROOT}/{cluster.namespace}"
    with cluster.scope.active():
        for node in cluster.nodes:
            scope.defer(functools.partial(_remove_folder, node, state))
            preload.restore_probe(cluster, node)
        scheduled.create_namespace(cluster.api, cluster.namespace, {})


def _bootstrap(
    cluster: Cluster, stage: Stage, started: Callable[[], None], load_images: Callable[[Node], None]
) -> None:
    def enter() -> None:
        cluster.provider.enter(stage, cluster.stage, cluster.nodes, cluster.images)
        if cluster.stage == "no-pod-cidr" and len(cluster.control_planes) == 1:
            converge(_controller_manager_may_lead(cluster))

    def load() -> None:
        with events.span("step", "load the pod images"):
            scope.each(load_images, cluster.nodes)
            sharing.spread(cluster)

    steps: list[Callable[[], object]] = [enter]
    if not cluster.record.started:
        provenance.note_node_files(cluster)
        cluster.provider.aim_at(stage)
        with events.span("step", f"start {len(cluster.nodes)} node(s)"):
            cluster.group.start(cluster.images)
        cluster.record.started = True
        cluster.record.save()
        milestones.booted(cluster)
        started()
        if cluster.profile.image_repository or cluster.record.control_plane_images:
            load()
        else:
            steps.append(load)
    scope.each(lambda step: step(), steps)
    converge(*cluster.health(stage), timeout=_CONVERGE_SECONDS)
    if stage == "no-cni":
        _require_no_cni(cluster)
    if stage != "standalone":
        if cluster.version < (1, 23):
            # These releases of kubeadm predate CoreDNS's need for EndpointSlices.
            for document in manifests.load("coredns-endpoint-slices.yaml"):
                cluster.api.apply(document)
        move_in(cluster)


def _controller_manager_may_lead(cluster: Cluster) -> Condition:
    """bootgate has replaced the only one, so the new one need not wait for its lease to run out."""

    def look() -> Seen:
        cluster.api.delete("Lease", "kube-controller-manager", "kube-system")
        return Seen(True, "it is")

    return Condition("the lease of the old controller manager is deleted", look)


def _remove_folder(node: Node, folder: str) -> None:
    if not node.is_removed:
        node.shell.run('rm -rf "$1"', folder)


def _require_no_cni(cluster: Cluster) -> None:
    """A network that came with the image would carry the traffic in place of the one under test."""
    for node in cluster.nodes:
        script = 'cd "$1" 2>/dev/null && ls -d -- *.conf *.conflist *.json 2>/dev/null'
        if found := node.shell.run(script, CONFIG_FOLDER, check=False).stdout.split():
            raise ClusterError(
                f"{node} has a network before any CNI is installed: {CONFIG_FOLDER}/{found[0]}"
            )


@contextmanager
def _timed(cluster: Cluster, name: str) -> Iterator[None]:
    # Added up, so that tests at the stages in between do not count.
    began, started = time.monotonic(), time.time()
    yield
    cluster.lost[name] = cluster.lost.get(name, 0) + starvation.lost_seconds(started, time.time())
    cluster.timings[name] = cluster.timings.get(name, 0) + time.monotonic() - began


def _reached(cluster: Cluster, stage: Stage) -> None:
    provenance.require_own_builds_ran(cluster, stage)
    record = cluster.record
    record.stage = stage
    added = (event.name for event in events.logged() if event.kind == "added")
    record.added = list(dict.fromkeys([*record.added, *added]))
    record.save()
    milestones.reached(cluster, stage)
