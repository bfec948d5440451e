"""What a pod's containers wrote down: starts, signals, probes and hooks, in their true order."""

import json
from dataclasses import dataclass

from bootgate.core.converge import Condition, Impossible, Seen
from bootgate.core.failure import Failure
from bootgate.node.shell import Shell


@dataclass(frozen=True)
class Entry:
    # By the node's clock.
    time: float
    container: str
    # One run of one container.
    instance: str
    # "start", "overlap", "signal", "exit", the name of a check, or that name and "-begun".
    event: str
    detail: str

    def __str__(self) -> str:
        return f"{self.container} {self.event} {self.detail}".strip()


class Journal:
    def __init__(self, shell: Shell, folder: str, pod: str, node: str) -> None:
        self._shell, self._folder, self._pod = shell, folder, pod
        self._about = Failure(None, (node,), (pod,))

    def entries(
        self, event: str | None = None, *, container: str | None = None, detail: str | None = None
    ) -> list[Entry]:
        written = self._shell.read(f"{self._folder}/journal") or b""
        # The last piece is empty or half written, and a power cut can leave zeros.
        lines = [line.lstrip(b"\0") for line in written.split(b"\n")[:-1]]
        return [
            entry
            for entry in (Entry(**json.loads(line)) for line in lines)
            if event in (None, entry.event)
            and container in (None, entry.container)
            and detail in (None, entry.detail)
        ]

    def has(
        self, event: str, times: int = 1, *, container: str | None = None, detail: str | None = None
    ) -> Condition:
        """At least `times` such entries."""

        def look() -> Seen:
            count = len(self.entries(event, container=container, detail=detail))
            return Seen(count >= times, self._tail(count) if count < times else f"{count}")

        what = " ".join(filter(None, (container, event, detail)))
        return Condition(f"{self._pod} has noted `{what}` {times} time(s)", look, self._about)

    def lacks(
        self, event: str, *, container: str | None = None, detail: str | None = None
    ) -> Condition:
        """No such entry. One cannot be unwritten, so it ends a wait at once."""
        what = " ".join(filter(None, (container, event, detail)))

        def look() -> Seen:
            if found := self.entries(event, container=container, detail=detail):
                raise Impossible(f"{self._pod} noted `{found[0]}`; {self._tail(len(found))}")
            return Seen(True, "none")

        return Condition(f"{self._pod} has never noted `{what}`", look, self._about)

    def lately(self, container: str) -> list[Entry]:
        """What a container has noted since it last started."""
        entries = self.entries(container=container)
        starts = [index for index, entry in enumerate(entries) if entry.event == "start"]
        return entries[starts[-1] :] if starts else []

    def has_lately(self, event: str, container: str) -> Condition:
        """The container's latest run has passed this check."""

        def look() -> Seen:
            passed = any((e.event, e.detail) == (event, "ok") for e in self.lately(container))
            return Seen(passed, "it has" if passed else self._tail(0))

        return Condition(
            f"{container} of {self._pod} has passed `{event}` since it started", look, self._about
        )

    def lacks_lately(self, event: str, container: str) -> Condition:
        def look() -> Seen:
            count = sum(entry.event == event for entry in self.lately(container))
            return Seen(not count, self._tail(count) if count else "none")

        return Condition(
            f"{container} of {self._pod} has had no `{event}` since it started", look, self._about
        )

    def switch(self, name: str, on: bool = True) -> None:
        """`fail-CHECK` fails a probe or a hook, and `block-NAME` keeps a `note` from ending."""
        script = 'mkdir -p "$1" && touch "$1/$2"' if on else 'rm -f "$1/$2"'
        self._shell.run(script, self._folder, name)

    def _tail(self, count: int) -> str:
        return f"{count} such; the journal ends: {', '.join(map(str, self.entries()[-6:]))}"
