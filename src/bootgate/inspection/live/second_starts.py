"""Start a failed unit again, where its first failure decides nothing."""

from collections import Counter

from bootgate.cluster import timed_jobs
from bootgate.core import events, scope
from bootgate.inspection.diagnosis.unit_verdicts import Verdict
from bootgate.workloads.node import Node

_TRIES = 3
# A daemon may log through a second process, which systemd ends along with the first. So that one is
# spared for a moment, by a drop-in that is gone again afterwards.
_FAILS_AGAIN = """folder=/run/systemd/system/$1.d; mkdir -p "$folder"
printf '[Service]\\nKillMode=process\\n' >"$folder/zzz-bootgate.conf"; systemctl daemon-reload
timeout 100 systemctl start -- "$1" 2>&-; sleep 3
[ "$(systemctl show --value --property=ActiveState -- "$1")" != failed ] ||
    systemctl kill -- "$1" 2>&-
rm "$folder/zzz-bootgate.conf"; systemctl daemon-reload; journalctl --sync
systemctl is-failed --quiet -- "$1"
"""
_ENDS = """timeout 60 systemctl start -- "$1" 2>&-
for _ in $(seq 200); do
    systemctl show --value --property=SubState -- "$1" | grep -qxE 'dead|exited|failed' && exit
    sleep 0.2
done; exit 1
"""


class SecondStarts:
    """For one wait. Nothing is started on a canary node."""

    def __init__(self) -> None:
        self._tries = Counter[tuple[str, str]]()

    def call_for_another_look(self, failed: list[tuple[Node, str, Verdict]]) -> bool:
        due = [each for each in failed if not each[0].shell.canary_namespace]
        started = scope.each(lambda each: self._start(*each), due)
        return True in started and False not in started

    def _start(self, node: Node, unit: str, verdict: Verdict) -> bool | None:
        """None if it is left alone, and False if the failure stands whatever a look would show."""
        self._tries[node.name, unit] += 1
        tries = self._tries[node.name, unit]
        if tries == 1 and timed_jobs.may_run(unit) and unit in timed_jobs.services(node):
            # A health check fails until its node has joined, and its timer then starts it again.
            script, why = _ENDS, "as its timer would"
        elif tries <= _TRIES and verdict.silent:
            # One that comes up now has failed for a reason that a machine would have too.
            script, why = _FAILS_AGAIN, "since it failed without a word"
        else:
            return None
        with events.span("step", f"start {unit} again, {why}", node=node.name):
            return node.shell.run(script, unit, timeout=130, check=False).ok
