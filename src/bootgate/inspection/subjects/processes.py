"""The node's processes, and what the kubelet's and containerd's have, whatever their units say."""

import re
from typing import NamedTuple

from bootgate.cni import ANY_CNI
from bootgate.inspection import withheld
from bootgate.inspection.subject import (
    Reading,
    Subject,
    Target,
    pairs,
    rows,
)

# Only these keep their flags. Any other program may be a user's.
_KUBERNETES = re.compile(
    r"kubelet|kubeadm|kube-(apiserver|controller-manager|scheduler|proxy|router)|etcd|containerd"
    rf"|coredns|({'|'.join(ANY_CNI.programs)})(-node)?"
)
_OUTSIDE_PODS = '-p "$(grep -Ls kubepods /proc/[0-9]*/cgroup | cut -d / -f 3 | tr "\\n" ,)1"'
_STOPPED = r"""
for pid in $(ps -eo pid=,stat= | awk '$2 ~ /^[Tt]/ { print $1 }'); do
    echo "$pid $(grep -o -m 1 '[0-9a-f]\{64\}' /proc/$pid/cgroup)"
done
"""
_DAEMONS = r"""
for unit in kubelet containerd; do
    pid=$(systemctl show --value --property=MainPID $unit)
    [ "${pid:-0}" != 0 ] || continue
    for kind in mnt net; do
        [ /proc/$pid/ns/$kind -ef /proc/1/ns/$kind ] && own=no || own=yes
        echo "$unit.own-$kind=$own"
    done
    sed -n "s/^\(Umask\|NoNewPrivs\|CapBnd\):\s*/$unit.\1=/p" /proc/$pid/status
    sed -n "s/^Max open files *\([^ ]*\) *\([^ ]*\).*/$unit.open-files=\1:\2/p" /proc/$pid/limits
    tr '\0' '\n' </proc/$pid/environ | sed -n "s/^\([a-z]*_proxy\)=..*/$unit.env.\1=set/Ip"
    echo "$unit.deleted-logs=$(ls -l /proc/$pid/fd | grep -o '/var/log/pods/.* (deleted)' |
        cut -d ' ' -f 1 | head -n 20 | tr '\n' ' ')"
done 2>/dev/null
echo "init.CapBnd=$(sed -n 's/^CapBnd:\s*//p' /proc/1/status)"
"""


class Process(NamedTuple):
    pid: str
    state: str
    age: int
    words: list[str]

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]


def _listed(target: Target) -> str:
    lines = []
    which = _OUTSIDE_PODS if target.is_canary else "-e"
    for line in target.output(f"ps -ww {which} -o pid=,ppid=,stat=,etimes=,args=").splitlines():
        words = line.split()
        program, rest = "".join(words[4:5]), words[5:]
        if _KUBERNETES.fullmatch(program.rpartition("/")[2]):
            rest = [withheld.flags(" ".join(rest))]
        else:
            # A CNI plugin may be a script, or run as a daemon.
            rest = [word for word in rest[:1] if re.fullmatch(r"/opt/cni/\S+|daemon", word)]
        lines.append(" ".join((*words[:5], *rest)))
    return "\n".join(lines)


def _parse(text: str) -> list[Process]:
    return [
        Process(pid, state, int(age), words.split())
        for pid, _, state, age, words in rows(text, 5)
        if words and age.isdigit()
    ]


class Processes(Subject):
    all = Reading("processes.txt", _listed, _parse)
    # For each process that a signal has stopped, the id of its container, if it has one.
    stopped = Reading("stopped.txt", _STOPPED, lambda text: pairs(text, " "))
    # By keys such as "kubelet.Umask".
    daemons = Reading("daemons.txt", _DAEMONS, pairs, costly=True)

    def command(self, program: str) -> list[str]:
        """Empty if it does not run."""
        return next((each.words for each in self.all if each.program == program), [])

    def age(self, pid: str | None) -> int:
        return next((each.age for each in self.all if each.pid == pid), 0)


def flags(words: list[str]) -> dict[str, str]:
    found = {}
    for word, following in zip(words, [*words[1:], "-"], strict=False):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            found[name] = value if equals else "true" if following[:1] == "-" else following
    return found
