"""A machine's two links. The cluster's is a hub of Unix sockets, with no gateway behind it.

The other only lets ssh in, so a node whose cluster network is broken still gives evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path

from bootgate.core.converge import Condition, NotConverged, Seen, converge
from bootgate.core.errors import HostError
from bootgate.core.families import networks
from bootgate.machines.qemu import programs
from bootgate.machines.qemu.daemon import Daemon

# Each is in another /8, so the pod and Service ranges can spoil only two of them.
_RANGES = ("192.0.2.0/24", "203.0.113.0/24", "100.64.0.0/24", "172.31.255.0/24")
# Unique local addresses. The hub joins nothing else, so every cluster can have the same.
_IPV6_RANGES = ("fdb0:7:1::/64", "fdb0:7:2::/64", "fdb0:7:3::/64")
_FIRST_NODE = 10
# The first address that QEMU's DHCP gives, so a disk that ignores cloud-init gets the same.
_GUEST = 15
SSH_MAC = "52:54:00:00:00:01"


@dataclass(frozen=True)
class Port:
    """One machine's place in the network."""

    number: int
    cluster: IPv4Network
    ssh: IPv4Network
    cluster_ipv6: IPv6Network | None = None

    @property
    def mac(self) -> str:
        return f"52:54:00:00:01:{self.number:02x}"

    @property
    def address(self) -> str:
        return str(self.cluster[_FIRST_NODE + self.number])

    @property
    def gateway(self) -> str:
        """Nobody has it. flannel and kube-proxy need a default route, but not one that works."""
        return str(self.cluster[1])

    @property
    def shared_address(self) -> str:
        """For whichever control plane stands for them all."""
        return str(self.cluster[_FIRST_NODE - 1])

    @property
    def ipv6(self) -> tuple[str, str] | None:
        """ADDRESS/PREFIX and the gateway, where the cluster has IPv6."""
        if not (network := self.cluster_ipv6):
            return None
        return f"{network[_FIRST_NODE + self.number]}/{network.prefixlen}", str(network[1])

    @property
    def ssh_address(self) -> str:
        return str(self.ssh[_GUEST])

    def options(self, ssh_port: int) -> list[str]:
        """The slots make them ens3 and ens4. A disk from Packer expects the first name."""
        forward = f"hostfwd=tcp:127.0.0.1:{ssh_port}-{self.ssh_address}:22"
        plug = f"addr.type=unix,addr.path=../{Hub.FOLDER}/{self.number}"
        return [
            *("-netdev", f"user,id=ssh,restrict=on,ipv6=off,net={self.ssh},{forward}"),
            *("-device", f"virtio-net-pci,netdev=ssh,mac={SSH_MAC},addr=3,romfile="),
            *("-netdev", f"stream,id=cluster,server=off,{plug},reconnect-ms=500"),
            *("-device", f"virtio-net-pci,netdev=cluster,mac={self.mac},addr=4,romfile="),
        ]


def ports(count: int, avoided: Sequence[str]) -> list[Port]:
    taken = [network for each in avoided for network in networks(each)]
    free = [each for each in map(IPv4Network, _RANGES) if not any(map(each.overlaps, taken))]
    ipv6 = None
    if any(each.version == 6 for each in taken):
        ipv6 = next(n for n in map(IPv6Network, _IPV6_RANGES) if not any(map(n.overlaps, taken)))
    return [Port(number, free[0], free[1], ipv6) for number in range(count)]


class Hub:
    """A QEMU with no machine in it, so that the network outlasts any node's power cut."""

    FOLDER = "hub"

    def __init__(self, machines: Path, size: int) -> None:
        self._folder, self._size = machines / self.FOLDER, size
        self._daemon = Daemon(self._folder)

    def runs(self) -> bool:
        return self._daemon.runs()

    def start(self) -> None:
        if self.runs():
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        options = ["-machine", "none"]
        for number in range(self._size):
            (self._folder / str(number)).unlink(missing_ok=True)
            options += [
                "-netdev",
                f"stream,id=s{number},server=on,addr.type=unix,addr.path={number}",
            ]
            options += ["-netdev", f"hubport,id=p{number},hubid=0,netdev=s{number}"]
        self._daemon.start(programs.emulator(*options), programs.environment())

        def look() -> Seen:
            self.require_up()
            return Seen((self._folder / str(self._size - 1)).exists(), "it is starting")

        try:
            converge(Condition("the machines' network is there", look))
        except NotConverged as error:
            raise HostError(str(error)) from None

    def require_up(self) -> None:
        if not self._daemon.runs():
            raise HostError(f"the machines' network has ended: {self._daemon.last_words()}")
