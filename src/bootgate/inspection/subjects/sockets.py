"""The sockets that listen on the node."""

import re
from functools import cached_property
from typing import NamedTuple

from bootgate.inspection.subject import Reading, Subject


class Listener(NamedTuple):
    protocol: str
    # With its port.
    address: str
    # As `ss` names the processes.
    holder: str


class Sockets(Subject):
    READINGS = (Reading("net/listeners.txt", "ss -Hlntup"),)

    @cached_property
    def listeners(self) -> list[Listener]:
        return [Listener(r[0], r[4], r[6].strip()) for r in self.rows("net/listeners.txt", 7)]

    def port_holder(self, error: str) -> str:
        """Who listens on the port that an error says is in use."""
        port = re.search(r"(:\d+): bind: address already in use", error)
        held = (each for each in self.listeners if port and each.address.endswith(port[1]))
        return next(
            (f"the port is held: {each.address} {each.holder}".strip() for each in held), ""
        )
