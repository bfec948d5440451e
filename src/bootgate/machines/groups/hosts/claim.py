"""Mark a host as one cluster's, change it, and reset it. One without the mark is left alone."""

import socket
from pathlib import Path

from bootgate.artifacts.images import Request
from bootgate.core import events, process
from bootgate.core.errors import HostError
from bootgate.machines.groups import changes
from bootgate.machines.groups.hosts.survey import RESET_SCRIPT
from bootgate.machines.ssh import Link, as_root

_OWNER = "/var/lib/bootgate/owner"
_NOT_OURS = 97
_MARK = f"""
mkdir -p {Path(_OWNER).parent} && (set -C; printf '%s\\n' "$1" "$2" > {_OWNER}) || exit {_NOT_OURS}
cat > {RESET_SCRIPT}.new && mv {RESET_SCRIPT}.new {RESET_SCRIPT} && sh {RESET_SCRIPT} save "$3"
"""
# The script comes with the command, since marking may have been cut short before it arrived.
_RESET = 'sh -c "$(cat)" keeper reset </dev/null'


class Claim:
    def __init__(self, link: Link, token: str, note: Path) -> None:
        """The file `note` exists from before the host is marked until after it is reset."""
        self.link, self._token, self._note = link, token, note
        lost = "it no longer has the mark of this cluster, and is left alone"
        self.guard = f'grep -qsx {token} {_OWNER} || {{ echo "{lost}" >&2; exit {_NOT_OURS}; }}'

    def mark(self, cluster: str, pod_subnet: str) -> None:
        self._note.write_text(self.link.shown)
        owner = f"bootgate's cluster {cluster}, made on {socket.gethostname()}"
        command = as_root(["sh", "-c", _MARK, "sh", self._token, owner, pod_subnet])
        done = self.link.run(command, stdin=_reset_script(), timeout=300)
        if not done.ok:
            why = "another run was first" if "exists" in done.stderr else done.stderr.strip()
            raise HostError(f"cannot mark {self.link.shown} as this cluster's: {why}")

    def bring_toolbox(self, arch: str) -> None:
        changes.bring_toolbox(arch, self.link.shown, self._run)

    def change(self, request: Request, arch: str) -> None:
        changes.apply(request, arch, self.link.shown, self._run, f'sh {RESET_SCRIPT} keep "$1"')

    def release(self) -> None:
        if not self._note.exists():
            return
        try:
            done = self._run(_RESET, stdin=_reset_script())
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

    def _run(
        self, script: str, *args: str, stdin: bytes | Path = b"", timeout: float = 600
    ) -> process.Result:
        command = as_root(["sh", "-c", script, "sh", *args], self.guard)
        return self.link.run(command, stdin=stdin, timeout=timeout)


def _reset_script() -> Path:
    return Path(__file__).with_name("reset.sh")
