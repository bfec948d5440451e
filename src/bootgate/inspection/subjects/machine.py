"""The machine itself: its clock, its identity, its kernel and what it runs in."""

import re

from bootgate.inspection.subject import (
    Reading,
    Subject,
    pairs,
    rows,
)

_FACTS = """
echo "time=$(date +%s.%N)"; read -r up _ </proc/uptime; echo "uptime=$up"
echo "hostname=$(uname -n)"; echo "kernel=$(uname -r)"
id=$(cat /etc/machine-id 2>/dev/null); bus=/var/lib/dbus/machine-id
# Where it finds none, systemd takes D-Bus's before it makes one.
[ ${#id} = 32 ] || [ -L $bus ] || id=$(cat $bus 2>/dev/null)
echo "machine-id=$id"
[ -e /sys/fs/cgroup/cgroup.controllers ] && echo cgroups=cgroup2fs || echo cgroups=tmpfs
echo "iptables=$(iptables --version 2>&1)"; echo "cores=$(nproc)"
read -r _ memory _ </proc/meminfo; echo "memory=$memory"
read -r _ _ users </proc/1/uid_map; echo "users=$users"
echo "container=$(systemd-detect-virt --container 2>/dev/null)"
grep -qs 'rm .*/etc/machine-id' /usr/local/bin/entrypoint && echo renews-machine-id=yes
[ -e /sys/module/br_netfilter/initstate ] && echo modules=br_netfilter
for p in kubelet kubeadm containerd containerd-shim-runc-v2 runc crictl ctr ip mount; do
    echo "program.$p=$(PATH=${IMAGE_PATH:-$PATH} command -v $p)"
done
"""


def _swaps(text: str) -> list[str]:
    return [device for device, _ in rows(text, 2)[1:]]


class Machine(Subject):
    # time, hostname, kernel, cgroups, iptables, cores, memory (KiB), users and program.NAME.
    facts = Reading("facts.txt", _FACTS, pairs, before_boot=True)
    swaps = Reading("swaps.txt", "cat /proc/swaps", _swaps, before_boot=True)

    @property
    def silent(self) -> str:
        """Why the node took no command; empty if it took one."""
        told = any(map(self.has, ("facts.txt", "units.txt", "listing.txt", "processes.txt")))
        if not (told or self.gap("facts.txt")):
            raise LookupError(f"the bundle has nothing of {self.node}, and does not say why")
        return "" if told else self.gap("facts.txt")

    @property
    def id(self) -> str:
        """Empty if it has none yet."""
        written = self.facts.get("machine-id", "")
        return written if re.fullmatch("[0-9a-f]{32}", written) else ""

    @property
    def renews_id(self) -> bool:
        """kind's entrypoint makes a new one at every start."""
        return "renews-machine-id" in self.facts

    @property
    def container(self) -> str:
        """The kind of container that the node is; empty for a machine of its own."""
        return self.facts.get("container", "").removeprefix("none")

    @property
    def console(self) -> list[str]:
        """Its last lines. They come from the engine, since the node may take no commands."""
        return self.text("console.log").strip().splitlines()
