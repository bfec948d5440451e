"""What a sound node may lack, and only a trial shows. A test records it; the gate compares it."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from bootgate.core import events
from bootgate.core.errors import ClusterError
from bootgate.core.failure import Failure, Wanted
from bootgate.report import text
from bootgate.report.behaviour import LACKING, UNKNOWN, WORKS, Tried, worst
from bootgate.workloads.node import Node

_LONGEST_DETAIL = 700
# By name and test.
_recorded: dict[tuple[str, str], tuple[float, Tried]] = {}


class Lacks(Exception):
    """The node gave a definite answer, and it is no. A missed deadline is never that."""


class CannotTell(Exception):
    """The host or the provider rules the trial out, whatever the image. Load is never that."""


@dataclass(frozen=True)
class Ability:
    # A gate and a waiver know it as "ability.NAME".
    name: str
    # For an ability, it follows "can", as in "run an image with zstd layers". For a value, a noun.
    what: str
    # What decides it, the likeliest first: programs, as a gate names their releases, and patterns
    # for the names of behaviours, such as "runtime.cri.snapshotter" or "sysctl.user.*".
    programs: tuple[str, ...] = ("containerd", "runc", "Kubernetes")
    settings: tuple[str, ...] = ()
    # A container node's host has a say too, through its kernel and the rights that it hands down.
    by_host: bool = False

    def record(self, node: Node, value: str, detail: str = "") -> None:
        """Any change in `value` has to be accepted. `detail` is shown, and is not compared."""
        tried = Tried(
            value=value,
            detail=text.shorten(" ".join(detail.split()), _LONGEST_DETAIL),
            what=self.what,
            role=node.role,
            test=events.owner.get(),
            programs=list(self.programs),
            settings=list(self.settings),
            by_host=self.by_host,
        )
        _recorded[self.name, tried.test] = time.time(), tried

    def attempt(self, node: Node, trial: Callable[[], object]) -> bool:
        """It works if `trial` returns. Any error but Lacks and CannotTell fails the test."""
        __tracebackhide__ = True
        try:
            trial()
        except (Lacks, CannotTell) as why:
            self.record(node, LACKING if isinstance(why, Lacks) else UNKNOWN, str(why))
            return False
        self.record(node, WORKS)
        return True


def require_offered(node: Node, offered: str, why_not: str, wanted: Wanted = "features") -> None:
    """What a node advertises, or its settings switch on, is no ability: it has to work."""
    __tracebackhide__ = True
    if why_not:
        said = f"{offered}, but {why_not}"
        raise ClusterError(f"on {node}, {said}", failure=node.about(wanted) | Failure(seen=said))


def recorded(since: float) -> dict[str, Tried]:
    """Of a test that ran again, the last attempt counts."""
    return worst((name, tried) for (name, _), (at, tried) in list(_recorded.items()) if at >= since)
