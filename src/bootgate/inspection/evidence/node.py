"""Evidence from one node. It needs no API server."""

import functools
import json
import re
import secrets
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from bootgate.core.errors import ClusterError
from bootgate.core.process import CommandTimeout
from bootgate.inspection.evidence.scripts import CRICTL, Script
from bootgate.machines.containers import Container
from bootgate.machines.qemu.machine import VirtualMachine
from bootgate.node.runtime_config import RuntimeConfig
from bootgate.workloads.node import Node

# Gives files by their names: text, or what is to be stored as JSON.
Collector = Callable[[], dict[str, Any]]
SECONDS = 7
_CONFIG_SECONDS = 5
_INSPECTED = 12
_STATUS = ("state", "exitCode", "reason", "message", "startedAt", "finishedAt")


def collectors(
    node: Node, scripts: Mapping[str, Script], namespaces: Iterable[str] = ()
) -> dict[str, Collector]:
    """`namespaces` are those whose pods' logs are wanted."""
    paths = {f"nodes/{node.name}/{name}": script for name, script in scripts.items()}
    reading = threading.Lock()

    @functools.cache
    def cni_folders() -> list[str]:
        try:
            config = node.runtime.config(timeout=_CONFIG_SECONDS)
        except CommandTimeout:
            config = RuntimeConfig("", {})
        return [config.network_folder, *config.plugin_folders]

    def collect(path: str, script: Script) -> dict[str, Any]:
        arguments = [" ".join(namespaces)]
        if script.cni_folders:
            with reading:
                arguments += cni_folders()
        return _collect(node, path, script, arguments)

    return {path: functools.partial(collect, path, script) for path, script in paths.items()}


def split_files(output: str, marker: str) -> dict[str, str]:
    named = (part.partition("\n") for part in output.split(f"\n{marker} ")[1:])
    return {name: content for name, _, content in named if ".." not in name.split("/")}


def connect(node: Node, address: str) -> str:
    """Why the node cannot open a TCP connection to `address`; empty if it can."""
    # Twice, since a busy machine can miss one deadline.
    for seconds in (1.5, 3):
        error = str(
            node.agent.call("echo", seconds, address=address, protocol="tcp").get("error", "")
        )
        if not error.startswith("dial "):
            return ""
    return error


def console(node: Node) -> dict[str, Any]:
    """All that a machine whose init has ended leaves behind."""
    if isinstance(machine := node.machine, VirtualMachine):
        return {f"nodes/{node.name}/console.log": machine.console.text()}
    if not isinstance(machine, Container):
        return {}
    said = machine.engine.run("logs", "--tail=60", machine.name, timeout=SECONDS)
    return {f"nodes/{node.name}/console.log": (said.stdout + said.stderr)[-20_000:]}


def _collect(node: Node, path: str, script: Script, arguments: list[str]) -> dict[str, Any]:
    marker, limit = secrets.token_hex(8), script.kilobytes * 1024
    # A pipe hides the exit code, so it travels with the errors.
    bounded = f'{{ (\n{script.text}\n); echo "$1$?" >&2; }} | tail -c {limit}'
    done = node.shell.run(bounded, marker, *arguments, timeout=SECONDS, check=False)
    said, _, code = done.stderr.rpartition(marker)
    if code.strip() != "0":
        raise ClusterError(said.strip()[-1500:] or f"exit code {code.strip()}")
    # Half a line may be half a secret, which nothing would recognise.
    output = done.stdout if len(done.stdout_bytes) < limit else done.stdout.partition("\n")[2]
    if script.many:
        files = split_files(output, marker)
        return {f"{path}/{name.lstrip('/')}": content for name, content in files.items()}
    if not path.endswith(".json"):
        return {path: output}
    found = json.loads(output or "[]")
    if path.endswith("cri/containers.json"):
        _add_exits(node, found["containers"])
    return {path: found}


def _add_exits(node: Node, containers: list[dict[str, Any]]) -> None:
    """The listing does not say how a container ended. Only the status is kept, not its spec."""
    ended = [each for each in containers if each["state"] == "CONTAINER_EXITED"]
    ended.sort(key=lambda each: -int(each["createdAt"]))
    if not ended:
        return
    ids = [each["id"] for each in ended[:_INSPECTED]]
    script = f'timeout 3 {CRICTL} inspect "$@"'
    output = node.shell.run(script, *ids, timeout=SECONDS, check=False).stdout
    # crictl prints a list from 1.31, and one object after another before that.
    statuses = {}
    for document in filter(str.strip, re.split(r"(?m)^(?=[{\[])", output)):
        try:
            found = json.loads(document)
        except ValueError:
            continue
        for each in found if isinstance(found, list) else [found]:
            statuses[each["status"]["id"]] = {key: each["status"].get(key) for key in _STATUS}
    for each in ended:
        each["status"] = statuses.get(each["id"], {})
