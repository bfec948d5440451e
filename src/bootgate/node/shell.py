"""Commands and files on a node, and the testinfra back end on top of them."""

import base64
import itertools
import shlex
from pathlib import Path, PurePosixPath
from typing import Any

from testinfra.backend.base import BaseBackend, CommandResult

from bootgate.core import process
from bootgate.core.converge import scaled
from bootgate.core.errors import ClusterError, HostError
from bootgate.core.failure import Failure
from bootgate.machines.base import Machine
from bootgate.node.agent import Agent

DEFAULT_TIMEOUT = 30
_PIECE_MIB = 8


class CommandFailed(ClusterError):
    """A command ran on the node and failed there."""


class Shell:
    def __init__(self, machine: Machine, agent: Agent) -> None:
        self._machine, self._agent = machine, agent
        self.canary_namespace = machine.canary_namespace
        self.require_disposable = machine.require_disposable

    def run(
        self,
        script: str,
        *args: str,
        timeout: float = DEFAULT_TIMEOUT,
        stdin: bytes = b"",
        check: bool = True,
    ) -> process.Result:
        """Run `script` with sh, as root. It sees `args` as "$1", "$2", so they stay text."""
        command = f"set -- {shlex.join(args)}; {script}" if args else script
        answer = self._agent.call(
            "run", scaled(timeout), command=command, stdin=base64.b64encode(stdin).decode()
        )
        if "error" in answer:
            raise process.CommandTimeout(f"`{command}` on {self._machine.name}: {answer['error']}")
        done = answer["result"]
        outputs = (base64.b64decode(done[stream] or "") for stream in ("stdout", "stderr"))
        result = process.Result(command, done["code"], *outputs)
        if check and not result.ok:
            failure = Failure(nodes=(self._machine.name,), seen=result.stderr[-600:])
            raise CommandFailed(f"on {self._machine.name}, {result.describe()}", failure=failure)
        return result

    def read(self, path: str) -> bytes | None:
        """The file's content, or None if there is no such file."""
        answer = self._agent.call("read", scaled(DEFAULT_TIMEOUT), path=path)
        if "error" in answer:
            raise CommandFailed(f"on {self._machine.name}: {answer['error']}")
        found = answer["result"]
        return base64.b64decode(found["content"] or "") if found["exists"] else None

    def download(self, path: str, target: Path) -> None:
        """Fetch a file of any size, in pieces that an answer can hold."""
        script = 'dd if="$1" bs=1M skip="$2" count="$3" iflag=fullblock'
        with target.open("wb") as file:
            for start in itertools.count(0, _PIECE_MIB):
                piece = self.run(script, path, str(start), str(_PIECE_MIB), timeout=120)
                if file.write(piece.stdout_bytes) < _PIECE_MIB << 20:
                    return

    def write(self, path: str, content: bytes | str, mode: int = 0o644) -> None:
        """Replace a file in one step. Watchers such as the kubelet skip the dot file."""
        target = PurePosixPath(path)
        self.run(
            'mkdir -p "$1" && cat > "$2" && chmod "$4" "$2" && mv -f "$2" "$3"',
            *(str(target.parent), str(target.with_name(f".{target.name}.new")), path, f"{mode:o}"),
            stdin=content.encode() if isinstance(content, str) else content,
        )

    def stream(self, source: Path, *command: str, timeout: float = 300) -> None:
        """Feed a file of any size to a command."""
        # The marker tells the command's own failure from a failure to reach the node.
        script = '"$@" || { echo "failed on the node" >&2; exit 1; }'
        argv = self._machine.argv(["sh", "-c", script, "sh", *command])
        done = process.run(
            argv, timeout=scaled(timeout), stdin=source, env=self._machine.env, check=False
        )
        if not done.ok:
            self._machine.require_up()
            raise (CommandFailed if "failed on the node" in done.stderr else HostError)(
                done.describe()
            )


class Backend(BaseBackend):  # type: ignore[misc]
    """testinfra's own back ends have no deadline, and read a dead engine as a failed command."""

    NAME = "bootgate"

    def __init__(self, name: str, shell: Shell) -> None:
        super().__init__(name)
        self._shell = shell
        self._encoding = "utf-8"

    def run(self, command: str, *args: str, **options: Any) -> CommandResult:
        script = self.get_command(command, *args)
        done = self._shell.run(script, check=False, **options)
        # Not through self.result(), which writes the output, secrets too, to the debug log.
        return CommandResult(self, done.code, script.encode(), done.stdout, done.stderr)
