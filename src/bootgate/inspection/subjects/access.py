"""What the node's own units listen on, and what its daemons tell a client with no credentials.

Only the node itself is asked, from within the cluster's network, and no answer's content is kept.
"""

import re
from collections.abc import Callable
from http import HTTPStatus
from typing import NamedTuple

from bootgate.cluster import outside
from bootgate.core import scope
from bootgate.core.converge import scaled
from bootgate.core.families import with_port
from bootgate.inspection.subject import (
    Reading,
    Subject,
    Target,
    as_dict,
    pairs,
)
from bootgate.inspection.subjects import kubelet_settings, pod_view, runtime, sockets
from bootgate.inspection.subjects.sysctls import Sysctls
from bootgate.kube.well_known import CONTAINERD_SOCKET
from bootgate.report.behaviour import Area
from bootgate.workloads.traffic import Client

OPEN, CLOSED, UNREACHABLE = "answers", "refuses", "unreachable"
# The probe's words for a knock that brought no page.
_NO_CONNECTION, _CONNECTED = 0, 2
_SECONDS = 15
_READ_ONLY_PORT, _ETCD_PORT = 10255, 2379
_UNITS = r"""
for pid; do echo "$pid $(grep -s -m 1 -e name=systemd -e '^0::' /proc/$pid/cgroup)"; done
"""
_FIRST_RANDOM_PORT = 32768


class Door(NamedTuple):
    name: str
    # Each way to ask it. One that is answered is enough.
    knocks: list[dict[str, str]]


def kubelet(target: Target, host: str) -> Door:
    status = target.read(kubelet_settings.NodeObject.item)["status"]
    port = status["daemonEndpoints"]["kubeletEndpoint"]["Port"]
    return Door("kubelet", _at(host, port, _page(target), "https"))


def _page(target: Target) -> str:
    """The kubelet guards both alike, and an open one must not show a canary run other pods."""
    return "healthz" if target.is_canary else "pods"


def _doors(target: Target, host: str) -> list[Door]:
    """As a client that knows the node by the address `host` finds them."""
    found = [
        kubelet(target, host),
        Door("kubelet-read-only", _at(host, _READ_ONLY_PORT, _page(target), "http")),
    ]
    if target.cluster.node(target.name).role == "control-plane":
        found.append(Door("etcd", _at(host, _ETCD_PORT, "version", "https", "http")))
    listens = str(runtime.whole_config(target).settings.get("grpc.tcp_address", ""))
    port = re.search(r":(\d+)$", listens)
    knocks = _at(host, int(port[1]), "", "https", "http") if port else []
    return [*found, Door("containerd", [each | {"protocol": "grpc"} for each in knocks])]


def _at(host: str, port: int, page: str, *schemes: str) -> list[dict[str, str]]:
    return [{"address": f"{each}://{with_port(host, port)}/{page}"} for each in schemes]


def answer(client: Client, door: Door, **how: str) -> str:
    def knock(fields: dict[str, str]) -> str:
        status = client.ask("knock", scaled(_SECONDS), **fields, **how)
        # A gRPC server turns a request for a page down only after it has let the client in.
        let_in = status in (_CONNECTED, HTTPStatus.OK) or (
            fields.get("protocol") and status > _CONNECTED
        )
        return OPEN if let_in else UNREACHABLE if status == _NO_CONNECTION else CLOSED

    answers = [knock(fields) for fields in door.knocks]
    return next((each for each in (OPEN, CLOSED) if each in answers), UNREACHABLE)


def answer_to_token(pod: Client, door: Door) -> str:
    """An ordinary pod's service account has no rights."""
    if answer(pod, door) == UNREACHABLE:
        return UNREACHABLE
    page = pod.ask("get", scaled(_SECONDS), **door.knocks[0])
    return OPEN if page["status"] == HTTPStatus.OK else CLOSED


def _from_a_pod(target: Target) -> dict[str, str]:
    pod = pod_view.pod(target)
    doors = _doors(target, target.cluster.node(target.name).address)
    found = _ask_all(lambda door: answer(pod, door), doors, "pod")
    return found | {"kubelet.from-pod-with-its-token": answer_to_token(pod, doors[0])}


def from_a_user(target: Target) -> dict[str, str]:
    node = target.cluster.node(target.name)
    loopback = "::1" if ":" in node.address else "127.0.0.1"
    near = _doors(target, loopback)
    for door, far in zip(near, _doors(target, node.address), strict=True):
        door.knocks.extend(far.knocks)
    near[-1].knocks.append({"path": CONTAINERD_SOCKET})
    return _ask_all(lambda door: answer(node, door, name="nobody"), near, "user")


def _from_outside(target: Target) -> dict[str, str]:
    if "outside" not in target.cluster.features:
        return {}
    client, node = outside.machine(target.cluster), target.cluster.node(target.name)
    return _ask_all(lambda door: answer(client, door), _doors(target, node.address), "outside")


def _ask_all(ask: Callable[[Door], str], some: list[Door], place: str) -> dict[str, str]:
    answers = zip(some, scope.each(ask, some), strict=True)
    return {f"{door.name}.from-{place}": said for door, said in answers}


def _holders(target: Target) -> str:
    listed = target.read(sockets.Sockets.listeners)
    return target.output(_UNITS, *set(re.findall(r"pid=(\d+)", listed)))


class Access(Subject):
    pod = Reading("from-pod.json", _from_a_pod, as_dict)
    user = Reading("from-user.json", from_a_user, as_dict)
    outside = Reading("from-outside.json", _from_outside, as_dict)
    IN_BUNDLES = False

    @property
    def area(self) -> Area:
        """By names such as "kubelet.from-pod"."""
        return Area(values=self.pod | self.user | self.outside)


class Ports(Subject):
    _cgroups = Reading("listeners-cgroups.txt", _holders, lambda text: pairs(text, " "))
    NEEDS = (sockets.Sockets, Sysctls)
    IN_BUNDLES = False

    @property
    def area(self) -> Area:
        """A pod's are not the image's. Each has its unit for a source."""
        first, last = map(int, self.node[Sysctls].live["net/ipv4/ip_local_port_range"].split())
        area = Area()
        for protocol, local, holder in self.node[sockets.Sockets].listeners:
            cgroup = self._cgroups.get("".join(re.findall(r"pid=(\d+)", holder)[-1:]), "")
            unit = re.search(r"[^/]+\.service\b|init\.scope", cgroup)
            if not unit or "kubepods" in cgroup:
                continue
            address, _, port = local.rpartition(":")
            is_local = re.match(r"\[?(::ffff:)?127\.|\[::1\]", address)
            # An image may widen the range over the usual ports. The runtime's is still by chance.
            lowest = first if unit[0] == "containerd.service" else max(first, _FIRST_RANDOM_PORT)
            if lowest <= int(port) <= last:
                # Over UDP, that is what a client looks like.
                if is_local or protocol == "udp":
                    continue
                port = f"high-port-of-{unit[0]}"
            if area.values.get(name := f"{protocol}/{port}") != "open":
                area.values[name] = "loopback only" if is_local else "open"
            area.sources[name] = [unit[0]]
        return area
