"""Each step of a rollout, on a cluster that has booted the old image."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from bootgate.artifacts.images import NodeImage
from bootgate.cluster import membership, preload, sharing
from bootgate.cluster.model import Cluster
from bootgate.core import events
from bootgate.core.converge import converge, scaled
from bootgate.core.errors import ClusterError, Explained
from bootgate.kube import status
from bootgate.machines import containers
from bootgate.providers.kubeadm import Kubeadm, preflight, upgrading
from bootgate.providers.kubeadm.config import Config
from bootgate.report.model import RolloutStep
from bootgate.rollout import leftovers, packages
from bootgate.rollout.plan import Action, Plan, Step
from bootgate.rollout.standing import Standing
from bootgate.rollout.traffic import Traffic
from bootgate.workloads import static

_TAKING_UP_SECONDS, _RESTART_SECONDS = 8, 180
_SERVERS = ("kube-controller-manager", "kube-scheduler", "kube-apiserver")


class Rollout:
    def __init__(self, plan: Plan, cluster: Cluster, new: NodeImage, stack: ExitStack) -> None:
        self._plan, self._cluster, self._stack = plan, cluster, stack
        self.old, self.new = cluster.image, new
        self.done: list[RolloutStep] = []
        # Every image that a node has run, by the node's name.
        self.ran = dict(cluster.images)
        self._gone: list[leftovers.Gone] = []
        self._standing: Standing | None = None
        self._packages: packages.Packages | None = None

    def take(self, step: Step) -> None:
        """Do it, and then check all that must hold. A failure names the step and its node."""
        __tracebackhide__ = True
        name = f"{containers.prefix(self._cluster.name)}-{step.node}"
        result = RolloutStep(name=str(step), node=name if step.node else None)
        self.done.append(result)
        self.node = self._cluster.node(name) if step.node else self._cluster.control_plane
        with events.span("step", f"rollout: {step}") as shown, self._cluster.scope.active():
            try:
                self._actions(step)[step.action]()
                self._check(step)
            except ClusterError as error:
                error.args = (f"at the step {step}, on {self.node}: {error}",)
                raise
            finally:
                result.node = result.node and self.node.name
                read = self._traffic.close(result) if self._standing else []
                shown.detail = (
                    f"{result.failed} of {result.requests} requests failed; "
                    f"the longest gap was {result.longest_gap:.1f} s"
                )
                events.record("note", f"{step}: {shown.detail}")
            try:
                self._traffic.judge(read, rehearsal=step.action == "rehearse")
            except ClusterError as error:
                raise type(error)(f"at the step {step}, on {self.node}: {error}") from None

    def _actions(self, step: Step) -> dict[Action, Callable[[], object]]:
        return {
            "start": self._start,
            "rehearse": self._rehearse,
            "join": lambda: self._join(f"new-{step.node}", self.new),
            "drain": lambda: membership.drain(self._cluster, self.node),
            "remove": self._remove,
            "update-add-ons": lambda: upgrading.update_add_ons(self.node, self._config()),
            "upgrade": self._upgrade,
            "restart": self._restart,
            "leftovers": lambda: converge(*leftovers.are_none(self._cluster, self._gone)),
            "join-old": lambda: self._join("old-worker", self.old),
        }

    def _check(self, step: Step) -> None:
        __tracebackhide__ = True
        standing, cluster = self._standing, self._cluster
        assert standing
        fresh = [node for node in cluster.nodes if node not in standing.clients]
        if fresh:
            standing.add_clients(fresh)
        standing.converge()
        standing.await_denials(fresh)
        for addon in cluster.addons:
            addon.settle()
            if step.action == "join-old":
                addon.run_helm_tests()
        for pod in standing.restarted():
            # Which is why a node is drained first.
            excused = step.action == "restart" and self._plan.drain and pod.node is self.node
            if not excused:
                raise Explained(f"the container of {pod} was restarted, though it was not drained")
            events.record(
                "warning", f"the new kubelet on {pod.node} restarted a container that stayed on it"
            )
        self._traffic.aim()
        standing.use_connections()
        standing.check_data()

    def _start(self) -> None:
        if self._plan.strategy == "in-place":
            with events.span("step", "work out the new packages"):
                found = packages.between(self._cluster, self.old, self.new)
                self._packages = self._stack.enter_context(found)
        self._standing = Standing(self._cluster)
        self._traffic = Traffic(self._standing)

    def _rehearse(self) -> None:
        """What this cluster loses in a drain with no new image in it is no fault of one."""
        membership.drain(self._cluster, self.node)
        membership.cordon(self._cluster, self.node, cordoned=False)

    def _join(self, end: str, image: NodeImage) -> None:
        role = self.node.role if end.startswith("new-") else "worker"
        self.node = membership.boot(self._cluster, end, role, image)
        self.ran[self.node.name] = image
        membership.join(self._cluster, self.node, image)

    def _remove(self) -> None:
        cluster, node = self._cluster, self.node
        self._gone.append(leftovers.Gone.of(cluster, node))
        self._traffic.retire(node)
        if node.role == "control-plane":
            # Last in line, so that the API is asked through one that stays.
            cluster.nodes.remove(node)
            cluster.nodes.append(node)
            # As a shutdown would: the API server then takes itself out of its Service.
            node.shell.run('rm "$@"', *(f"{static.FOLDER}/{name}.yaml" for name in _SERVERS))
            converge(*(node.component(name).is_not_running() for name in _SERVERS), timeout=120)
        membership.remove(cluster, node)
        cluster.nodes.sort(key=lambda each: each.role)

    def _upgrade(self) -> None:
        assert self._packages
        cluster, node = self._cluster, self.node
        first = node is cluster.control_plane
        if first:
            self._share_images()
        self._packages.install_kubeadm(node)
        config = self._config()
        preflight.prepare(cluster.provider.site, node, config)
        if first:
            upgrading.prepare(node, config, with_version=False)
        upgrading.upgrade(node, config, first=first)

    def _share_images(self) -> None:
        """In production the nodes would pull them. Here they are those that the new image holds."""
        cluster = self._cluster
        if self.new.kubernetes == self.old.kubernetes and self.new.kubeadm == self.old.kubeadm:
            return
        with events.span("step", "load the new release's images"):
            source = membership.boot(cluster, "images", "worker", self.new)
            try:
                for node in cluster.nodes:
                    own = sharing.CONTROL_PLANE if node.role == "control-plane" else ()
                    sharing.copy(cluster, source, self.new, node, [*sharing.ADD_ONS, *own, "pause"])
            finally:
                membership.discard(cluster, source)
            if cluster.profile.image_repository:
                cluster.images[self.node.name] = self.new
                preload.fetch_control_plane(cluster)
                for node in cluster.nodes:
                    preload.load_first_images(cluster, node)

    def _restart(self) -> None:
        assert self._packages
        cluster, node = self._cluster, self.node
        self._packages.install_the_rest(node)
        cluster.images[node.name] = self.new
        node.containerd.control("restart")
        node.kubelet.control("restart")
        converge(
            status.kubelet_reports(cluster.api, node.name, f"v{self.new.kubernetes}"),
            timeout=_RESTART_SECONDS,
        )
        # It takes up its pods one by one, and may restart their containers as it does.
        converge(node.kubelet.is_running(), hold=scaled(_TAKING_UP_SECONDS))
        converge(*cluster.health(), timeout=_RESTART_SECONDS)
        membership.cordon(cluster, node, cordoned=False)

    def _config(self) -> Config:
        provider = self._cluster.provider
        assert isinstance(provider, Kubeadm)
        config = provider.config(self.node, self.new, self.new.kubernetes)
        # Its kubelet may still be the old one.
        release = self.node.shell.run("kubeadm version --output=short").stdout.strip()
        return replace(config, facts=replace(config.facts, release=release))
