"""What the kubelet, containerd and the rest of the node have logged."""

import functools
import re

from bootgate.inspection import logs
from bootgate.inspection.subject import Reading, Subject, Target

JOURNAL = "journalctl --boot --quiet --no-pager --no-hostname --output=short-unix"
# What it made of the containers that it found is soon far from the journal's end.
_RUNTIME_START = f"""
started=$(systemctl show --value --property=InvocationID containerd)
{JOURNAL} _SYSTEMD_INVOCATION_ID="$started" | sed '/successfully booted/q' |
    grep -v 'loading plugin' | head -n 300
"""
_ERRORS = """
for unit in kubelet containerd; do
    journalctl --boot --quiet --no-pager --output=cat --unit=$unit |
        grep -E '^[EF][0-9]{4} |level=(error|fatal)|failed to load plugin' |
        cut -c 1-1500 | head -n 3000 | sed "s/^/$unit /"
done
"""
_OTHER_UNITS = """
journalctl --boot --quiet --no-pager --priority=err --output=json --output-fields=_SYSTEMD_UNIT |
    grep -o '"_SYSTEMD_UNIT" *: *"[^"]*[.]service"' | cut -d '"' -f 4 | sort -u
"""
# Every sound node logs some of these, and which ones is a matter of timing.
_PASSING = re.compile(
    # The API server is not there yet, or does not know the node yet.
    r"https://|apiserver|API server|forbidden|Unauthorized|already exists|has been modified"
    r"|not found|NotFound|not registered|not ready|not initialized|not have completed|\byet\b"
    r"|no imagefs label|invalid capacity 0|in memory cache|cni config|etcdserver"
    # What the tests do to static pods' files.
    r"|/etc/kubernetes/manifests/|watch event"
    # A busy host.
    r"|timed? ?out|deadline exceeded|cancell?ed|too long|inactive stream|connection re|EOF"
    # The reader of the kernel's log ends when that log, the host's, overruns it.
    r"|exiting analyzeLines"
    # One pod or container, which comes and goes.
    r"|[0-9a-f]{32}|[0-9a-f]{8}-[0-9a-f]{4}-|\bpod(UID|Name)?=|bootgate-[0-9a-f]{6}|kubepods"
    r"|rpc error: code = (?!Unimpl)|closed|broken pipe|no such process|\bshim\b|\bexec\b",
    re.IGNORECASE,
)
# The words that a message starts with are in the daemon's source. What follows may be anything.
_KIND = re.compile(
    r'(?:^[EF]\d{4} [^\]]*\] "?|\bmsg=")((?:[A-Za-z][A-Za-z\'-]*\b(?![\d=/@])[ ,]*){1,12})'
)
# The daemons quote a container's whole spec, its commands and their own configuration, and
# systemd quotes a setting that it cannot read.
_QUOTED = re.compile(
    r"&(Container|Pod|Probe)\{.*(?=\} start failed)|&(Container|Pod|Probe)\{.*"
    r"|(?<=[ (])(cmd|execCommand|command|output|probe)[= ]\\*[\[\"{&<'].*|(?<=hook \()\[.*"
    r"|(?<=exec: )\\+\".*?\\+\"(: stat \S+)?|(?<=couldn't parse as pod).*|(?<=Invalid value: ).*"
    r"|(?<=Start cri plugin).*|(?<=starting cri plugin).*|(?<=, ignoring: ).*|(?<=assignment )'.*"
)
_POD = re.compile(r'\bpod=\\*"([^"\\]+)|in pod ([\w.-]+)_([\w-]+)\(')
_HEADLINE = re.compile(r'\S+ \S+ ([IWEF]\d{4} [^\]]*\] ("[^"]*")?)?')


def published(target: Target, journal: str) -> str:
    """Of a line about a user's pod, only the daemon's own first words are kept."""
    own, lines = target.own_pods, []
    for line in journal.splitlines():
        named = _POD.search(line)
        pod = named and (named[1] or f"{named[3]}/{named[2]}")
        if pod and not own.fullmatch(pod):
            lines += [f'{found[0]} pod="{pod}"' for found in [_HEADLINE.match(line)] if found]
        # The further lines of a long message are indented, and do not say whose they are.
        elif not re.match(r"\s|\S+ \S+ [ \t]+(?!>)", line) or "start failed in pod" in line:
            lines.append(_QUOTED.sub("[...]", line))
    return "".join(f"{line}\n" for line in lines)


def _tail(name: str, script: str, *, costly: bool = False) -> Reading:
    def read(target: Target) -> str:
        return published(target, target.output(script, kilobytes=512))

    return Reading(f"journal/{name}.log", read, costly=costly)


def _error_kinds(target: Target) -> list[str]:
    lines = (line.partition(" ") for line in target.run(_ERRORS).stdout.splitlines())
    kinds = [
        f"{unit}: {kind[1].strip(' ,')}"
        for unit, _, line in lines
        if not _PASSING.search(line) and (kind := _KIND.search(line))
    ]
    others = {*target.run(_OTHER_UNITS).stdout.split()} - {"kubelet.service", "containerd.service"}
    return sorted({*kinds, *(f"{unit}: errors" for unit in others)})


class Journal(Subject):
    READINGS = (
        _tail("kubelet", f"{JOURNAL} --unit=kubelet --lines=500"),
        _tail("containerd", f"{JOURNAL} --unit=containerd --lines=250"),
        _tail("containerd-start", _RUNTIME_START, costly=True),
        _tail("system", f"{JOURNAL} --priority=warning --lines=100"),
        Reading("kubeadm.log", "tail -n 200 /var/lib/bootgate/kubeadm.log 2>&-; true", costly=True),
        Reading("error-kinds.json", _error_kinds, on_request=True),
    )

    @functools.cached_property
    def lines(self) -> dict[str, list[logs.Line]]:
        """By "kubelet", "containerd" and "system"."""
        names = ("kubelet", "containerd", "system")
        return {name: logs.journal(self.text(f"journal/{name}.log")) for name in names}

    def knows(self, name: str) -> bool:
        return self.has(f"journal/{name}.log")

    def complaints(self, name: str, seconds: float = 30) -> list[str]:
        found = logs.complaints(self.lines[name], self.node.now - seconds)
        return [f"{name}: {line}" for line in found]

    @property
    def error_kinds(self) -> list[str]:
        """Since the boot, each as `unit: words`, less those that a sound node logs too."""
        return self.json("error-kinds.json") or []
