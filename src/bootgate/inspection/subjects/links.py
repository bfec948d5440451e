"""Links, addresses and routes, on the node and inside its pods."""

import re
from collections.abc import Iterator
from functools import cached_property

from bootgate.inspection.subject import (
    Reading,
    Subject,
    as_list,
    pairs,
    rows,
)
from bootgate.kube.manifests import Object

# A sandbox's id is in its shim's arguments, and its first process is that shim's oldest child.
_POD_NETWORKS = r"""
ps -ww -eo pid=,ppid=,args= --sort=start_time | awk '
    $3 ~ /containerd-shim/ { for (n = 4; n < NF; n++) if ($n == "-id") ids[$1] = $(n + 1) }
    $2 in ids { print $1, ids[$2]; delete ids[$2] }' | head -n 150 |
while read -r pid id; do
    [ "/proc/$pid/ns/net" -ef /proc/1/ns/net ] && continue
    view=$(printf 'address\nroute\n' | nsenter -t "$pid" -n ip -4 -oneline -batch -) &&
        echo "$id seen" $view .
done; true
"""
# systemd-networkd and NetworkManager both keep a file for each link, named by its index.
_MANAGED = r"""
for link in /sys/class/net/*/; do
    read -r index <"${link}ifindex" || continue
    name=${link%/}; name=${name##*/}
    state=/run/systemd/netif/links/$index
    if grep -qs ^ADMIN_STATE=configur $state; then
        echo "$name systemd-networkd $(sed -n s/^NETWORK_FILE=//p $state)"
    elif grep -qs '^managed=true' /run/NetworkManager/devices/$index; then
        echo "$name NetworkManager"
    fi
done 2>/dev/null; true
"""


def _each_family(name: str, script: str, *, costly: bool = False) -> Iterator[Reading[str]]:
    yield Reading(name, script, str, costly=costly)
    six = script.replace(" -4 ", " -6 ")
    yield Reading(name.replace(".", "-ipv6."), six, str, costly=costly, ipv6=True)


def _by_name(text: str) -> dict[str, Object]:
    return {link["ifname"]: link for link in as_list(text)}


def _managers(text: str) -> dict[str, tuple[str, str]]:
    return {link: (manager, file) for link, manager, file in rows(text, 3)}


class Links(Subject):
    READINGS = (
        *_each_family("net/routes.json", "ip -json -4 route show table all"),
        *_each_family("net/rules.json", "ip -json -4 rule"),
        *_each_family("net/neighbours.json", "ip -json -4 neighbour show nud all"),
        *_each_family("net/pods.txt", _POD_NETWORKS, costly=True),
    )
    links = Reading("net/links.json", "ip -json -details address", _by_name)
    fdb = Reading("net/fdb.json", "bridge -json fdb", as_list)
    # The kind of each tc queue, and its link.
    queues = Reading(
        "net/queues.txt", "tc -s qdisc", re.compile(r"qdisc (\S+) \S+ dev (\S+)").findall
    )
    # By link, its manager, and the file that matched it if that is known.
    managed = Reading("net/managed.txt", _MANAGED, _managers)

    def addresses(self, link: str | None = None) -> list[str]:
        """The addresses of one link, or of all; no link-local IPv6 ones."""
        chosen = (each for name, each in self.links.items() if link in (None, name))
        found = (address for each in chosen for address in each.get("addr_info") or [])
        if self.node.family == "ipv6":
            return [a["local"] for a in found if (a["family"], a["scope"]) == ("inet6", "global")]
        return [address["local"] for address in found if address.get("family") == "inet"]

    @cached_property
    def routes(self) -> list[Object] | None:
        """Of every table."""
        return self._list("net/routes.json")

    @property
    def rules(self) -> list[Object] | None:
        return self._list("net/rules.json")

    @cached_property
    def neighbours(self) -> list[Object] | None:
        return self._list("net/neighbours.json")

    @property
    def pod_networks(self) -> dict[str, str]:
        """By sandbox, its addresses and routes as `ip` prints them."""
        return pairs(self.text(self._own("net/pods.txt")), " ")

    @property
    def connections(self) -> list[Object]:
        """Its attempts to reach the other nodes, which only a whole cluster's bundle has."""
        return as_list(self.text("connections.json"))

    def _own(self, name: str) -> str:
        return name.replace(".", "-ipv6.") if self.node.family == "ipv6" else name

    def _list(self, name: str) -> list[Object] | None:
        return as_list(self.text(self._own(name))) if self.has(self._own(name)) else None
