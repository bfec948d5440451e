"""Links, addresses and routes, on the node and inside its pods."""

import re
from functools import cached_property

from bootgate.inspection.subject import Reading, Subject, pairs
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
_OF_IPV4 = (
    Reading("net/routes.json", "ip -json -4 route show table all"),
    Reading("net/rules.json", "ip -json -4 rule"),
    Reading("net/neighbours.json", "ip -json -4 neighbour show nud all"),
    Reading("net/pods.txt", _POD_NETWORKS, costly=True),
)


def _of_ipv6(name: str) -> str:
    return name.replace(".", "-ipv6.")


class Links(Subject):
    READINGS = (
        Reading("net/links.json", "ip -json -details address"),
        Reading("net/fdb.json", "bridge -json fdb"),
        Reading("net/queues.txt", "tc -s qdisc"),
        *_OF_IPV4,
        *(
            Reading(
                _of_ipv6(r.name), str(r.how).replace(" -4 ", " -6 "), costly=r.costly, ipv6=True
            )
            for r in _OF_IPV4
        ),
    )

    @cached_property
    def links(self) -> dict[str, Object]:
        return {link["ifname"]: link for link in self.json("net/links.json") or []}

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
        return self._list(self._own("net/routes.json"))

    @property
    def rules(self) -> list[Object] | None:
        return self._list(self._own("net/rules.json"))

    @cached_property
    def neighbours(self) -> list[Object] | None:
        return self._list(self._own("net/neighbours.json"))

    @cached_property
    def fdb(self) -> list[Object] | None:
        return self._list("net/fdb.json")

    @property
    def queues(self) -> list[tuple[str, str]]:
        """The kind of each tc queue, and its link."""
        return re.findall(r"qdisc (\S+) \S+ dev (\S+)", self.text("net/queues.txt"))

    @property
    def pod_networks(self) -> dict[str, str]:
        """By sandbox, its addresses and routes as `ip` prints them."""
        return pairs(self.text(self._own("net/pods.txt")), " ")

    @property
    def connections(self) -> list[Object]:
        """Its attempts to reach the other nodes, which only a whole cluster's bundle has."""
        return self.json("connections.json") or []

    def _own(self, name: str) -> str:
        return _of_ipv6(name) if self.node.family == "ipv6" else name

    def _list(self, name: str) -> list[Object] | None:
        return (self.json(name) or []) if self.has(name) else None
