"""Keep the kubelet or containerd from working until the image's watchdog has had its turn."""

import math
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence

from bootgate.core import durations, events, scope
from bootgate.core.converge import Condition, NotConverged, Seen, always, converge, expect, scaled
from bootgate.core.errors import Explained
from bootgate.core.failure import Failure
from bootgate.faults import processes, watchdogs
from bootgate.faults.base import Fault
from bootgate.faults.watchdogs import ROUND_SECONDS, Watchdog
from bootgate.workloads.abilities import Ability, CannotTell, Lacks
from bootgate.workloads.node import Node
from bootgate.workloads.pod import ProbePod
from bootgate.workloads.traffic import NotRunning

# A unit may start its daemon through a script.
_DAEMON = """pid=$1; [ "$(cat /proc/$1/comm)" = "$2" ] || pid=$(pgrep -o -x -P "$1" "$2") || pid=$1
echo $pid"""
_RESCUE = """systemd-run --quiet --collect --unit="bootgate-rescue-$1" --on-active="$2" \
    sh -c "systemctl kill --signal=CONT $1; systemctl start $1"
"""
_CALL_OFF = 'systemctl stop "bootgate-rescue-$1.timer" 2>&-'
# SIGINT, SIGQUIT, SIGABRT and SIGTERM, as /proc shows them.
_ENDING_SIGNALS = 0x4026
# The unit of each process that waits for an answer: at the kubelet's ports, or on a Unix socket
# whose connection nobody has accepted.
_CALLERS = """
if [ -n "$1" ]; then ss -Htnp state established "( $1 )"
else ss -Hxp state established | grep '\\* 0 '; fi | grep -o 'pid=[0-9]*' | cut -d = -f 2 |
    while read -r pid; do grep -so '[^/]*\\.service' /proc/$pid/cgroup | tail -n 1; done; true"""
_HEALTH_PORT = "10248"
# For a service whose scripts tell nothing: how long it gets to ask, and then to act.
_LISTENING_SECONDS, _UNKNOWN_SECONDS = 15, 150
_LONGEST_SECONDS = 600
_RESTART_SECONDS = 60
# A watchdog may go on to other processes after the daemon.
_AFTERMATH_SECONDS = 3


def hang(node: Node, daemon: str, *bystanders: ProbePod) -> None:
    """SIGSTOP it; and stop its unit too, if a watchdog only looks whether that runs.

    The pods must run on, and a watchdog that is there to restart the daemon has to. With no
    watchdog, the hang lasts for a moment. Whether the node ended it is recorded as an ability.
    """
    __tracebackhide__ = True
    found = watchdogs.find(node, daemon)
    # Should this process be killed meanwhile, the node still gets its daemon back.
    scope.defer(lambda: node.shell.run(_CALL_OFF, daemon, check=False))
    node.shell.run(f"{_CALL_OFF}; {_RESCUE}", daemon, f"{scaled(4 * _LONGEST_SECONDS):.0f}")
    outage = _Outage(node, daemon, [x for x in found if x.asks or not x.looks], bystanders)
    Ability(
        f"watchdog.{daemon}",
        f"restart {daemon} when it hangs",
        programs=(),
        settings=("unit.*", "service.*", "setting.*"),
    ).attempt(node, outage.hang)
    if looking := [each for each in found if each.looks and not each.asks]:
        _Outage(node, daemon, looking, bystanders).stop()


def _runs_on(pod: ProbePod) -> Condition:
    """The pod itself is asked, since the runtime may not answer."""
    instance = pod.inside()["instance"]

    def look() -> Seen:
        try:
            same = pod.inside()["instance"] == instance
        except NotRunning:
            return Seen(False, "it has ended")
        return Seen(same, "it does" if same else "it has started again")

    return Condition(f"the container of {pod} runs on", look, pod.about("pod-stays"))


