"""A network manager that takes the CNI's links for its own, and clears their routes."""

import re
from collections.abc import Iterator

from bootgate.cni import ANY_CNI
from bootgate.inspection.case import Case
from bootgate.inspection.catalog import define, node_rule
from bootgate.inspection.observation import Observation, suspect
from bootgate.inspection.rules.traffic import LOST
from bootgate.inspection.snapshot import Snapshot
from bootgate.inspection.subjects.link_managers import LinkManagers

define("""
cni-link-managed, routes 2: The pod network is broken, and systemd-networkd or NetworkManager
    manages one of the CNI's links.
    Fix: Exempt the CNI's links, with Unmanaged=yes or unmanaged-devices.
""")

_UNDONE = (
    *("link-down", "tunnel-mismatch", "tunnel-entry-wrong", "route-missing", "route-wrong"),
    *("bridge-address-wrong", "pod-link-detached", "mtu-mismatch", *LOST),
)


@node_rule()
def managed_links(case: Case, host: Snapshot) -> Iterator[Observation]:
    own = (*ANY_CNI.tunnels, *ANY_CNI.ipv6_tunnels, *ANY_CNI.bridges, *ANY_CNI.pod_links)
    pattern = "|".join((*own, *map(re.escape, case.about.cni_links)))
    taken = {k: v for k, v in host[LinkManagers].managed.items() if re.match(pattern, k)}
    for manager, file in dict.fromkeys(taken.values()):
        links = [link for link in taken if taken[link] == (manager, file)]
        summary = f"{manager} manages {', '.join(links[:3])}" + f", by {file}" * bool(file)
        yield suspect(
            "cni-link-managed", host, summary, explains=_UNDONE, peers=case.everyone, permanent=True
        )
