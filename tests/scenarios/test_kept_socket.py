"""The probe's kept socket, against a name server on loopback."""

import json
import socket
import subprocess
import threading

import pytest

from bootgate.artifacts import tools
from bootgate.artifacts.images import packaged_pods

pytestmark = pytest.mark.real
# A pointer to the question's name, type A, class IN, a lifetime, and 192.0.2.1.
RECORD = bytes.fromhex("c00c 0001 0001 0000001e 0004 c0000201")


def answer_all_but_the_first(server, senders):
    while (received := server.recvfrom(512))[0]:
        query, sender = received
        senders.append(sender)
        if len(senders) > 1:
            question = query[12 : query.index(b"\0", 12) + 5]
            header = query[:2] + bytes.fromhex("8180 0001 0001 0000 0000")
            server.sendto(header + question + RECORD, sender)


@pytest.fixture
def name_server():
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        senders = []
        thread = threading.Thread(target=answer_all_but_the_first, args=[server, senders])
        thread.start()
        yield f"127.0.0.1:{server.getsockname()[1]}", senders
        server.sendto(b"", server.getsockname())
        thread.join()


def test_lookup_that_timed_out_takes_no_later_answer(name_server):
    address, senders = name_server
    command = [packaged_pods.probe(tools.host_arch()).binary, "agent"]
    request = {"op": "lookup", "name": "a.test.", "protocol": "udp", "address": address}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as agent:

        def look_up(seconds):
            agent.stdin.write(json.dumps(request | {"keep": "one", "timeout": seconds}).encode())
            agent.stdin.flush()
            return json.loads(agent.stdout.readline())

        lost, *later = look_up(1), *(look_up(3) for _ in range(3))

    assert "timeout" in lost["error"]
    assert [each.get("result") for each in later] == [["192.0.2.1"]] * 3
    assert len(set(senders)) == 1
