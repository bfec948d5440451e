"""What is asked of the engine between a container's start and its first command."""

import json

import pytest

from bootgate.core import process
from bootgate.core.converge import patience
from bootgate.machines.containers import Container

STARTED = "2026-01-02T03:04:05.678Z"
STARTING = "[  OK  ] Reached target \x1b[0;1;39mbasic.target\x1b[0m - Basic System.\r\n"
BOOTED = "[  OK  ] Reached target \x1b[0;1;39mmulti-user.target\x1b[0m - Multi-User System.\r\n"


class Engine:
    shares_kernel = True

    def __init__(self, cgroup_version, *consoles, status="running"):
        self.cgroup_version, self.env, self.asked = cgroup_version, {}, []
        self._consoles = list(consoles)
        self._state = {"Running": status == "running", "Status": status, "StartedAt": STARTED}

    def run(self, *words, **_):
        self.asked.append(words)
        said = json.dumps([{"State": self._state}])
        if words[0] == "logs":
            said = self._consoles.pop(0) if self._consoles else ""
        return process.Result(words[0], 0, said.encode(), b"")

    def looks(self):
        return [words for words in self.asked if words[0] == "logs"]


def test_on_cgroup_v2_it_waits_for_this_boots_last_line():
    engine = Engine(2, "", STARTING, STARTING + BOOTED)

    Container(engine, "node", "worker").power_on()

    assert engine.looks() == [("logs", f"--since={STARTED}", "node")] * 3
    assert not [words for words in engine.asked if words[0] == "exec"]


@pytest.mark.parametrize("engine", [Engine(1), Engine(2, status="exited")], ids=["v1", "exited"])
def test_it_does_not_wait_without_need(engine):
    Container(engine, "node", "worker").power_on()

    assert engine.asked[0] == ("start", "node")
    assert not engine.looks()


def test_a_silent_console_is_no_failure():
    engine = Engine(2)

    with patience(scale=0.001):
        Container(engine, "node", "worker").power_on()

    assert engine.looks()
