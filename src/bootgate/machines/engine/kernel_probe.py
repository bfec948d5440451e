"""Ask the kernel for networking features. Run as a script, in a throwaway network namespace.

It speaks netlink itself, because a new machine may have neither `ip` nor `ipset`.
"""

import errno
import json
import socket
import struct
import sys
from pathlib import Path

_ROUTE, _NETFILTER, _GENERIC = 0, 12, 16
_CONTROLLER, _GET_FAMILY, _FAMILY_NAME = 16, 3, 2
_NEW_LINK, _IPSET_PROTOCOL = 16, 6 << 8 | 1
_REQUEST_WITH_ACK, _CREATE = 0x5, 0x600
_ERROR = 2
_LINK_INFO, _LINK_KIND = 18, 1


def _attribute(kind: int, value: bytes) -> bytes:
    return struct.pack("HH", 4 + len(value), kind) + value + b"\0" * (-len(value) % 4)


def _ask(protocol: int, kind: int, flags: int, body: bytes) -> int:
    """Send one request; give the errno of the reply, or 0."""
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol) as link:
            link.send(struct.pack("IHHII", 16 + len(body), kind, flags, 1, 0) + body)
            reply = link.recv(65536)
    except OSError as error:
        return error.errno or errno.EIO
    failed = struct.unpack_from("H", reply, 4)[0] == _ERROR
    return -int(struct.unpack_from("i", reply, 16)[0]) if failed else 0


def _has(feature: str) -> bool | None:
    if feature == "ipv6":
        return Path("/proc/sys/net/ipv6").exists()
    if feature == "ipvs":
        body = struct.pack("BBH", _GET_FAMILY, 1, 0) + _attribute(_FAMILY_NAME, b"IPVS\0")
        return _ask(_GENERIC, _CONTROLLER, _REQUEST_WITH_ACK, body) != errno.ENOENT
    if feature == "ipset":
        body = struct.pack("BBH", socket.AF_INET, 0, 0) + _attribute(1, b"\6")
        code = _ask(_NETFILTER, _IPSET_PROTOCOL, _REQUEST_WITH_ACK, body)
        return None if code == errno.EPERM else code == 0
    body = bytes(16) + _attribute(_LINK_INFO, _attribute(_LINK_KIND, feature.encode()))
    code = _ask(_ROUTE, _NEW_LINK, _REQUEST_WITH_ACK | _CREATE, body)
    # Any other complaint, such as a missing VXLAN id, comes from the driver itself.
    return None if code == errno.EPERM else code != errno.EOPNOTSUPP


if __name__ == "__main__":
    print(json.dumps({feature: _has(feature) for feature in sys.argv[1:]}))
