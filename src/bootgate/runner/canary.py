"""A run on a canary node: which tests it takes, and a cluster that is never made or replaced."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import pytest

from bootgate.cluster import host_load
from bootgate.cluster.canary.model import CanaryCluster
from bootgate.cluster.model import Cluster
from bootgate.core import converge, interrupts, redact, scope
from bootgate.core.errors import BootgateError, ClusterError, HostError
from bootgate.inspection.canary import record
from bootgate.inspection.live import node_checks
from bootgate.inspection.live.session import LiveDiagnosis
from bootgate.inspection.live.watcher import Watcher
from bootgate.inspection.rule import symptom
from bootgate.kube.stages import Stage
from bootgate.runner.cluster_manager import ClusterManager

NOT_ASKED = "the old node runs only the tests that the gate has to compare"


def ruled_out(item: pytest.Item, cluster: CanaryCluster) -> str | None:
    """Only a test's own mark counts, so that a new test in a module of safe ones is left out."""
    own = [mark for mark in item.own_markers if mark.name == "canary"]
    if not own:
        return "it is not known to be safe in a cluster that is in use"
    needs = [need for mark in (*own, *item.iter_markers("needs")) for need in mark.args]
    needs += ["disposable"] * bool(item.get_closest_marker("disruptive"))
    start = getattr(item, "callspec", None) and item.callspec.params.get("start")  # type: ignore[attr-defined]
    needs += ["static-pods"] * (getattr(start, "__name__", "") == "static")
    if why := next((cluster.lacking[need] for need in needs if need in cluster.lacking), None):
        return why
    if lacked := [need for need in needs if need not in cluster.features]:
        return f'this cluster is not known to have what `needs("{lacked[0]}")` asks for'
    return None


def not_asked(test_id: str, cluster: CanaryCluster) -> str | None:
    chosen = cluster.visit.of_baseline
    if chosen is not None and not {test_id, test_id.partition("::")[0]} & {*chosen}:
        return NOT_ASKED
    return None


class CanaryManager(ClusterManager):
    cluster: CanaryCluster | None

    @property
    def pinned_version(self) -> None:
        return None

    def open(self) -> Cluster:
        assert self._settings.canary
        try:
            self.cluster = CanaryCluster(self._settings.canary)
        except ClusterError as error:
            raise HostError(f"the cluster cannot be used: {error}") from None
        # This host's load says nothing of a node that is elsewhere.
        if cgroups := self._settings.canary.cgroups:
            self._stack.enter_context(host_load.watched(self.cluster.record, None, cgroups))
        self.cluster.move_in()
        self.booted = True
        self._started()
        return self.cluster

    def _reach(self, stage: Stage) -> None:
        __tracebackhide__ = True
        if self.suspect:
            self.suspect = False
            self.settle()

    def close(self) -> None:
        with interrupts.shielded():
            self._stack.close()
            if self.cluster:
                self.cluster.move_out()


class CanaryDiagnosis(LiveDiagnosis):
    """It has no node checks, which are for an image that has yet to boot."""

    def __init__(self, subject: Callable[[], Cluster | None], out: Path | None) -> None:
        super().__init__(subject, out)
        # A node in use is examined after a failure, and not whenever a wait is long.
        self.watcher = Watcher(lambda: None)
        self._reading: Future[tuple[dict[str, str], dict[str, str]]] | None = None

    def check_nodes(self) -> None:
        cluster = self._subject()
        assert isinstance(cluster, CanaryCluster)
        with converge.patience(abort_if=None):
            self._reading = scope.background(lambda: record.image(cluster))

    def note_boot(self, error: BaseException) -> None:
        """A node that runs no agent leaves no bundle, so its kubelet's word is the finding."""
        cluster = self._subject()
        if cluster and not cluster.record.started and isinstance(error, ClusterError):
            id_ = "pod-not-started" if error.failure.wanted == "pod-starts" else "node-not-ready"
            seen = symptom(id_, cluster.worker, redact.text(str(error)))
            fix = "Read the kubelet's and containerd's journals on the node."
            self._examinations.append([seen.finding().model_copy(update={"fix": fix})])

    def finish_checks(self) -> None:
        if self._reading and not interrupts.received():
            # They only explain a difference.
            with suppress(BootgateError):
                inventory, components = self._reading.result()
                self.checked = node_checks.Outcome(
                    problems={}, inventory=inventory, components=components
                )
        if isinstance(cluster := self._subject(), CanaryCluster) and not interrupts.received():
            cluster.api.require_pods_were_spared()
