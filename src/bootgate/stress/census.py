"""All that a node holds of the kinds that a pod takes, and should give back."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from bootgate.cluster.model import Cluster
from bootgate.core import events
from bootgate.core.errors import HostError
from bootgate.stress import processes
from bootgate.workloads.node import Node

# A name, and which of the things with that name it is.
Thing = tuple[str, int]
THREADS, SOCKETS = "threads of daemons", "sockets of the runtime"
_RULES, _FILES = "firewall rules", "open files of daemons"
_LISTS = {
    "mounts": "cut -d ' ' -f 5 /proc/self/mountinfo",
    # On cgroup v1, one for all its controllers.
    "cgroups": r"""cd /sys/fs/cgroup; [ -e cgroup.controllers ] && from=1 || from=2
        find . -type d -printf '%P\n' | cut -d / -f $from- | sort -u""",
    "network namespaces": "find /run/netns/ -mindepth 1",
    "links": "ip -o link show | cut -d ' ' -f 2 | tr -d :",
    "routes": "{ ip -4 -o route show table all; ip -6 -o route show; } | cut -d ' ' -f 1-5",
    _RULES: r"""for save in iptables-nft iptables-legacy ip6tables-nft ip6tables-legacy; do
            $save-save | sed -n 's/^\(:[^ ]*\).*/\1/p; /^-A /p'
        done
        nft --stateless list ruleset |
            awk '/^table/ { own = $3 !~ /^(filter|nat|mangle|raw|security)$/ || $2 !~ /^ip/ } own'
        ipset save""",
    "state files and folders": """
        find -H "$1" "$2" /var/lib/cni -mindepth 1 -maxdepth 3 -xdev \\
            ! -type s ! -path '/var/lib/cni/networks/*'
        shift 2; find -H "$@" /var/log/containers /tmp -mindepth 1 -maxdepth 1""",
    SOCKETS: 'find -H "$2" -maxdepth 3 -xdev -type s',
    _FILES: r"cd /proc; find [0-9]*/fd -type l -printf '%h %l\n'",
}
# A list that failed is empty, and would pass for a node that has cleaned up.
_NEVER_NONE = ("mounts", "cgroups", "links", "routes", "state files and folders", _FILES)
# Felix marks a rule with a hash of all before it, so one that stays would seem new after each pod.
_PLACE_IN_CHAIN = re.compile(r"(?<=cali:)[\w-]+")
_SCRIPT = "".join(f"({script}) 2>/dev/null; printf '\\0'\n" for script in _LISTS.values())


@dataclass(frozen=True)
class Census:
    # By their kind.
    things: dict[str, set[Thing]]
    # What has no name to be known again by: threads, and each unit's memory in MiB.
    amounts: dict[str, float]


def folders(node: Node, kubelet: Mapping[str, str]) -> list[str]:
    """Where pods have state. `kubelet` has its root as "kubelet", and the pods' logs as "logs"."""
    settings = node.runtime.config().settings
    runtime = settings.get("root", "/var/lib/containerd"), settings.get("state", "/run/containerd")
    return [*map(str, runtime), f"{kubelet['kubelet']}/pods", kubelet["logs"]]


def take(cluster: Cluster, node: Node, state: Sequence[str]) -> Census:
    """`state` is what `folders` gave."""
    listed = node.shell.run(_SCRIPT, *state).stdout.split("\0")
    names = {kind: text.splitlines() for kind, text in zip(_LISTS, listed, strict=False)}
    if unread := [kind for kind in _NEVER_NONE if not names.get(kind)]:
        raise HostError(f"the {unread[0]} of {node} could not be listed")
    if not names[_RULES]:
        why = "no program on the node lists any"
        events.record("not-covered", f"leaks of {_RULES}", detail=why)
    running = [each for each in processes.read(node) if each.owner != processes.KERNEL]
    shims = [each for each in running if each.owner == processes.SHIMS]
    daemons = {f"{p.pid}/fd": p for p in running if not p.pod and p not in shims}
    opened = (line.partition(" ") for line in names[_FILES])
    names |= {
        _RULES: list(map(rule_name, names[_RULES])),
        _FILES: [f"{path} in {daemons[at].owner}" for at, _, path in opened if at in daemons],
        "address leases": list(cluster.cni.leases(cluster.api, node)),
        "shims": [f"process {each.pid}" for each in shims],
        # A pod may be a user's, and so its programs have no name here.
        "other processes": [
            f"{'a process of a pod' if p.pod else p.name} ({p.pid})"
            for p in running
            if p not in shims
        ],
        "sandboxes and containers": [
            *(each.id for each in node.runtime.sandboxes()),
            *(each.id for each in node.runtime.containers()),
        ],
    }
    amounts: dict[str, float] = defaultdict(float)
    for each in daemons.values():
        amounts[THREADS] += each.threads
        amounts[f"memory of {each.owner}"] += each.mebibytes
    return Census({kind: _numbered(each) for kind, each in names.items()}, dict(amounts))


def rule_name(line: str) -> str:
    """The same for as long as the rule is there."""
    return _PLACE_IN_CHAIN.sub("", line)


def example(kind: str, name: str) -> str:
    """What may be published of it, and is alike for all that leaked in one way."""
    if kind == _RULES:
        # Only root may read them.
        chain = re.match(r"(?:-A |:)(\S+)", name)
        name = f"the chain {chain[1]}" if chain else "a line of nftables or ipset"
    return re.sub(r"(?i)[0-9a-f][0-9a-f_-]{7,}|(?<=\[)\d+|(?<=\()\d+|(?<=process )\d+", "*", name)


def _numbered(names: Iterable[str]) -> set[Thing]:
    return {(name, number) for name, count in Counter(names).items() for number in range(count)}
