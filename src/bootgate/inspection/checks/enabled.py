"""Whatever the image switches on has started: its units, and its daemons' features."""

import json
import re
from collections.abc import Iterator

from bootgate.cluster.model import Cluster
from bootgate.core import events, redact
from bootgate.core.converge import Condition, Impossible, Seen
from bootgate.core.failure import Failure
from bootgate.kube.errors import ApiError
from bootgate.node.units import Unit
from bootgate.workloads.node import Node

_UNITS = """
cut -d . -f 1 /proc/uptime; echo
systemctl show --property=Id,ActiveState,SubState,Result,NRestarts,Transient,FragmentPath \
    --property=ActiveEnterTimestampMonotonic '*.service' '*.socket' '*.timer' '*.path' \
    $(systemctl list-units --state=failed --plain --no-legend | cut -d ' ' -f 1)
"""
# systemd leaves these units inactive, and not failed.
_GIVEN_UP = """
journalctl --quiet --boot --output=json _PID=1 JOB_TYPE=start JOB_RESULT=dependency \
    JOB_RESULT=assert JOB_RESULT=timeout
journalctl --quiet --boot --output=json _PID=1 PRIORITY=3 | grep 'break ordering cycle'; true
"""
_NEVER_RAN = {"UnitFileState": "enabled", "InactiveExitTimestampMonotonic": "0"}
_RESTARTS, _STEADY_SECONDS = 3, 10
# What a container may not do to the kernel that it shares with its host.
_REFUSED_BY_HOST = re.compile(
    r"sysctl: .*(Read-only|permission denied|cannot stat)|/(proc/)?sys/\S*:? .*Read-only"
    r"|modprobe: |swapo(n|ff): |audit.*(not permitted|status request)|status=20[56]/"
    r"|mount: /(sys|dev|proc)/",
    re.IGNORECASE,
)
_NOT_STARTED = re.compile(
    r"(failed|unable|could not|couldn't) to (start|create|initiali[sz]e|set ?up|enable) [\w -]*"
    r"(manager|watcher|server|provider|plugin|exporter)\b",
    re.IGNORECASE,
)
_ERRORS_OF_THIS_RUN = """journalctl --quiet --output=cat _SYSTEMD_INVOCATION_ID="$1" |
    grep -iE '(failed|unable|could not|couldn.t) to' | grep -vE 'pod=|podUID|[Ss]andbox|ignoring'
true"""


def no_unit_has_failed(node: Node) -> Condition:
    """The boot is over, and no unit has failed, was given up on, or crashes again and again."""

    def look() -> Seen:
        uptime, *shown = node.shell.run(_UNITS).stdout.strip().split("\n\n")
        units = [dict(line.partition("=")[::2] for line in each.splitlines()) for each in shown]
        # Pods' mounts and scopes have no file, and are not the image's.
        own = {u["Id"]: u for u in units if u["FragmentPath"] and u["Transient"] == "no"}
        failed = dict(_given_up(node)) | {n: how for n, u in own.items() if (how := _failure(u))}
        if said := {n: text for n, how in failed.items() if (text := _blame(node, n, how))}:
            raise Impossible("\n".join(said.values()), failure=Failure(units=tuple(said)))
        for name, unit in own.items():
            lasted = int(uptime) - int(unit["ActiveEnterTimestampMonotonic"]) / 1e6
            restarts = int(unit.get("NRestarts") or 0)
            if restarts >= _RESTARTS and unit["Result"] != "success" and lasted < _STEADY_SECONDS:
                return Seen(False, f"{name} was restarted {restarts} times", Failure(units=(name,)))
        if node.shell.run("systemctl is-system-running", check=False).stdout.strip() in (
            "initializing",
            "starting",
        ):
            return Seen(False, node.shell.run("systemctl list-jobs --no-legend").stdout.strip())
        return Seen(True, f"{len(own)} units")

    return Condition(
        f"{node} has finished booting, with no failed unit", look, node.about("unit-runs")
    )


def features_have_started(cluster: Cluster, node: Node) -> Condition:
    """The kubelet and containerd run on without a part that they could not start."""

    def look() -> Seen:
        problems = [
            *(line for unit in (node.kubelet, node.containerd) for line in _logged(node, unit)),
            *node.runtime.failed_plugins(),
        ]
        # It takes the lock a moment after it has started, so this can still come right.
        if not problems and (unlocked := list(_graceful_shutdown(cluster, node))):
            return Seen(False, unlocked[0])
        if said := redact.text("\n".join(problems)):
            raise Impossible(said, failure=Failure("features", (node.name,), seen=said))
        return Seen(True, "all have")

    return Condition(f"the kubelet and containerd on {node} have started all their features", look)


def _failure(unit: dict[str, str]) -> str:
    if unit["ActiveState"] == "failed":
        return f"has failed ({unit['Result']})"
    restarts = int(unit.get("NRestarts") or 0)
    looping = unit["SubState"].startswith("auto-restart") and unit["Result"] != "success"
    return f"has failed {restarts} times" if looping and restarts >= _RESTARTS else ""


def _given_up(node: Node) -> Iterator[tuple[str, str]]:
    for entry in map(json.loads, node.shell.run(_GIVEN_UP).stdout.splitlines()):
        cycle = re.search(r"Job (\S+)/start deleted", str(entry["MESSAGE"]))
        name = cycle[1] if cycle else entry.get("UNIT")
        if name and node.unit(name).show(*_NEVER_RAN) == _NEVER_RAN:
            yield name, f"was never started ({entry.get('JOB_RESULT', 'ordering cycle')})"


def _blame(node: Node, name: str, how: str) -> str:
    """Empty if it failed only for being in a container."""
    journal = node.unit(name).journal(12)
    refused = _REFUSED_BY_HOST.search(journal)
    if refused and node.shell.run("systemd-detect-virt --container", check=False).ok:
        said = f"{name} {how}, as a container may not change its host; test it on a virtual machine"
        if not any(event.name == said for event in events.logged()):
            events.record("warning", said)
        return ""
    return redact.text(f"{name} on {node} {how}:\n{journal.strip()}")


def _logged(node: Node, unit: Unit) -> list[str]:
    run = unit.show("InvocationID")["InvocationID"]
    lines = node.shell.run(_ERRORS_OF_THIS_RUN, run).stdout.splitlines()
    found = {match[0]: line for line in lines if (match := _NOT_STARTED.search(line))}
    return [f"{unit.name}: {line[:400]}" for line in found.values()]


def _graceful_shutdown(cluster: Cluster, node: Node) -> Iterator[str]:
    """Asked of logind, since the kubelet's complaint may have left the journal."""
    try:
        settings = cluster.api.ask_kubelet(node.name, "configz")["kubeletconfig"]
    except ApiError as error:
        # A kubelet without its debugging handlers has no such page, and other tests say so.
        if error.status in (404, 405):
            return
        raise
    period = settings.get("shutdownGracePeriod", "0s") != "0s"
    wanted = period or settings.get("shutdownGracePeriodByPodPriority")
    if wanted and "kubelet" not in node.shell.run("systemd-inhibit --list", check=False).stdout:
        yield "the kubelet has a shutdown grace period, and holds no lock that delays a shutdown"
