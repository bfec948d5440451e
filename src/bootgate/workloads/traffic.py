"""Echoes and lookups, sent from a pod or from a node's own network."""

import base64
import secrets
from abc import ABC, abstractmethod
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any, Literal, Protocol

from bootgate.core.converge import Condition, Seen, scaled
from bootgate.core.errors import ClusterError, UsageError
from bootgate.core.failure import Failure, Wanted
from bootgate.core.families import with_port
from bootgate.workloads.kit import Kit

Transport = Literal["tcp", "udp"]
# Room for one lost SYN. A denial is known sooner: the kernel answers a SYN, however busy the pod.
_ECHO_SECONDS, _DENIAL_SECONDS = 3, 1
_BLOCKED = ("timeout", "refused", "unreachable", "no route", "not permitted", "permission denied")


@dataclass(frozen=True)
class Endpoint:
    address: str
    port: int
    # The pod that must be the one to answer, and the node that it is on.
    pod: str
    node: str
    via: str


class Target(Protocol):
    def endpoint(self) -> Endpoint: ...


class NoAnswer(ClusterError):
    """The client was asked and did send; what came back was wrong, or nothing."""


class NotRunning(ClusterError):
    """The client could not even be asked."""


class Client(ABC):
    kit: Kit

    @abstractmethod
    def ask(self, op: str, timeout: float, **fields: object) -> Any:
        """Have the probe here do something. A failure of that something is NoAnswer."""

    def about(self, wanted: Wanted | None = None) -> Failure:
        """The facts that name it in a failure."""
        return Failure(wanted)

    @abstractmethod
    def place(self) -> str:
        """The row of the reachability grid."""

    def echo(
        self,
        target: Target,
        protocol: Transport = "tcp",
        *,
        size: int = 0,
        second_port: bool = False,
        keep_socket: str = "",
        timeout: float = _ECHO_SECONDS,
    ) -> dict[str, str]:
        """One exchange. Gives the server's `reply` and `instance`, and the `client` it saw."""
        end, nonce = target.endpoint(), secrets.token_hex(8)
        if second_port and end.via == "NodePort":
            raise UsageError("a NodePort leads to the first echo port alone")
        address = with_port(end.address, end.port + second_port)
        try:
            answer: dict[str, str] = self.ask(
                "echo",
                scaled(timeout),
                address=address,
                protocol=protocol,
                nonce=nonce,
                size=size,
                keep=keep_socket,
            )
        except NoAnswer as error:
            nodes, pods = (end.node, *error.failure.nodes), (end.pod, *error.failure.pods)
            error.failure |= Failure("traffic", nodes, pods, port=end.port + second_port)
            raise
        if (answer.get("nonce"), answer.get("pod")) != (nonce, end.pod):
            raise ClusterError(f"{address} should be {end.pod}, but answered {answer}")
        return answer

    def reaches(
        self,
        target: Target,
        protocol: Transport = "tcp",
        *,
        reply: str | None = None,
        size: int = 0,
        second_port: bool = False,
        keep_socket: str = "",
    ) -> Condition:
        def look() -> Seen:
            end = target.endpoint()
            try:
                answer = self.echo(
                    _Fixed(end),
                    protocol,
                    size=size,
                    second_port=second_port,
                    keep_socket=keep_socket,
                )
            except NoAnswer as error:
                self._remember(end, protocol, Seen(False, str(error)))
                raise
            said = answer.get("reply", "")
            self._remember(end, protocol, Seen(True, f"{end.address} answered"))
            return Seen(reply in (None, said), f"{end.address} answered {said!r}")

        how = f"{protocol.upper()}{f' with {size} bytes' if size else ''}"
        saying = "" if reply is None else f" and hears {reply!r}"
        return Condition(f"{self} reaches {target} over {how}{saying}", look, self.about())

    def is_seen_by(self, target: Target, address: str) -> Condition:
        """Its connections arrive from that address."""

        def look() -> Seen:
            seen = self.echo(target)["client"]
            return Seen(seen == address, f"it is seen as {seen}")

        return Condition(f"{self} is seen by {target} as {address}", look)

    def is_denied(
        self,
        target: Target,
        protocol: Transport = "tcp",
        *,
        while_: Condition,
        second_port: bool = False,
    ) -> Condition:
        """No answer comes, while a control, such as an allowed client, shows that one could."""

        def control() -> None:
            if not (seen := while_.observe()).ok:
                said = f"cannot tell, as it is not so that {while_.wants}: {seen.text}"
                raise ClusterError(said, failure=seen.failure)

        def look() -> Seen:
            control()
            try:
                self.echo(target, protocol, second_port=second_port, timeout=_DENIAL_SECONDS)
            except NoAnswer as error:
                control()
                # A server that is only slow has let the handshake through.
                kept_out = protocol == "udp" or str(error).startswith("dial tcp")
                return Seen(kept_out and any(sign in str(error) for sign in _BLOCKED), str(error))
            return Seen(False, "it answered", self.about("denial"))

        return Condition(f"{self} is denied {protocol.upper()} to {target}", look)

    def resolves(
        self,
        name: str,
        address: str,
        protocol: Transport = "udp",
        *,
        server: str = "",
        keep_socket: str = "",
    ) -> Condition:
        """Through the client's resolv.conf, or at `server`. One `keep_socket` name, one socket."""

        def look() -> Seen:
            found = self.ask(
                "lookup",
                scaled(2),
                name=name,
                protocol=protocol,
                address=server and with_port(server, 53),
                family=f"ip{ip_address(address).version}",
                keep=keep_socket,
            )
            return Seen(found == [address], f"{name} is {', '.join(found)}")

        where = f" at {server}" if server else ""
        wants = f"{self} resolves {name} to {address} over {protocol.upper()}{where}"
        return Condition(wants, look, self.about("traffic") | Failure(port=53))

    def reaches_api(self, address: str, authority: bytes) -> Condition:
        """A server at `HOST:PORT` has a certificate from the cluster's CA, and answers."""

        def look() -> Seen:
            trusted = base64.b64encode(authority).decode()
            status = self.ask("api", scaled(_ECHO_SECONDS), address=address, stdin=trusted)
            # A cluster may well turn away a client that has no credentials.
            return Seen(status in (200, 401, 403), f"status {status}")

        about = self.about("traffic") | Failure(port=int(address.rpartition(":")[2]))
        return Condition(f"{self} reaches the API server at {address}", look, about)

    def _remember(self, end: Endpoint, protocol: Transport, seen: Seen) -> None:
        over = ", IPv6" if ip_address(end.address).version == 6 else ""
        cell = self.place(), end.node, f"{end.via}, {protocol.upper()}{over}"
        self.kit.reach.setdefault(cell, {})[f"{self} to {end.pod}"] = seen.ok, seen.text


@dataclass(frozen=True)
class _Fixed:
    end: Endpoint

    def endpoint(self) -> Endpoint:
        return self.end


def result_of(response: dict[str, Any], who: Client) -> Any:
    if response.get("unasked"):
        said = f"the probe in {who} is not running: {response['error']}"
        raise NotRunning(said, failure=who.about("pod-starts"))
    if "error" in response:
        raise NoAnswer(response["error"], failure=who.about() | Failure(seen=response["error"]))
    return response["result"]
