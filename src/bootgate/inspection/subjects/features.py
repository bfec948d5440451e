"""The parts that the kubelet and containerd could not start, and run on without."""

import re

from bootgate.inspection.subject import (
    Reading,
    Subject,
    Target,
    as_list,
)

_NOT_STARTED = re.compile(
    r"(failed|unable|could not|couldn't) to (start|create|initiali[sz]e|set ?up|enable) [\w -]*"
    r"(manager|watcher|server|provider|plugin|exporter)\b",
    re.IGNORECASE,
)
_ERRORS_OF_THIS_RUN = """run=$(systemctl show --value --property=InvocationID "$1")
journalctl --quiet --output=cat _SYSTEMD_INVOCATION_ID="$run" |
    grep -iE '(failed|unable|could not|couldn.t) to' | grep -vE 'pod=|podUID|[Ss]andbox|ignoring' |
    if [ -z "$BOOTGATE_NAMESPACE" ]; then cat; else
        # On a canary node, a line that may be about another workload stays there.
        grep -viE '\\bpods?\\b|volume|image|csi|container[ =]|containerID|[0-9a-f]{12}'
    fi
true"""
# containerd 1.6 and older call it an error when a snapshotter has no use on this node.
_UNUSED_PLUGIN = re.compile("not configured|must be a|is not supported|skip plugin")


def _not_started(target: Target) -> list[str]:
    found = {}
    for unit in ("kubelet", "containerd"):
        for line in target.run(_ERRORS_OF_THIS_RUN, unit).stdout.splitlines():
            if match := _NOT_STARTED.search(line):
                found[unit, match[0]] = f"{unit}: {line[:400]}"
    for line in target.run("ctr plugins list").stdout.splitlines():
        kind, name, *_, status = line.split()
        if status == "error":
            shown = target.run('ctr plugins list -d "type==$1,id==$2"', kind, name).stdout
            if not _UNUSED_PLUGIN.search(why := shown.partition("Message:")[2].strip()):
                found[kind, name] = f"containerd could not load its plugin {kind}.{name}: {why}"
    return list(found.values())


class Features(Subject):
    not_started = Reading("not-started.json", _not_started, as_list)
    # Asked of logind, since the kubelet's complaint may have left the journal.
    inhibitors = Reading("inhibitors.txt", "systemd-inhibit --list 2>&-; true", str)
    IN_BUNDLES = False
