"""A loopback port that leads somewhere this host has no route to."""

import contextlib
import socket
import subprocess
import threading
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Tunnel:
    """A program whose standard input and output are one connection to the far end."""

    argv: list[str]
    env: Mapping[str, str] | None = None


class Relay:
    def __init__(self, tunnel: Tunnel) -> None:
        self._tunnel = tunnel
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._children: list[subprocess.Popen[bytes]] = []
        self.port: int = self._listener.getsockname()[1]
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        # Closing alone does not wake a thread that is inside accept().
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._thread.join(2)
        for child in self._children:
            child.kill()
            child.wait()

    def _serve(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                with self._listener.accept()[0] as connection:
                    self._children = [child for child in self._children if child.poll() is None]
                    self._children.append(
                        subprocess.Popen(
                            self._tunnel.argv,
                            env=self._tunnel.env,
                            stdin=connection.fileno(),
                            stdout=connection.fileno(),
                            stderr=subprocess.DEVNULL,
                            start_new_session=True,
                        )
                    )
