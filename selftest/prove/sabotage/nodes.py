"""Changes to a node's files, firewall, units and programs, each undone with the fault."""

import re
from collections.abc import Callable
from pathlib import Path

import yaml

from bootgate import faults
from bootgate.cluster.model import Cluster
from bootgate.core import scope
from bootgate.core.converge import Condition, Seen
from bootgate.core.errors import HostError
from bootgate.kube.manifests import Object
from bootgate.node.units import Unit
from bootgate.workloads.node import Node
from selftest.prove.sabotage import signs

_SCRIPTS = Path(__file__).parents[1] / "scripts"
_ORIGINALS = "/usr/local/libexec"
_NOTES = "/var/tmp/notes"


def script(*names: str) -> str:
    """Those files of scripts/, without their comments."""
    text = "".join((_SCRIPTS / f"{name}.sh").read_text() for name in names)
    return re.sub(r"^\s*#(?!!).*\n", "", text, flags=re.MULTILINE)


def edit(node: Node, path: str, change: Callable[[str], str]) -> None:
    faults.change_file(node, path, change(_read(node, path)).encode())


def edit_yaml(node: Node, path: str, change: Callable[[Object], object]) -> None:
    document = yaml.safe_load(_read(node, path))
    change(document)
    faults.change_file(node, path, yaml.safe_dump(document).encode())


def add_file(node: Node, path: str, content: str, mode: int = 0o644) -> None:
    scope.defer(lambda: node.shell.run('rm -f "$1"', path))
    node.shell.write(path, content, mode)


def move_away(node: Node, path: str) -> str:
    """For programs, which are too large to be read and written back. Gives the new place."""
    kept = f"{_ORIGINALS}/{path.rpartition('/')[2]}"
    node.shell.run('mkdir -p "$1" && cp -p "$2" "$3"', _ORIGINALS, path, kept)
    scope.defer(lambda: node.shell.run('mv -f "$1" "$2"', kept, path))
    node.shell.run('rm "$1"', path)
    return kept


def add_rule(node: Node, table: str, rule: str) -> None:
    scope.defer(lambda: node.shell.run(f"iptables -w -t {table} -D {rule}"))
    node.shell.run(f"iptables -w -t {table} -I {rule}")


def set_sysctl(node: Node, name: str, value: str) -> None:
    """Only net.*, which is the node's own."""
    path = f"/proc/sys/net/{name}"
    before = node.shell.run('cat "$1"', path).stdout.strip()
    scope.defer(lambda: node.shell.run('echo "$2" >"$1"', path, before))
    node.shell.run('echo "$2" >"$1"', path, value)


def restart_around(unit: Unit, change: Callable[[], object]) -> None:
    """Restart it after the change, and again after that is undone."""
    scope.defer(lambda: faults.restart_unit(unit))
    change()
    faults.restart_unit(unit)


def add_drop_in(node: Node, unit: str, setting: str) -> None:
    scope.defer(lambda: node.shell.run("systemctl daemon-reload"))
    add_file(node, f"/etc/systemd/system/{unit}.service.d/50-local.conf", f"[Service]\n{setting}\n")
    node.shell.run("systemctl daemon-reload")


def start_service(node: Node, name: str, settings: str) -> None:
    scope.defer(lambda: node.shell.run("systemctl reset-failed; systemctl daemon-reload"))
    add_file(node, f"/etc/systemd/system/{name}.service", f"[Service]\n{settings}\n")
    scope.defer(lambda: node.unit(name).control("stop"))
    node.shell.run('systemctl daemon-reload; systemctl start "$1"', name)


def hook_unit(node: Node, unit: str, moment: str, body: str) -> None:
    """Have systemd run a script, at a moment such as ExecStartPre."""
    path = f"{_ORIGINALS}/{unit}-hook"
    add_file(node, path, _program(node, script(body)), 0o755)
    add_drop_in(node, unit, f"{moment}=-{path}")


def wrap_runc(node: Node, body: str) -> None:
    _wrap(node, node.shell.run("command -v runc").stdout.strip(), script("runc", body))


def wrap_last_plugin(cluster: Cluster, body: str) -> None:
    """portmap ends each CNI's chain. All nodes get it, as they would a faulty release."""
    for node in cluster.nodes:
        _wrap(node, "/opt/cni/bin/portmap", script("plugin", body))


def freeze(node: Node, program: str) -> Condition:
    pids = node.shell.run('pgrep -f "^([^ ]*/)?$1( |$)"', program).stdout.split()
    scope.defer(lambda: node.shell.run('kill -CONT "$@"', *pids, check=False))
    node.shell.run('kill -STOP "$@"', *pids)
    return signs.prints(
        f"{program} is stopped", node, 'ps -o stat=,comm= -p "$1" | grep ^T', pids[0]
    )


def has_acted(wants: str, *nodes: Node) -> Condition:
    """A script notes each thing that it has done to a pod."""

    def look() -> Seen:
        notes = b"".join(node.shell.read(_NOTES) or b"" for node in nodes).decode().splitlines()
        return Seen(bool(notes), notes[0] if notes else "it never had the occasion")

    return Condition(wants, look)


def _wrap(node: Node, path: str, body: str) -> None:
    real = move_away(node, path)
    node.shell.write(path, _program(node, f'real={real}\n{body}exec "$real" "$@"\n'), 0o755)
    # It stands for a faulty release, which nobody has replaced since it was installed.
    node.shell.run('touch -r "$1" "$2"', real, path)


def _program(node: Node, body: str) -> str:
    scope.defer(lambda: node.shell.run('rm -rf "$1" "$1.d"', _NOTES))
    node.shell.run('mkdir -p "$1.d"', _NOTES)
    return f"#!/bin/sh\nnotes={_NOTES}\n{script('common')}{body}"


def _read(node: Node, path: str) -> str:
    if (content := node.shell.read(path)) is None:
        raise HostError(f"{node} has no {path} to change")
    return content.decode()
