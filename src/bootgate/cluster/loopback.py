"""The API server is reached through 127.0.0.1, which a new network namespace has not yet got."""

import fcntl
import socket
import struct
import sys

from bootgate.core import events
from bootgate.core.errors import HostError

_GET_FLAGS, _SET_FLAGS, _UP = 0x8913, 0x8914, 1
_REQUEST = struct.Struct("16sH22x")


def require_up() -> None:
    if sys.platform != "linux":
        return
    with socket.socket() as handle:
        _, flags = _REQUEST.unpack(fcntl.ioctl(handle, _GET_FLAGS, _REQUEST.pack(b"lo", 0)))
        if flags & _UP:
            return
        try:
            fcntl.ioctl(handle, _SET_FLAGS, _REQUEST.pack(b"lo", flags | _UP))
        except OSError:
            raise HostError("the loopback interface is down; try `ip link set lo up`") from None
    events.record("note", "the loopback interface was down, and is now up")
