"""Change or remove files on a node."""

import json

from bootgate.cni.base import CONFIG_FOLDER
from bootgate.core import events
from bootgate.core.converge import Condition, Seen, converge
from bootgate.core.errors import ClusterError
from bootgate.faults.base import Fault
from bootgate.workloads import static
from bootgate.workloads.node import Node

_BROKEN = "bootgate-missing"
# A line each: the mode, the owner, and where it points.
_FACTS = 'stat -Lc %a "$1" || echo 644; stat -Lc %u:%g "$1" || echo; readlink "$1" || echo'
# containerd notices a write, and a rename within its folder, but no file that only appears.
_WRITE = 'cat > "$1" && chmod "$2" "$1"'
_PUT_BACK = 'cat > "$1" && chown "$3" "$1" && chmod "$2" "$1"'
_LINK = 'new="$(dirname "$1")/.bootgate-link"; ln -sfn -- "$2" "$new" && mv -fT "$new" "$1"'


def change_file(node: Node, path: str, content: bytes | None) -> Fault:
    """None removes the file."""
    return _change(node, f"{'remove' if content is None else 'change'} {path}", {path: content})


def lose_file(node: Node, path: str) -> None:
    """For state that nobody would put back. The file must have been there."""
    with events.span("fault", f"lose {path}", node=node.name, harmless=True):
        node.shell.run('rm -- "$1"', path)


def edit_static_pod(node: Node, path: str, text: str, how: static.Saving) -> None:
    """For a manifest that is not the test's own. The edit stays."""
    with events.span("fault", f"edit {path}", node=node.name):
        static.save(node, path, text, how)
        if node.shell.read(path) != text.encode():
            raise ClusterError(f"{path} on {node} did not take the edit")


def break_cni(node: Node) -> Fault:
    """Put a network first whose plugin is missing. Returns when the runtime has taken it up."""
    network = {"cniVersion": "0.3.1", "name": _BROKEN, "plugins": [{"type": _BROKEN}]}
    path = f"{CONFIG_FOLDER}/00-{_BROKEN}.conflist"
    fault = _change(node, "break the CNI", {path: json.dumps(network).encode()})

    def look() -> Seen:
        return Seen(_BROKEN in node.runtime.crictl("info"), "it has the old network")

    converge(Condition(f"the runtime on {node} uses a network whose plugin is missing", look))
    return fault


def remove_cni_config(node: Node) -> Fault:
    """Returns when the runtime says that its network is not ready."""
    script = 'find "$1" -maxdepth 1 -name "*.conf" -o -name "*.conflist" -o -name "*.json"'
    found = node.shell.run(script, CONFIG_FOLDER).stdout.splitlines()
    if not found:
        raise ClusterError(f"{node} has no CNI configuration to remove")
    fault = _change(node, "remove the CNI configuration", dict.fromkeys(found))

    def look() -> Seen:
        conditions = node.runtime.query("info")["status"]["conditions"]
        network = next(each for each in conditions if each["type"] == "NetworkReady")
        return Seen(not network["status"], network.get("message") or "it is ready")

    converge(Condition(f"the runtime on {node} says that its network is not ready", look))
    return fault


def _change(node: Node, name: str, changes: dict[str, bytes | None]) -> Fault:
    before = {path: node.shell.read(path) for path in changes}
    if before == changes:
        raise ClusterError(f"on {node}, there is nothing to do in order to {name}")
    facts = {path: node.shell.run(_FACTS, path).stdout.splitlines() for path in changes}

    def undo() -> None:
        for path, content in before.items():
            mode, owner, link = facts[path]
            if content is None:
                node.shell.run('rm -f "$(readlink -m "$1")"', path)
            elif link and changes[path] is None:
                node.shell.run(_LINK, path, link)
            else:
                node.shell.run(_PUT_BACK, path, mode, owner, stdin=content)

    fault = Fault(name, node.name, undo)
    for path, content in changes.items():
        script = 'rm -f "$1"' if content is None else _WRITE
        node.shell.run(script, path, facts[path][0], stdin=content or b"")
    return fault
