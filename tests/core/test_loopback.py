import sys

import pytest

from bootgate.core import process
from bootgate.machines.engine import private

CONNECT = """
import socket
from bootgate.cluster import loopback

loopback.require_up()
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname())
"""


def test_loopback_works_in_a_new_network_namespace():
    if obstacle := private.obstacle():
        pytest.skip(obstacle)
    assert process.run(["unshare", "--net", sys.executable, "-c", CONNECT], timeout=60).ok
