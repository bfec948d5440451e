"""What counts as denied. The errors are as the probe words them."""

import pytest

from bootgate.core.converge import Condition, Seen
from bootgate.workloads.traffic import Client, Endpoint, NoAnswer


class Server:
    def endpoint(self):
        return Endpoint("10.244.1.5", 21000, "echo", "worker", "pod address")


class Unanswered(Client):
    def __init__(self, error):
        self.error = error

    def ask(self, op, timeout, **fields):
        raise NoAnswer(self.error)

    def place(self):
        return "pod on worker"


@pytest.mark.parametrize(
    ("protocol", "error", "control", "denied"),
    [
        ("tcp", "dial tcp 10.244.1.5:21000: i/o timeout", True, True),
        ("tcp", "dial tcp 10.244.1.5:21000: connect: connection refused", True, True),
        ("tcp", "dial tcp 10.244.1.5:21000: i/o timeout", False, False),
        ("tcp", "read tcp 10.244.0.4:40112->10.244.1.5:21000: i/o timeout", True, False),
        ("udp", "read udp 10.244.0.4:40112->10.244.1.5:21000: i/o timeout", True, True),
    ],
)
def test_only_what_was_kept_out_while_a_control_got_in(protocol, error, control, denied):
    allowed = Condition("a friend gets in", lambda: Seen(control, ""))

    assert Unanswered(error).is_denied(Server(), protocol, while_=allowed).observe().ok == denied
