"""The sockets that listen on the node."""

import re
from typing import NamedTuple

from bootgate.inspection.subject import Reading, Subject, rows


class Listener(NamedTuple):
    protocol: str
    # With its port.
    address: str
    # As `ss` names the processes.
    holder: str


def _parse(text: str) -> list[Listener]:
    return [Listener(row[0], row[4], row[6].strip()) for row in rows(text, 7)]


class Sockets(Subject):
    listeners = Reading("net/listeners.txt", "ss -Hlntup", _parse)

    def port_holder(self, error: str) -> str:
        """Who listens on the port that an error says is in use."""
        port = re.search(r"(:\d+): bind: address already in use", error)
        held = (each for each in self.listeners if port and each.address.endswith(port[1]))
        return next(
            (f"the port is held: {each.address} {each.holder}".strip() for each in held), ""
        )
