"""Pods that stand through a run, so that what acts on a node late or now and then is seen."""

import json
import math
import time
import weakref
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address

from bootgate.cluster.model import Cluster
from bootgate.core import paths, starvation
from bootgate.core.converge import Condition, Seen, Starved, expect, scaled
from bootgate.core.errors import ClusterError
from bootgate.core.failure import Failure
from bootgate.core.families import with_port
from bootgate.core.starvation import Period
from bootgate.workloads.scheduled import ApiPod, Service

_TRY_SECONDS = 2
# Three tries in a row that time out. A busy node loses one or two.
_BREAK_SECONDS = 5
# For a run that has few other tests.
_LEAST_SECONDS = 20
# A cluster that is healthy again may still be writing its rules.
_RECOVERY_SECONDS = 30
# After a break that load may have caused, they must stand for this long on a quiet host.
_QUIET_SECONDS = 45
_SERVICE, _DNS, _FILES = "traffic to a Service", "DNS", "its volumes"
_standing: "weakref.WeakKeyDictionary[Cluster, Standing]" = weakref.WeakKeyDictionary()


def pods(cluster: Cluster) -> "Standing":
    """The first call starts them. The runner makes it, if a test is marked `standing`."""
    if cluster not in _standing:
        with cluster.scope.active():
            _standing[cluster] = Standing(cluster)
    return _standing[cluster]


class Standing:
    """One pod on a worker and one on a control plane. Each tries the other every second."""

    def __init__(self, cluster: Cluster) -> None:
        # Away from the tests' policies.
        namespace, manifest = cluster.new_namespace(), paths.MANIFESTS / "standing.yaml"
        nodes = cluster.worker, cluster.control_plane
        self.pods = [cluster.prepare_pod(manifest, node, namespace=namespace) for node in nodes]
        self._boots = {pod: pod.node.machine.boot() for pod in self.pods}
        self._disturbed: list[Period] = []
        # When a break that load may have caused was last come upon.
        self._doubted = 0.0
        self._daemons = [u for n in {*nodes} for u in (n.kubelet, n.containerd)]
        self._pids = [daemon.pid for daemon in self._daemons]
        self._restarted: list[str] = []
        # By the pod that tries it.
        self.services: dict[ApiPod, Service] = {}
        for pod, other in zip(self.pods, reversed(self.pods), strict=True):
            self.services[pod] = cluster.expose(other)
            rounds = json.dumps(_rounds(self.services[pod]))
            pod.node.shell.write(f"{pod.kit.state_folder(pod.label)}/rounds", rounds)
            pod.create()

    def note_test(self, *, disruptive: bool) -> None:
        """Before each test. What breaks while the suite disturbs the cluster is its own doing."""
        under_way = bool(self._disturbed) and self._disturbed[-1].end == math.inf
        if disruptive and not under_way:
            with suppress(ClusterError):
                self._restarted += self._lately_restarted()
            self._disturbed.append(Period(time.time()))
        elif under_way and not disruptive:
            self._disturbed[-1].end = time.time() + scaled(_RECOVERY_SECONDS)
            self._pids = [daemon.pid for daemon in self._daemons]

    def work(self) -> list[Condition]:
        """The latest try of each kind has succeeded."""
        return [_works(pod, what) for pod in self.pods for what in (_SERVICE, _DNS, _FILES)]

    def have_stood(self) -> list[Condition]:
        """For long enough to have anything to tell."""
        anew = [self._stood_anew()] if self._doubted else []
        return [*self.work(), *map(_has_stood, self.pods), *anew]

    def let_breaks_show(self, *conditions: Condition) -> None:
        """They hold for as long as a break that began just now takes to count."""
        __tracebackhide__ = True
        expect(*conditions, hold=scaled(_TRY_SECONDS + _BREAK_SECONDS) + 2)

    def had_no_break(self, *, since: float | None = None) -> list[Condition]:
        """With `since`, a time by this host's clock, no break after it is excused."""
        return [self._had_no_break(pod, since) for pod in self.pods]

    def have_their_logs(self) -> list[Condition]:
        return [_has_its_log(pod) for pod in self.pods]

    def started_once(self) -> list[Condition]:
        """A pod whose node was switched off has had to start again."""
        kept_on = [pod for pod in self.pods if pod.node.machine.boot() == self._boots[pod]]
        return [*map(_started_once, kept_on), *(pod.answers() for pod in self.pods)]

    def daemons_ran_on(self) -> Condition:
        def look() -> Seen:
            restarted = [*self._restarted, *self._lately_restarted()]
            return Seen(not restarted, f"a new process of {', '.join(restarted) or 'none'}")

        return Condition(
            "no kubelet or runtime has restarted by itself", look, Failure("unit-stays")
        )

    def _stood_anew(self) -> Condition:
        def look() -> Seen:
            broken = [period for pod in self.pods for _, period, _ in _breaks(pod)]
            seconds = quiet_seconds(Period(self._doubted, time.time()), broken)
            return Seen(seconds >= _QUIET_SECONDS, f"{seconds:.0f} s")

        return Condition(f"the pods have stood for {_QUIET_SECONDS} s more on a quiet host", look)

    def _had_no_break(self, pod: ApiPod, since: float | None) -> Condition:
        excused = self._disturbed if since is None else [Period(0, since)]

        def is_settled() -> bool:
            """Bursts may recur sooner than a repeat can end, so the gaps between them decide."""
            return since is None and bool(self._doubted) and self._stood_anew().look().ok

        def look() -> Seen:
            found, doubtful, least = [], [], scaled(_BREAK_SECONDS)
            for what, period, error in _breaks(pod):
                if (seconds := unexcused(period, excused)) < least:
                    continue
                ago = time.time() - period.start
                said = f"{what} failed for {seconds:.0f} s, {ago:.0f} s ago: {error}"
                if unexcused(period, [*excused, *by_load(period)]) >= least:
                    found.append(said)
                elif period.start > self._doubted:
                    doubtful.append(said)
            if doubtful and not found and not is_settled():
                self._doubted = time.time()
                raise Starved(f"for {pod}, while this host was saturated, {doubtful[0]}")
            return Seen(not found, "; ".join(found[:4]) or "no break")

        wants = f"{pod} has had {_SERVICE}, {_DNS} and {_FILES} with no break"
        return Condition(wants, look, pod.about())

    def _lately_restarted(self) -> list[str]:
        return [str(d) for d, pid in zip(self._daemons, self._pids, strict=True) if d.pid != pid]


