"""The pod and Service ranges of each IP family: their defaults, and the rules between them."""

from typing import Literal, NamedTuple

from bootgate.config.userfile import Refusal
from bootgate.core.families import TITLES, Family, Network, family_of, networks

IpFamily = Literal["ipv4", "ipv6", "dual"]


class _Sizes(NamedTuple):
    pods: str
    services: str
    # Prefix lengths: of a node's range, of the widest pod range, and of the Service range.
    node: int
    widest: int
    service_lengths: range


# The defaults are kind's. Its IPv6 ranges are unique local addresses.
_SIZES: dict[Family, _Sizes] = {
    "ipv4": _Sizes("10.244.0.0/16", "10.96.0.0/16", 24, 8, range(12, 28)),
    "ipv6": _Sizes("fd00:10:244::/56", "fd00:10:96::/112", 64, 48, range(108, 124)),
}


def families_of(ranges: str) -> tuple[Family, ...]:
    return tuple(map(family_of, ranges.split(",")))


def settle(ip_family: IpFamily, pods: str, services: str, nodes: int) -> tuple[str, str]:
    """Both ranges, checked. One that is empty gets its default, in the order of the other."""
    wanted: tuple[Family, ...] = ("ipv4", "ipv6") if ip_family == "dual" else (ip_family,)
    for key, given in (("pod_subnet", pods), ("service_subnet", services)):
        if given and sorted(families_of(given)) != list(wanted):
            raise Refusal(_other_family(ip_family, given), key)
    order = families_of(pods or services) if pods or services else wanted
    if services and families_of(services) != order:
        raise Refusal(
            f"the first range is of the primary family; put {TITLES[order[0]]} first, "
            "as in podSubnet",
            "service_subnet",
        )
    blamed = "service_subnet" if services else "pod_subnet"
    pods = pods or ",".join(_SIZES[family].pods for family in order)
    services = services or ",".join(_SIZES[family].services for family in order)
    for pair in zip(networks(pods), networks(services), strict=True):
        _check(*pair, nodes, blamed)
    return pods, services


def _other_family(ip_family: IpFamily, given: str) -> str:
    found = families_of(given)
    fitting = f"set `ipFamily: {'dual' if len(found) > 1 else found[0]}`"
    if ip_family == "dual":
        return f"dual stack takes an IPv4 and an IPv6 range; add the other, or {fitting}"
    return f"{given} does not fit `ipFamily: {ip_family}`; give one such range, or {fitting}"


def _check(pods: Network, services: Network, nodes: int, blamed: str) -> None:
    sizes = _SIZES[family_of(pods)]
    if pods.overlaps(services):
        raise Refusal(
            f"the pod range {pods} overlaps the Service range {services}; "
            f"{sizes.pods} and {sizes.services} go together",
            blamed,
        )
    longest = sizes.node - (nodes - 1).bit_length()
    if not sizes.widest <= pods.prefixlen <= longest:
        raise Refusal(
            f"each node takes a /{sizes.node}; use a /{sizes.widest} to /{longest}", "pod_subnet"
        )
    if services.prefixlen not in (lengths := sizes.service_lengths):
        raise Refusal(f"use a /{lengths[0]} to /{lengths[-1]}", "service_subnet")
