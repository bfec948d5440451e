"""The kinds of error that the daemons have logged since the boot."""

import re

from bootgate.inspection.behaviour.readers.subject import Subject
from bootgate.report.behaviour import Area

_ERRORS = """
journalctl --boot --quiet --no-pager --output=cat --unit="$1" |
    grep -E '^[EF][0-9]{4} |level=(error|fatal)|failed to load plugin' |
    cut -c 1-1500 | head -n 3000
"""
_OTHER_UNITS = """
journalctl --boot --quiet --no-pager --priority=err --output=json --output-fields=_SYSTEMD_UNIT |
    grep -o '"_SYSTEMD_UNIT" *: *"[^"]*[.]service"' | cut -d '"' -f 4 | sort -u
"""
# Every sound node logs some of these, and which ones is a matter of timing.
_PASSING = re.compile(
    "|".join(
        (
            # The API server is not there yet, or does not know the node yet.
            r"https://|apiserver|API server|forbidden|Unauthorized",
            r"already exists|has been modified",
            r"not found|NotFound|not registered|not ready|not initialized",
            r"not have completed|\byet\b",
            r"no imagefs label|invalid capacity 0|in memory cache|cni config|etcdserver",
            # What the tests do to static pods' files.
            r"/etc/kubernetes/manifests/|watch event",
            # A busy host.
            r"timed? ?out|deadline exceeded|cancell?ed|too long|inactive stream|connection re|EOF",
            # The reader of the kernel's log ends when that log, the host's, overruns it.
            r"exiting analyzeLines",
            # One pod or container, which comes and goes.
            r"[0-9a-f]{32}|[0-9a-f]{8}-[0-9a-f]{4}-|\bpod(UID|Name)?=|bootgate-[0-9a-f]{6}|kubepods",
            r"rpc error: code = (?!Unimpl)|closed|broken pipe|no such process|\bshim\b|\bexec\b",
        )
    ),
    re.IGNORECASE,
)
# The words that a message starts with are in the daemon's source. What follows may be anything.
_KIND = re.compile(
    r'(?:^[EF]\d{4} [^\]]*\] "?|\bmsg=")((?:[A-Za-z][A-Za-z\'-]*\b(?![\d=/@])[ ,]*){1,12})'
)


def read(subject: Subject) -> Area:
    daemons = (subject.node.kubelet.name, subject.node.containerd.name)
    kinds = [
        f"{unit}: {kind[1].strip(' ,')}"
        for unit in daemons
        for line in subject.lines(_ERRORS, unit)
        if not _PASSING.search(line) and (kind := _KIND.search(line))
    ]
    others = [u for u in subject.lines(_OTHER_UNITS) if u.removesuffix(".service") not in daemons]
    return Area(values=dict.fromkeys([*kinds, *(f"{unit}: errors" for unit in others)], "logged"))
