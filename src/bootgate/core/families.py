"""IPv4 and IPv6: telling them apart, and the one that the current test sends its traffic over."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Literal

Family = Literal["ipv4", "ipv6"]
Network = IPv4Network | IPv6Network
TITLES: dict[Family, str] = {"ipv4": "IPv4", "ipv6": "IPv6"}
_chosen: ContextVar[Family | None] = ContextVar("family", default=None)


def family_of(address: object) -> Family:
    """Of an address or a range, without a port."""
    return "ipv6" if ":" in str(address) else "ipv4"


def pick(addresses: Iterable[str], family: Family) -> str:
    """The first address or range of that family; empty if there is none."""
    return next((each for each in addresses if each and family_of(each) == family), "")


def networks(ranges: str) -> list[Network]:
    """`ranges` is one, or several with commas between them, as kubeadm takes them."""
    return [ip_network(each) for each in ranges.split(",")]


def is_within(inner: Network, outer: Network) -> bool:
    """False for ranges of two families."""
    return inner.network_address in outer and inner.broadcast_address in outer


def with_port(address: str, port: int) -> str:
    return f"[{address}]:{port}" if family_of(address) == "ipv6" else f"{address}:{port}"


def chosen() -> Family | None:
    return _chosen.get()


@contextmanager
def over(family: Family | None) -> Iterator[None]:
    """Inside, pods and Services are reached at their address of `family`; None is the primary."""
    token = _chosen.set(family)
    try:
        yield
    finally:
        _chosen.reset(token)
