"""One long-lived connection to a node, which carries many requests at a time.

Every answer comes in a frame from the probe on the node, so a failure of the engine or of SSH
can never be read as the output of a command.
"""

import contextlib
import itertools
import json
import subprocess
import tempfile
import threading
from concurrent import futures
from pathlib import Path
from typing import Any

from bootgate.core import process
from bootgate.core.converge import scaled
from bootgate.core.errors import HostError
from bootgate.machines.base import PROBE_PATH, Machine, MachineDown
from bootgate.machines.pod import PodMachine

# The probe enforces each deadline itself; this is how much later its answer may come.
_ANSWER_MARGIN = 30
_INSTALL = (
    f"mkdir -p {Path(PROBE_PATH).parent} && cat > {PROBE_PATH}.$$ && "
    f"chmod 755 {PROBE_PATH}.$$ && mv -f {PROBE_PATH}.$$ {PROBE_PATH} && sync {PROBE_PATH}"
)


class _Lost(Exception):
    pass


class Agent:
    def __init__(self, machine: Machine, probe: Path) -> None:
        self._machine, self._probe = machine, probe
        self._connection: _Connection | None = None
        self._installed = False
        self._connecting = threading.Lock()

    def call(self, op: str, timeout: float, **fields: object) -> dict[str, Any]:
        """The probe's response: a `result`, or an `error` of the operation itself."""
        request = {"op": op, "timeout": timeout, **fields}
        if isinstance(self._machine, PodMachine):
            return self._machine.link.call(request, timeout + scaled(_ANSWER_MARGIN))
        name = self._machine.name
        try:
            return self._connect().send(request).result(timeout + scaled(_ANSWER_MARGIN))
        except futures.TimeoutError:
            self.close()
            raise HostError(f"{name} did not answer in time: it or the engine hangs") from None
        except _Lost as lost:
            self._machine.require_up()
            raise HostError(f"the connection to {name} was lost: {lost}") from None

    def close(self) -> None:
        if isinstance(self._machine, PodMachine):
            self._machine.link.close()
        if connection := self._connection:
            connection.close()

    def _connect(self) -> "_Connection":
        with self._connecting:
            if not self._installed:
                self._install()
            if not self._connection or self._connection.lost:
                self._connection = _Connection(self._machine)
            return self._connection

    def _install(self) -> None:
        argv = self._machine.argv(["sh", "-c", _INSTALL])
        done = process.run(
            argv, timeout=scaled(60), stdin=self._probe, env=self._machine.env, check=False
        )
        if not done.ok:
            self._machine.require_up()
            raise MachineDown(f"cannot copy the probe to {self._machine.name}: {done.describe()}")
        self._installed = True


class _Connection:
    def __init__(self, machine: Machine) -> None:
        self.lost = False
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (the reader closes it)
        self._child = subprocess.Popen(
            machine.argv([PROBE_PATH, "agent"]),
            env=machine.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            start_new_session=True,
        )
        self._ids = itertools.count(1)
        self._pending: dict[int, futures.Future[dict[str, Any]]] = {}
        self._lock = threading.Lock()
        # A write blocks when the far end hangs, so callers leave it to this thread.
        self._writer = futures.ThreadPoolExecutor(1)
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, request: dict[str, object]) -> "futures.Future[dict[str, Any]]":
        answer: futures.Future[dict[str, Any]] = futures.Future()
        with self._lock:
            if self.lost:
                raise _Lost("it closed")
            number = next(self._ids)
            self._pending[number] = answer
            self._writer.submit(self._write, json.dumps({"id": number, **request}).encode())
        return answer

    def close(self) -> None:
        self.lost = True
        self._child.kill()
        self._child.wait()

    def _write(self, line: bytes) -> None:
        assert self._child.stdin
        self._child.stdin.write(line + b"\n")
        self._child.stdin.flush()

    def _read(self) -> None:
        assert self._child.stdout
        stray = b""
        for line in self._child.stdout:
            try:
                response = json.loads(line)
                self._pending.pop(response["id"]).set_result(response)
            except (ValueError, KeyError, TypeError):
                # A login banner, or the engine's own complaint.
                stray = line
        with self._lock:
            self.close()
            self._writer.shutdown(wait=False)
        self._errors.seek(0)
        said = (stray + self._errors.read())[-500:].decode(errors="replace").strip()
        for answer in self._pending.values():
            answer.set_exception(_Lost(said or f"exit code {self._child.returncode}"))
        with contextlib.suppress(OSError, ValueError), self._errors, self._child:
            pass
