"""The engine's client as kind finds it on its PATH. It does what kind has no option for."""

import os
import shlex
from pathlib import Path

from bootgate.core import atomic
from bootgate.machines import confinement, containers
from bootgate.machines.engine import Engine

_GO = "go"
# kind gives a node 30 s to print this line, which a slow or a quiet boot does not. bootgate waits
# for the boot itself, and holds back kind's commands until then.
_SCRIPT = """\
#!/bin/sh
verb=$1 edited=false
case $verb in
logs) echo 'Reached target Multi-User System'; exit ;;
run) shift; set -- run {run} "$@" ;;
exec)
    until [ -e {go} ]; do kill -0 $PPID && sleep 0.1 || exit; done
    case $* in
    *' /dev/stdin /kind/kubeadm.conf') [ ! -s {go} ] || edited=true ;;
    esac
    node=
    for word; do
        shift
        set -- "$@" "$word"
        case $node,$word in
        ,*-external-load-balancer) node=$word ;;
        ,{prefix}*) node=$word; set -- "$@" {enter} ;;
        esac
    done ;;
esac
$edited || exec {program} "$@"
sed -E -f {go} | {program} "$@"
"""


def path(engine: Engine, folder: Path) -> str:
    """A PATH on which the client is this one. kind's commands in nodes wait for `release`."""
    (folder / _GO).unlink(missing_ok=True)
    script = _SCRIPT.format(
        # Lifting it later would not do: systemd takes its units' limits from it as it boots.
        run=containers.NO_TASK_LIMIT if engine.name == "podman" else "",
        go=shlex.quote(str(folder / _GO)),
        prefix=containers.prefix(""),
        enter=shlex.join(confinement.ENTER),
        program=shlex.quote(engine.program),
    )
    atomic.write_text(folder / engine.name, script, 0o755)
    return os.pathsep.join([str(folder), *os.get_exec_path(engine.env)])


def release(folder: Path, endpoint: tuple[str, str] | None = None) -> None:
    """`endpoint` is a HOST:PORT in kubeadm's configuration, and the one to put in its place."""
    edit = 's|"?{}"?|"{}"|\n'.format(*endpoint) if endpoint else ""
    atomic.write_text(folder / _GO, edit)
