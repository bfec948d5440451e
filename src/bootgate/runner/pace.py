"""When a job may boot or test: not into a burst of other work, nor while another needs quiet."""

import fcntl
import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bootgate.cluster import host_load
from bootgate.core import converge, events, starvation
from bootgate.runner import capacity

# A host that has been saturated for this long, with no pause, is not going to get quiet.
_PATIENCE_SECONDS = 600
# For the first readings of a new cluster, or of one whose neighbours have only just gone idle.
_FIRST_READINGS_SECONDS = 5
_CORES_FOR_A_BOOT = 2


def never_quiet() -> bool:
    return starvation.lasting(foreign=True) > _PATIENCE_SECONDS


class Pace:
    def __init__(self) -> None:
        # Where the jobs of a run keep their locks. None for a run with one job.
        self.folder: Path | None = None
        self._cancelled = threading.Event()

    def meet_in(self, folder: Path) -> None:
        self.folder = folder
        host_load.meet_jobs_in(folder)

    def cancel(self) -> None:
        """The run is ending, so nothing is worth waiting for."""
        self._cancelled.set()

    @contextmanager
    def among_others(self) -> Iterator[None]:
        """For tests that may run while other jobs run theirs."""
        with self._turn(fcntl.LOCK_SH, "let another job run a test again"):
            yield

    @contextmanager
    def alone(self) -> Iterator[None]:
        """The other jobs end the tests that they have begun, and begin no more."""
        turn = self._turn(fcntl.LOCK_EX, "let the other jobs end their tests")
        with turn, host_load.beside_idle_jobs():
            yield

    @contextmanager
    def booting(self) -> Iterator[None]:
        """A boot keeps two cores busy, so on fewer than four the jobs take turns."""
        slots = [f"boot-{n}" for n in range(max(1, int(capacity.cores() / _CORES_FOR_A_BOOT)))]
        with self._holding(slots, fcntl.LOCK_EX, "let another job boot"):
            self.sit_out_burst()
            yield

    def sit_out_burst(self) -> None:
        self._wait(lambda: not starvation.in_burst(), "wait for room on this host")

    def await_quiet(self, *, fresh: bool = False, foreign: bool = True) -> None:
        """Until it is quiet, or is taken never to be. With `fresh`, by readings yet to come.

        With `foreign`, the run's other jobs may go on working.
        """
        self.rest(_FIRST_READINGS_SECONDS * fresh)
        self._wait(
            lambda: not 0 < starvation.lasting(foreign=foreign) <= _PATIENCE_SECONDS,
            "wait for a quiet host",
        )

    def rest(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self._wait(lambda: time.monotonic() >= end)

    @contextmanager
    def _turn(self, mode: int, why: str) -> Iterator[None]:
        with ExitStack() as held:
            # Whoever waits to be alone holds the door, or the others might never all be out.
            with self._holding(["door"], fcntl.LOCK_EX, why):
                held.enter_context(self._holding(["tests"], mode, why))
            yield

    @contextmanager
    def _holding(self, any_of: Iterable[str], mode: int, why: str) -> Iterator[None]:
        with ExitStack() as stack:
            if folder := self.folder:
                locks = [stack.enter_context((folder / name).open("a")) for name in any_of]
                self._wait(lambda: any(_takes(lock.fileno(), mode) for lock in locks), why)
            yield

    def _wait(self, over: Callable[[], bool], why: str = "") -> None:
        with ExitStack() as shown, converge.patience(abort_if=None):
            for look in itertools.count():
                if over() or self._cancelled.wait(0.25):
                    return
                converge.checkpoint()
                if why and look == 8:
                    shown.enter_context(events.span("step", why))


def _takes(descriptor: int, mode: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
        return True
    return False