class _Outage:
    def __init__(
        self, node: Node, daemon: str, watching: list[Watchdog], bystanders: Sequence[ProbePod]
    ) -> None:
        self._node, self._daemon, self._watching = node, daemon, watching
        self._unit, self._spared = node.unit(daemon), [*map(_runs_on, bystanders)]
        self._noted = {pod: len(pod.journal.entries()) for pod in bystanders}
        self._began, self._started, self._listened = time.monotonic(), -math.inf, -math.inf
        self._calls: Counter[str] = Counter()

    def hang(self) -> None:
        """Raises Lacks or CannotTell if nothing ended it, and nothing was bound to."""
        __tracebackhide__ = True
        node, unit = self._node, self._unit
        converge(unit.is_running())
        pid = node.shell.run(_DAEMON, str(unit.pid), self._daemon).stdout.strip()
        own = durations.seconds(unit.show("WatchdogUSec")["WatchdogUSec"])

        def is_over() -> bool:
            status = (node.shell.read(f"/proc/{pid}/status") or b"").decode()
            if not re.search(r"State:\s+T", status):
                return True
            pending = re.findall(r"(?:Shd|Sig)Pnd:\s+(\w+)", status)
            if any(int(each, 16) & _ENDING_SIGNALS for each in pending):
                # A daemon that hangs by itself still dies of these. A stopped one must go on first.
                node.shell.run('kill -CONT "$1"', pid, check=False)
            else:
                self._start_jobs()
                self._listen()
            return False

        with processes.stop_processes(node, f"hang {self._daemon}", pid):
            self._began = time.monotonic()
            ended = self._wait(is_over, lambda: 0 if own or self._healer else self._patience)
            healer = self._healer
            name, seconds = (healer.name, healer.seconds) if healer else ("systemd", own)
            if not ended and 0 < seconds <= _LONGEST_SECONDS:
                ends = Condition(
                    f"{name} ends the hang of {unit}",
                    lambda: Seen(is_over(), f"process {pid} still hangs"),
                    Failure("heals", (node.name,), units=(self._daemon,), job=name),
                )
                self._converge(ends, min(2 * seconds, _LONGEST_SECONDS) + _RESTART_SECONDS)
                ended = True
        if ended:
            self._recover()
            return
        if seconds:
            self._leave_open(name, f"it may take over {_LONGEST_SECONDS} s to act")
            raise CannotTell(f"{name} is too slow to wait for")
        for each in (each for each in self._watching if each.heals):
            self._leave_open(each.name, f"it never asked {self._daemon} while that hung")
        if unread := [x.name for x in self._watching if not (x.asks or x in self._callers)]:
            raise CannotTell(f"{unread[0]} may watch it, and did not ask it in time")
        raise Lacks("nothing restarted it")

    def stop(self) -> None:
        __tracebackhide__ = True

        def is_over() -> bool:
            if not (runs := bool(self._unit.pid)):
                self._start_jobs()
            return runs

        fault = Fault(f"stop {self._daemon}", self._node.name, lambda: self._unit.control("start"))
        with fault:
            self._unit.control("stop")
            self._wait(is_over, lambda: self._patience)
        self._recover()

    def _leave_open(self, name: str, why: str) -> None:
        events.record("not-covered", f"{name} as the watchdog of {self._daemon}", detail=why)

    @property
    def _callers(self) -> list[Watchdog]:
        """A connection that was seen once may have been on its way to somebody else."""
        return [x for x in self._watching if self._calls[x.unit] >= (1 if x.asks else 2)]

    @property
    def _healer(self) -> Watchdog | None:
        """Only one that was seen to ask, since a script may hold more than the image uses."""
        return next((each for each in self._callers if each.heals), None)

    @property
    def _patience(self) -> float:
        def seconds(each: Watchdog) -> float:
            if each.asks or each.looks:
                return each.seconds + 2 * ROUND_SECONDS
            return _UNKNOWN_SECONDS if each in self._callers else _LISTENING_SECONDS

        return min(max(map(seconds, self._watching), default=1), _LONGEST_SECONDS)

    def _wait(self, is_over: Callable[[], bool], seconds: Callable[[], float]) -> bool:
        """Whether the outage ended in time. It is no failure if it did not."""
        __tracebackhide__ = True
        ended = False

        def look() -> Seen:
            nonlocal ended
            ended, lasted = is_over(), time.monotonic() - self._began
            return Seen(ended or lasted >= seconds(), f"{lasted:.0f} of {seconds():.0f} s")

        names = ", ".join(each.name for each in self._watching) or "any watchdog"
        wants = f"{names} has had time to act on {self._unit}"
        self._converge(Condition(wants, look), 10 * _LONGEST_SECONDS)
        return ended

    def _recover(self) -> None:
        __tracebackhide__ = True
        self._converge(self._unit.is_running(), _RESTART_SECONDS, hold=_AFTERMATH_SECONDS)

    def _converge(self, wanted: Condition, seconds: float, hold: float = 0) -> None:
        __tracebackhide__ = True
        try:
            converge(*map(always, self._spared), wanted, timeout=seconds)
            if self._spared:
                expect(*self._spared, hold=hold)
        except NotConverged as error:
            suspects = self._callers or self._watching
            if len(suspects) == 1 and not error.failure.job:
                error.args = (f"while {suspects[0].name} saw to {self._unit}, {error}",)
                error.failure |= Failure(units=(self._daemon,), job=suspects[0].name)
            # Load can keep a pod from answering, but sends it no signal.
            if any(pod.journal.entries()[before:] for pod, before in self._noted.items()):
                raise Explained(*error.args, failure=error.failure) from None
            raise

    def _start_jobs(self) -> None:
        if time.monotonic() - self._started >= ROUND_SECONDS:
            self._started = time.monotonic()
            for start in filter(None, (each.start for each in self._watching)):
                self._node.shell.run(start, check=False)

    def _listen(self) -> None:
        if self._watching and not self._healer and time.monotonic() - self._listened >= 0.5:
            self._listened = time.monotonic()
            ports = {_HEALTH_PORT}.union(*(each.ports for each in self._watching))
            asked = " or ".join(f"dport = :{port}" for port in ports) * (self._daemon == "kubelet")
            self._calls.update({*self._node.shell.run(_CALLERS, asked).stdout.split()})
