"""Owns the run's cluster, and brings it to the stage that each test asks for."""

from collections.abc import Callable
from contextlib import ExitStack, suppress

from bootgate.artifacts.images.builder import scratch_folder
from bootgate.cluster import bootstrap, lifecycle, provenance
from bootgate.cluster.model import Cluster
from bootgate.core import events, interrupts
from bootgate.core.converge import NotConverged, converge
from bootgate.core.errors import BootgateError, ClusterError, HostError, UsageError
from bootgate.inspection.live import components
from bootgate.kube import status
from bootgate.kube.stages import Stage, rank
from bootgate.runner import control
from bootgate.runner.pace import Pace
from bootgate.runner.settings import RunSettings

_SETTLE_SECONDS, _KUBELET_START_SECONDS = 120, 10
# After a failure, a cluster that may be swapped gets about as long as a new one would take.
_RECOVERY_SECONDS = 60


class ClusterManager:
    def __init__(self, settings: RunSettings, pace: Pace, started: Callable[[], None]) -> None:
        self._settings, self._pace, self._started = settings, pace, started
        self._stack = ExitStack()
        self.cluster: Cluster | None = None
        # A bootstrap that failed is not tried again. With it, the stage that it was heading for.
        self.failure: tuple[BootgateError, Stage] | None = None
        # Set when a test fails, since it may have left the cluster broken.
        self.suspect = False
        self.booted = False
        # Until it is set, the cluster may go without its policy enforcer.
        self.needs_policy = True
        self.components: dict[str, str] = {}
        self.timings: dict[str, float] = {}
        self.lost: dict[str, float] = {}

    @property
    def pinned_version(self) -> str | None:
        """The release that the run turned out to mean, where no image says which."""
        cluster = self.cluster
        pinned = cluster and not (cluster.profile.hosts or cluster.profile.image)
        if cluster and pinned and not all(n.has_own_image for n in cluster.profile.node_specs):
            return str(cluster.image.kubernetes)
        return None

    @property
    def is_given(self) -> bool:
        """The cluster is the user's, and is never swapped for a new one."""
        return bool(self._settings.name or self._settings.canary)

    @property
    def is_stranded(self) -> bool:
        """kubeadm cannot go on from where it failed, and a named cluster is never made anew."""
        if not (self._settings.name and self.cluster):
            return False
        goal = self.cluster.record.goal
        return goal != "networked" and rank(self.cluster.stage) < rank(goal)

    def open(self) -> Cluster:
        """Get the images, but start no node."""
        name = self._settings.name
        if name is None:
            self.cluster = self._stack.enter_context(lifecycle.new(self._settings.cluster))
        else:
            self.cluster = self._stack.enter_context(lifecycle.existing(name, hold=True))
            if not self.cluster.stage or self.is_stranded:
                raise UsageError(f"{name} never came up; try `bootgate diagnose --name {name}`")
            if self.cluster.stage != "standalone":
                self.suspect = True
        return self.cluster

    def at(self, stage: Stage) -> Cluster:
        __tracebackhide__ = True
        assert self.cluster
        if self.failure:
            raise self.failure[0]
        try:
            self._reach(stage)
        except BootgateError as error:
            self.failure = error, stage
            raise
        return self.cluster

    def start_over(self) -> None:
        """With a new cluster, unless the run was given one."""
        assert self.cluster
        self.failure, self.suspect = None, self.is_given
        if not self.is_given:
            # --keep is for the last cluster, whose name is printed.
            self.cluster.record.kept = False
            self._close()
            self.open()

    def settle(self, seconds: float = _SETTLE_SECONDS) -> None:
        """Wait until the cluster is again all that its stage promises."""
        __tracebackhide__ = True
        assert self.cluster
        cluster = self.cluster
        converge(*cluster.health(), timeout=seconds)
        # A canary's pods are not ours to read. A kubelet that cannot be asked fails other tests.
        if cluster.stage != "standalone" and not self._settings.canary:
            with suppress(NotConverged):
                told = (status.kubelet_has_its_pods(cluster.api, n.name) for n in cluster.nodes)
                converge(*told, timeout=_KUBELET_START_SECONDS)

    def host_is_in_doubt(self, stage: Stage) -> bool:
        """After a failed boot: unless the pinned image, unchanged, gets that far here."""
        assert self.cluster
        if self.is_given:
            return False
        own, profile = self.cluster.record.options, self.cluster.profile
        with scratch_folder() as folder:
            controls = control.candidates(own, profile, folder)
            if not controls:
                return True
            with events.span(
                "step", "boot a known-good image, to tell the image's fault from the host's"
            ):
                try:
                    control.boot(controls, stage, on_a_disk=bool(profile.vm))
                except BootgateError as error:
                    said = f"the known-good image did not come up either: {error}"
                    events.record("warning", said)
                    return True
        return False

    def close(self) -> None:
        if self.cluster and self.cluster.record.started and not self.components:
            with suppress(BootgateError):
                self.components = {} if interrupts.received() else components.read(self.cluster)
        self._close()

    def _close(self) -> None:
        with interrupts.shielded():
            if self.cluster and self.cluster.record.started and not interrupts.received():
                self._stack.callback(provenance.report_pulls, self.cluster)
            self._stack.close()

    def _reach(self, stage: Stage) -> None:
        __tracebackhide__ = True
        assert self.cluster
        if rank(self.cluster.stage) > rank(stage) or (self.suspect and not self._recovers()):
            if self._settings.name:
                raise HostError(
                    f"this test needs the stage {stage}, which {self.cluster} has left. Run it "
                    f"without --name, or on a new cluster from `bootgate up --stage {stage}`"
                )
            self.start_over()
        self._advance(self.cluster, stage)

    def _advance(self, cluster: Cluster, stage: Stage) -> None:
        __tracebackhide__ = True
        if rank(cluster.stage) < rank(stage):
            bootstrap.gather(cluster)
            cluster.record.kept |= self._settings.keep
            is_looked_at = cluster.record.kept or self._settings.pause_on_failure
            if stage == "networked" and not (self.needs_policy or is_looked_at):
                cluster.cni.omit_enforcer()
            with self._pace.booting():
                bootstrap.advance(cluster, stage, self._started, ends_here=not cluster.record.kept)
            if "networked" not in self.timings:
                self.timings, self.lost = dict(cluster.timings), dict(cluster.lost)
        if stage == "networked" and self.needs_policy:
            cluster.cni.require_enforcer(cluster.api, cluster.nodes)
        self.booted = True
        if stage == "networked" and not self.components:
            self.components = components.read(cluster)

    def _recovers(self) -> bool:
        """A cluster that is to stay is never swapped for another, so there it must."""
        assert self.cluster
        try:
            self.settle(_SETTLE_SECONDS if self.cluster.record.kept else _RECOVERY_SECONDS)
        except ClusterError as error:
            if self.cluster.record.kept:
                raise
            events.record("warning", f"the cluster did not recover, so a new one is made: {error}")
            return False
        finally:
            self.suspect = False
        if self._settings.name and not self.booted:
            bootstrap.move_in(self.cluster)
        return True
