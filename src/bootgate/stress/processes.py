"""A node's processes, each with what it has used and whose it is."""

import re
from collections import defaultdict
from dataclasses import dataclass

from bootgate.workloads.node import Node

SHIMS, INIT, KERNEL = "shims", "systemd and its short jobs", "the kernel"
_READ = r"""echo $$; cd /proc
grep -saHE '^[0-9]+ \(|^RssAnon|^0::|:name=systemd:' [0-9]*/stat [0-9]*/status [0-9]*/cgroup; true
"""
# The same on every architecture that Kubernetes runs on.
_TICKS = 100
_KERNEL_THREADS = 2


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    name: str
    started: int
    threads: int
    # Its own, and those of the children that it has waited for.
    seconds: float
    # Not of files, which the kernel drops and shares as it likes.
    mebibytes: float
    cgroup: str

    @property
    def identity(self) -> tuple[int, int]:
        return self.pid, self.started

    @property
    def pod(self) -> str:
        """The UID of its pod, without dashes. Empty outside pods."""
        found = re.search(r"kubepods.*pod([0-9a-f_-]{32,36})", self.cgroup)
        return re.sub("[_-]", "", found[1]) if found else ""

    @property
    def owner(self) -> str:
        """Outside pods: its unit, or else its own name."""
        if self.pid == 1:
            return INIT
        if self.name.startswith("containerd-shim"):
            return SHIMS
        if self.name == "kthreadd" or (self.parent == _KERNEL_THREADS and self.cgroup == "/"):
            return KERNEL
        units = re.findall(r"[^/]+\.service", self.cgroup)
        return units[-1] if units else self.name


def read(node: Node) -> list[Process]:
    return parse(node.shell.run(_READ).stdout)


def parse(text: str) -> list[Process]:
    """Without bootgate's own commands, and the way by which they came in."""
    asker, *lines = text.splitlines()
    files: dict[int, dict[str, str]] = defaultdict(dict)
    for line in lines:
        if found := re.match(r"(\d+)/(\w+):(.*)", line):
            # On cgroup v1, systemd's own hierarchy is listed first.
            files[int(found[1])].setdefault(found[2], found[3])
    every = {pid: _process(pid, own) for pid, own in files.items() if {"stat", "cgroup"} <= {*own}}

    def eldest(pid: int) -> int:
        while pid in every and every[pid].parent > 1:
            pid = every[pid].parent
        return pid

    ours = eldest(int(asker))
    return [each for each in every.values() if eldest(each.pid) != ours]


def _process(pid: int, files: dict[str, str]) -> Process:
    name, _, rest = files["stat"].partition("(")[2].rpartition(") ")
    fields = rest.split()
    return Process(
        pid=pid,
        parent=int(fields[1]),
        name=name,
        started=int(fields[19]),
        threads=int(fields[17]),
        seconds=sum(map(int, fields[11:15])) / _TICKS,
        mebibytes=int(files.get("status", "RssAnon: 0").split()[1]) / 1024,
        cgroup=files["cgroup"].split(":", 2)[2],
    )
