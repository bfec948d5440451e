"""The toolbox, --node-file and --node-setup, on a machine that is already running."""

from pathlib import Path

from bootgate.artifacts.images import Request, derived, toolbox
from bootgate.config import userfile
from bootgate.core import events
from bootgate.core.errors import HostError, UsageError
from bootgate.machines.ssh import SshMachine

# In an image the changes would have been there before the runtime started.
_RELOAD = "systemctl daemon-reload; systemctl try-restart containerd; sync -f /usr /etc"
_SETUP = "/var/lib/bootgate/setup"
_PUT = """mkdir -p "$(dirname "$1")" &&
    cat > "$1.bootgate" && chmod "$2" "$1.bootgate" && mv -f "$1.bootgate" "$1" && sync "$1"
"""
# One that is there may be in use.
_PUT_TOOL = '[ -x "$1" ] || { mkdir -p "${1%/*}" && cat >"$1" && chmod 755 "$1"; }'
_RUN_SETUP = f"""
mkdir -p {Path(_SETUP).parent} && cat > {_SETUP} && chmod 700 {_SETUP} || exit
shell=; [ "$(head -c 2 {_SETUP})" = '#!' ] || shell=$(command -v bash || echo sh)
cd / && PATH=$IMAGE_PATH $shell {_SETUP} </dev/null 2>&1
"""


def are_asked(request: Request) -> bool:
    return bool(request.node_files or request.node_setup)


def bring_toolbox(machine: SshMachine, arch: str) -> None:
    shown, run = machine.link.shown, machine.run
    lacking = toolbox.lacking(run(toolbox.SURVEY).stdout)
    for path, content in toolbox.files(lacking, arch).items():
        done = run(_PUT_TOOL, f"/{path}", stdin=content)
        if not done.ok:
            raise HostError(f"cannot put {', '.join(lacking)} on {shown}: {done.stderr.strip()}")
    for line in toolbox.described(lacking):
        events.record("added", line)


def apply(request: Request, machine: SshMachine, arch: str, before_put: str = ":") -> None:
    """`before_put` is shell text that sees each destination as "$1"."""
    shown, run = machine.link.shown, machine.run
    for source, destination in request.node_files:
        mode = derived.node_file(source, arch).mode
        done = run(f"{before_put} && {_PUT}", destination, f"{mode:o}", stdin=source)
        if not done.ok:
            raise UsageError(f"--node-file: on {shown}: {done.stderr.strip()}")
    if script := request.node_setup:
        with events.span("step", f"run {script.name} on {shown}"):
            done = run(_RUN_SETUP, stdin=userfile.read_text(script).encode(), timeout=1800)
        if not done.ok:
            output = (done.stdout + done.stderr).strip()[-3000:] or "(none)"
            raise UsageError(
                f"the set-up script {script} exited {done.code} on {shown}. Its output:\n{output}"
            )
    run(_RELOAD)
    # The script may have removed a program.
    bring_toolbox(machine, arch)
