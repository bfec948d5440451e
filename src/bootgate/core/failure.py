"""A failure as facts, so that nothing has to read its message."""

import dataclasses
from dataclasses import dataclass
from typing import Literal

Wanted = Literal[
    # A connection or a lookup gets its answer, or is kept out by a policy.
    "traffic",
    "denial",
    # A pod comes up, keeps its containers, never runs twice at once, or goes away.
    "pod-starts",
    "pod-stays",
    "one-copy",
    "pod-goes",
    # A container has its files and volumes, or its rights and limits. Its log can be read.
    "files",
    "rights",
    "logs",
    # A unit comes up and has not failed, or keeps its process.
    "unit-runs",
    "unit-stays",
    # The watchdog in `job` ends the hang of the daemon in `units`.
    "heals",
    # What only a trial on the live node can show. `seen` then has one problem a line.
    "job-runs",
    "preflight",
    "pull-settings",
    "features",
    "pause-image",
    "closed",
    # Deleted pods leave nothing, a shortage gets the right pod evicted, and it spares the daemons.
    "no-leak",
    "eviction",
    "daemons-last",
    "orderly-shutdown",
    # One of the user's add-ons works. `seen` then names it, and what it lacks.
    "addon",
]


@dataclass(frozen=True)
class Failure:
    """What was wanted, of what, and what was seen. What is not known is left empty."""

    wanted: Wanted | None = None
    nodes: tuple[str, ...] = ()
    # A static pod may go by the name in its file, without its node's.
    pods: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    # A unit, a script of cron's, or `table:line`, after whose run or restart the failure came.
    job: str = ""
    # The port that was asked, and the HTTP status of an answer.
    port: int = 0
    status: int = 0
    # The error in the words of whoever gave it: the kernel, the runtime, the kubelet or the API.
    seen: str = ""

    def __or__(self, closer: "Failure") -> "Failure":
        """With all that `closer`, which was nearer to the event, knows."""
        known = {name: value for name, value in vars(closer).items() if value}
        return dataclasses.replace(self, **known)


UNSAID = Failure()