def _has_its_log(pod: ApiPod) -> Condition:
    def look() -> Seen:
        log = pod.logs()
        return Seen(pod.inside()["instance"] in log, repr(log[:300]), Failure(seen=log[:600]))

    wants = f"the log of {pod} still has the line that it wrote at its start"
    return Condition(wants, look, pod.about("logs"))


def _rounds(service: Service) -> dict[str, dict[str, object]]:
    address = with_port(service.address, service.backend.port)
    family = f"ip{ip_address(service.address).version}"
    rounds = {
        _SERVICE: {"op": "echo", "protocol": "tcp", "address": address},
        _DNS: {"op": "lookup", "protocol": "udp", "name": service.dns_name, "family": family},
        _FILES: {"op": "files"},
    }
    return {what: {**asked, "timeout": scaled(_TRY_SECONDS)} for what, asked in rounds.items()}


def _works(pod: ApiPod, what: str) -> Condition:
    def look() -> Seen:
        tries = [e for e in pod.journal.entries() if e.event.partition(" ")[2] == what]
        if not tries:
            return Seen(
                False, f"no try yet; {pod.answers().observe().text}", pod.about("pod-starts")
            )
        error = tries[-1].detail
        return Seen(tries[-1].event == f"works {what}", error or "it does", _failure(what, error))

    return Condition(f"{pod} has {what}", look, pod.about())


def _failure(what: str, error: str) -> Failure:
    return Failure("files" if what == _FILES else "traffic", port=53 * (what == _DNS), seen=error)


def _has_stood(pod: ApiPod) -> Condition:
    def look() -> Seen:
        seconds = pod.node.now() - pod.journal.entries()[0].time
        return Seen(seconds >= _LEAST_SECONDS, f"{seconds:.0f} s")

    return Condition(f"{pod} has stood for {_LEAST_SECONDS} s", look)


def _breaks(pod: ApiPod) -> Iterator[tuple[str, Period, str]]:
    """By this host's clock. What has never worked has not broken."""
    entries, ahead = pod.journal.entries(), pod.node.now() - time.time()
    for what in (_SERVICE, _DNS, _FILES):
        worked, broke = False, None
        for entry in entries:
            if entry.event == f"fails {what}" and worked:
                broke = broke or entry
            elif entry.event == f"works {what}":
                if broke:
                    yield what, Period(broke.time - ahead, entry.time - ahead), broke.detail
                worked, broke = True, None
        if broke:
            yield what, Period(broke.time - ahead, time.time()), broke.detail


def by_load(broken: Period) -> list[Period]:
    """What saturation excuses. Whatever broke during it may also take a while to recover."""
    spells = starvation.spells()
    for each in spells:
        # A try that fails is written down when it has timed out.
        if each.start <= broken.start <= each.end + scaled(_TRY_SECONDS):
            each.end += scaled(_RECOVERY_SECONDS)
    return spells


def quiet_seconds(period: Period, broken: list[Period]) -> float:
    """For how much of it the host was quiet and nothing was broken."""
    return unexcused(period, [*broken, *starvation.spells()])


def unexcused(period: Period, excused: list[Period]) -> float:
    """How many seconds of `period` lie outside all of `excused`."""
    seconds, reached = 0.0, period.start
    for each in sorted(excused, key=lambda each: each.start):
        seconds += max(0, min(each.start, period.end) - reached)
        reached = max(reached, each.end)
    return seconds + max(0, period.end - reached)


def _started_once(pod: ApiPod) -> Condition:
    def look() -> Seen:
        story = [e for e in pod.journal.entries() if e.event in ("start", "signal", "exit")]
        now = pod.node.now()
        return Seen(len(story) == 1, ", ".join(f"{e} {now - e.time:.0f} s ago" for e in story))

    return Condition(f"{pod} was never stopped or restarted", look, pod.about("pod-stays"))
