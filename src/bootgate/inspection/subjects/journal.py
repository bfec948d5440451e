"""What the kubelet, containerd and the rest of the node have logged."""

import functools
import re

from bootgate.inspection import logs
from bootgate.inspection.subject import (
    Reading,
    Subject,
    Target,
)

JOURNAL = "journalctl --boot --quiet --no-pager --no-hostname --output=short-unix"
# What it made of the containers that it found is soon far from the journal's end.
_RUNTIME_START = f"""
started=$(systemctl show --value --property=InvocationID containerd)
{JOURNAL} _SYSTEMD_INVOCATION_ID="$started" | sed '/successfully booted/q' |
    grep -v 'loading plugin' | head -n 300
"""
_KUBEADM = "tail -n 200 /var/lib/bootgate/kubeadm.log 2>&-; true"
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


def _tail(name: str, script: str, *, costly: bool = False) -> Reading[str]:
    def read(target: Target) -> str:
        return published(target, target.output(script, kilobytes=512))

    return Reading(f"journal/{name}.log", read, str, costly=costly)


class Journal(Subject):
    READINGS = (
        _tail("kubelet", f"{JOURNAL} --unit=kubelet --lines=500"),
        _tail("containerd", f"{JOURNAL} --unit=containerd --lines=250"),
        _tail("containerd-start", _RUNTIME_START, costly=True),
        _tail("system", f"{JOURNAL} --priority=warning --lines=100"),
        Reading("kubeadm.log", _KUBEADM, str, costly=True),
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
