"""Requests to the agent in a pod, over `exec`. That breaks whenever the kubelet restarts."""

import itertools
import json
import threading
import time
from collections.abc import Callable
from concurrent import futures
from typing import Any

from bootgate.core import converge, scope
from bootgate.core.errors import HostError
from bootgate.kube.errors import ApiError
from bootgate.kube.pod_access import PodAccess
from bootgate.kube.streams import OUTCOME, STDERR, STDIN

Answer = dict[str, Any]
# The agent keeps its answers for longer than this.
_PATIENCE_SECONDS = 60
_GREETING_SECONDS = 20
# The API server and the kubelet pass a message on whole, so none is large.
_PIECE_BYTES = 1 << 15


class _Lost(Exception):
    pass


class Link:
    """`explain` gives the error for an agent that stays away, or raises one to end the wait."""

    def __init__(self, access: PodAccess, explain: Callable[[str, int], Exception]) -> None:
        self._access, self._explain = access, explain
        self._ids, self._lock = itertools.count(1), threading.Lock()
        self._line: _Line | None = None
        self._lost_at: float | None = None

    @property
    def probe_source(self) -> str:
        return str(self._connect().greeting["source"])

    def call(self, request: dict[str, object], seconds: float) -> Answer:
        """It is sent again after a break, and the agent does it only once."""
        number, first = next(self._ids), self._connect()
        for _ in range(_PATIENCE_SECONDS):
            line = self._connect()
            if line.greeting != first.greeting:
                raise self._explain("the agent was restarted", 0)
            try:
                return line.send(number, request).result(seconds)
            except futures.TimeoutError:
                line.close()
                raise HostError(f"the pod {self._access.name} did not answer in time") from None
            except _Lost:
                continue
        raise HostError(f"the connection to the pod {self._access.name} keeps breaking")

    def close(self) -> None:
        if line := self._line:
            line.close()

    def _connect(self) -> "_Line":
        while True:
            with self._lock:
                if self._line and not self._line.lost:
                    return self._line
                self._lost_at = self._lost_at or time.monotonic()
                try:
                    self._line, self._lost_at = _Line(self._access), None
                    return self._line
                except (ApiError, _Lost) as error:
                    why = self._explain(str(error), getattr(error, "status", 0))
                if time.monotonic() - (self._lost_at or 0) > converge.scaled(_PATIENCE_SECONDS):
                    raise why
                time.sleep(0.5)
            converge.checkpoint()


class _Line:
    def __init__(self, access: PodAccess) -> None:
        self.lost, self._lock = False, threading.Lock()
        greeting: futures.Future[Answer] = futures.Future()
        self._pending = {0: greeting}
        # It outlasts the test that happened to open it.
        with scope.Scope().active():
            self._channels = access.start("/probe", "pipe", "/state/agent.sock")
        threading.Thread(target=self._read, daemon=True).start()
        try:
            self.greeting = greeting.result(converge.scaled(_GREETING_SECONDS))["result"]
        except futures.TimeoutError:
            self.close()
            raise _Lost("exec gave no output") from None

    def send(self, number: int, request: dict[str, object]) -> "futures.Future[Answer]":
        encoded = json.dumps({"id": number, **request}).encode() + b"\n"
        with self._lock:
            if self.lost:
                raise _Lost
            answer = self._pending[number] = futures.Future()
            try:
                for start in range(0, len(encoded), _PIECE_BYTES):
                    self._channels.send(STDIN, encoded[start : start + _PIECE_BYTES])
            except ApiError:
                self.close()
        return answer

    def close(self) -> None:
        self.lost = True
        self._channels.close()

    def _read(self) -> None:
        try:
            for answer in map(json.loads, self._channels.lines()):
                self._pending.pop(answer["id"]).set_result(answer)
        finally:
            with self._lock:
                self.close()
            last = b"".join(self._channels.received[each] for each in (STDERR, OUTCOME))
            said = last[:500].decode(errors="replace").strip()
            for waiting in self._pending.values():
                waiting.set_exception(_Lost(said or "exec ended"))
