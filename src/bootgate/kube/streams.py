"""Connections through the API server that stay open: exec, attach, port-forward, followed logs."""

import contextlib
import json
import select
import ssl
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from http import HTTPStatus

import urllib3
import websocket

from bootgate.core import converge, scope
from bootgate.core.converge import Condition, Impossible, Seen
from bootgate.core.errors import ClusterError
from bootgate.kube.errors import ApiError

STDIN, STDOUT, STDERR, OUTCOME, RESIZE = range(5)
# The newest that every supported release speaks.
_PROTOCOL = "v4.channel.k8s.io"
_LOOK_SECONDS = 0.2


class Channels:
    """A WebSocket with numbered channels. What has come on each is kept in `received`."""

    def __init__(
        self, connection: ssl.SSLSocket, url: str, call: str, headers: dict[str, str]
    ) -> None:
        self.received: defaultdict[int, bytearray] = defaultdict(bytearray)
        self.ended, self._call = False, call
        self._connection, self._socket = connection, websocket.WebSocket()
        # One TLS connection cannot be read and written by two threads at once.
        self._turn = threading.Lock()
        try:
            self._socket.connect(url, socket=connection, subprotocols=[_PROTOCOL], header=headers)  # type: ignore[no-untyped-call]
        except websocket.WebSocketBadStatusException as refusal:
            said = (refusal.resp_body or b"").decode(errors="replace").strip()
            raise ApiError(
                refusal.status_code, f"{call} got {refusal.status_code}: {said[:600]}"
            ) from None

    def send(self, channel: int, data: bytes) -> None:
        try:
            with self._turn:
                self._socket.settimeout(converge.scaled(10))
                self._socket.send_binary(bytes([channel]) + data)
        except (websocket.WebSocketException, OSError) as error:
            raise ApiError(0, f"{self._call} broke off: {error}") from None

    def resize(self, columns: int, rows: int) -> None:
        self.send(RESIZE, json.dumps({"Width": columns, "Height": rows}).encode())

    def has(self, text: str, channel: int = STDOUT) -> Condition:
        def look() -> Seen:
            self._receive()
            found = text.encode() in self.received[channel]
            if self.ended and not found:
                raise Impossible(f"{self._call} ended after {self._story()}")
            return Seen(found, self._story())

        return Condition(f"{text!r} comes through {self._call}", look)

    def exit_code(self, timeout: float) -> int:
        """Wait for the end of a command."""
        deadline = time.monotonic() + converge.scaled(timeout)
        while not self.ended:
            converge.checkpoint()
            if time.monotonic() > deadline:
                raise ClusterError(f"{self._call} had not ended in time, after {self._story()}")
            self._receive()
        if not self.received[OUTCOME]:
            raise ClusterError(f"{self._call} broke off after {self._story()}")
        outcome = json.loads(self.received[OUTCOME])
        if outcome.get("status") == "Success":
            return 0
        for cause in outcome.get("details", {}).get("causes", []):
            if cause.get("reason") == "ExitCode":
                return int(cause["message"])
        status = outcome.get("code", HTTPStatus.INTERNAL_SERVER_ERROR)
        raise ApiError(status, f"{self._call} failed: {outcome.get('message')}")

    def lines(self) -> Iterator[bytes]:
        """Those of standard output as they come, until the end. Other threads may send."""
        output = self.received[STDOUT]
        while not self.ended:
            try:
                if not (
                    self._connection.pending()
                    or select.select([self._connection], [], [], _LOOK_SECONDS)[0]
                ):
                    continue
            except (OSError, ValueError):
                return
            known = len(output)
            self._receive_one()
            if (end := output.rfind(b"\n", known)) >= 0:
                yield from bytes(output[:end]).split(b"\n")
                del output[: end + 1]

    def close(self) -> None:
        with self._turn:
            self.ended = True
            self._socket.shutdown()  # type: ignore[no-untyped-call]

    def _receive(self) -> None:
        """Take what comes in a moment."""
        until = time.monotonic() + _LOOK_SECONDS
        while not self.ended and time.monotonic() < until and self._receive_one():
            pass

    def _receive_one(self) -> bool:
        try:
            with self._turn:
                self._socket.settimeout(_LOOK_SECONDS)
                kind, data = self._socket.recv_data(control_frame=True)
        except websocket.WebSocketTimeoutException:
            return False
        except (websocket.WebSocketException, OSError):
            kind, data = websocket.ABNF.OPCODE_CLOSE, b""
        if kind == websocket.ABNF.OPCODE_CLOSE:
            self.ended = True
        elif data and kind not in (websocket.ABNF.OPCODE_PING, websocket.ABNF.OPCODE_PONG):
            self.received[data[0]] += data[1:]
        return True

    def _story(self) -> str:
        ends = [bytes(data[-300:]) for _, data in sorted(self.received.items()) if data]
        return ", ".join(repr(end.decode(errors="replace")) for end in ends) or "nothing"


class Feed:
    """An answer that goes on, read in the background."""

    def __init__(self, response: urllib3.HTTPResponse, call: str) -> None:
        self._response, self._call = response, call
        self._received = bytearray()
        self._reading = scope.background(self._read)

    def has(self, text: str) -> Condition:
        def look() -> Seen:
            ended = self._reading.done()
            got = self._received.decode(errors="replace")
            if ended and text not in got:
                raise Impossible(f"{self._call} ended after {got[-300:]!r}")
            return Seen(text in got, repr(got[-300:]))

        return Condition(f"{text!r} comes through {self._call}", look)

    def close(self) -> None:
        # Closing alone would wait for the thread that reads. An answer that is over has no socket.
        with contextlib.suppress(OSError, RuntimeError, ValueError):
            self._response.shutdown()

    def _read(self) -> None:
        with self._response, contextlib.suppress(urllib3.exceptions.HTTPError, OSError):
            for chunk in self._response.stream():
                self._received += chunk
