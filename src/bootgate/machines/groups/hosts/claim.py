"""Mark a host as one cluster's, and reset it. One without the mark is left alone."""

import socket
from pathlib import Path

from bootgate.config.profile import SshHost
from bootgate.core import events
from bootgate.core.errors import HostError
from bootgate.machines.groups.hosts.survey import RESET_SCRIPT, Found
from bootgate.machines.ssh import Link, SshMachine, as_root, sh

_RESET_SOURCE = Path(__file__).with_name("reset.sh")
_OWNER = "/var/lib/bootgate/owner"
_NOT_OURS = 97
_MARK = f"""
mkdir -p {Path(_OWNER).parent} && (set -C; printf '%s\\n' "$1" "$2" > {_OWNER}) || exit {_NOT_OURS}
cat > {RESET_SCRIPT}.new && mv {RESET_SCRIPT}.new {RESET_SCRIPT} && sh {RESET_SCRIPT} save "$3"
"""
# The script comes with the command, since marking may have been cut short before it arrived.
_RESET = 'sh -c "$(cat)" keeper reset </dev/null'


class Claim:
    def __init__(self, given: SshHost, found: Found, link: Link, token: str, folder: Path) -> None:
        self.given, self.found, self.link, self._token = given, found, link, token
        # It exists from before the host is marked until after it is reset.
        self._note = folder / f"{found.name}.marked"
        lost = "it no longer has the mark of this cluster, and is left alone"
        guard = f'grep -qsx {token} {_OWNER} || {{ echo "{lost}" >&2; exit {_NOT_OURS}; }}'
        addresses = found.address, found.ipv6_address
        self.machine = SshMachine(link, found.name, given.role, addresses, guard)

    def mark(self, cluster: str, pod_subnet: str) -> None:
        self._note.write_text(self.link.shown)
        owner = f"bootgate's cluster {cluster}, made on {socket.gethostname()}"
        command = as_root(sh(_MARK, self._token, owner, pod_subnet))
        done = self.link.run(command, stdin=_RESET_SOURCE, timeout=300)
        if not done.ok:
            why = "another run was first" if "exists" in done.stderr else done.stderr.strip()
            raise HostError(f"cannot mark {self.link.shown} as this cluster's: {why}")

    def release(self) -> None:
        if not self._note.exists():
            return
        try:
            done = self.machine.run(_RESET, stdin=_RESET_SOURCE)
            if done.code == _NOT_OURS:
                events.record("warning", f"{self.link.shown} was not reset: {done.stderr.strip()}")
            elif not done.ok:
                raise HostError(done.stderr.strip()[-1000:])
        except HostError as error:
            raise HostError(
                f"{self.link.shown} could not be reset: {error}\n"
                f"If that machine is gone for good, remove {self._note}"
            ) from None
        self._note.unlink()
