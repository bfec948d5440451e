"""Why an add-on's pod fails, in words that may be published.

What the kubelet and the runtime say is quoted. What the workload itself wrote never is: from that
come only a system error's fixed text, and the name of a program, a module or a path on the node.
"""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from bootgate.core.errors import ClusterError
from bootgate.kube import manifests, status
from bootgate.kube.api import Api
from bootgate.kube.manifests import Object
from bootgate.kube.pod_access import PodAccess
from bootgate.workloads.node import Node

_RIGHT, _KERNEL, _LIMIT = "it lacks a right", "the kernel lacks a feature", "a limit is too low"
# Without a meaning, an error counts only together with a path on the node.
_ERRORS = {
    "permission denied": _RIGHT,
    "operation not permitted": _RIGHT,
    "read-only file system": _RIGHT,
    "function not implemented": _KERNEL,
    "operation not supported": _KERNEL,
    "protocol not supported": _KERNEL,
    "address family not supported": _KERNEL,
    "no such device": _KERNEL,
    "too many open files": _LIMIT,
    "no space left on device": _LIMIT,
    "cannot allocate memory": _LIMIT,
    "address already in use": "another program has its port",
    "no such file or directory": "",
    "nonexistent directory": "",
    "not found": "",
    "is a directory": "",
    "not a directory": "",
    "connection refused": "",
}
_CALL = re.compile(
    r"\b(bind|bpf|chroot|inotify|io_uring|ioctl|mknod|mlock|mmap|mount|netlink|perf_event_open"
    r"|ptrace|setns|setrlimit|socket|unshare)(?![a-z])"
)
_PROGRAM = re.compile(
    r"exec: \\?\"([\w./+-]+)\\?\": executable file not found"
    r"|(?:sh|\d): ([\w./+-]+): (?:command )?not found"
    r"|(?:execute|run command) ['‘]?([\w./+-]+)['’]?: No such file"  # noqa: RUF001
)
_MODULE = re.compile(r"(?:[Mm]odule|unknown filesystem type) '?([\w.-]+)(?:'| not found)")
_PATH = re.compile(r"(?<![\w./])(?:/[\w.@+-]+)+")
_KERNELS_OWN = ("/proc/", "/sys/", "/dev/")
# The deepest part of a path that exists, and what it is.
_LOOK = """path=$1
until [ -e "$path" ]; do path=$(dirname "$path"); done
echo "$path"; stat -L -c '%a
%u
%F of %U:%G' "$path"; findmnt -n -o OPTIONS -T "$path" | tail -n 1"""
_REFUSALS = ("FailedMount", "FailedCreatePodSandBox", "FailedAttachVolume")


def refusal(api: Api, pod: Object) -> str:
    """Why it is not being started, if that is so."""
    if pod["status"].get("reason"):
        return f"{pod['status']['reason']}: {pod['status'].get('message')}"
    if (placed := status.condition_of(pod, "PodScheduled")).get("status") == "False":
        return f"it cannot be scheduled: {placed.get('message')}"
    for each in status.container_states(pod):
        waiting, ended = each["state"].get("waiting", {}), ending(each)
        for state in (waiting, {} if "running" in each["state"] else ended):
            if state.get("reason", "").startswith(
                ("CreateContainer", "RunContainer", "StartError")
            ):
                said = state.get("message", "").rpartition("start container process: ")[2]
                return f"the container {each['name']} cannot be started: {said}"
    if any("running" in each["state"] for each in status.container_states(pod)):
        return ""
    return next(iter(warnings(api, pod, *_REFUSALS)), "")


def warnings(api: Api, about: Object, *reasons: str) -> list[str]:
    """The latest first."""
    uid, every = about["metadata"]["uid"], api.warnings(about["metadata"]["namespace"])
    own = [e for e in every if e["involvedObject"].get("uid") == uid and e["reason"] in reasons]
    own.sort(key=lambda event: event.get("lastTimestamp") or "", reverse=True)
    return [event.get("message", "") for event in own]


def symptom(pod: Object) -> str:
    for each in status.container_states(pod):
        if not each["ready"] and (ended := how_it_ended(each)) and "running" not in each["state"]:
            return f"the container {each['name']} {ended}"
    for each in status.container_states(pod):
        if not each["ready"] and "running" in each["state"]:
            return f"the container {each['name']} runs, and is not ready"
    return f"it is {pod['status'].get('phase')}"


def how_it_ended(container: Object) -> str:
    if not (ended := ending(container)):
        return ""
    if ended.get("reason") == "OOMKilled":
        return "was killed for want of memory"
    return f"exited with code {ended['exitCode']}"


def find(api: Api, pod: Object, node: Node | None, *, guess: bool) -> str:
    """With `guess`, a path that its spec names counts even if no error does."""
    with suppress(ClusterError):
        refused = "" if status.is_ready(pod) else refusal(api, pod)[:400]
        if not node or refused:
            return (node and next(_unmountable(pod, node), "")) or refused
        said = [(each, _last_lines(api, pod, each)) for each in manifests.containers(pod)]
        for reader in (_about_the_node, _about_a_call):
            for container, lines in said:
                for line in lines:
                    if clue := reader(line, pod, container, node):
                        return clue
        for container in manifests.containers(pod) if guess else ():
            if clue := next(_out_of_reach(pod, container, node), ""):
                return clue
    return ""


def may_pass(cause: str) -> bool:
    """Whether the kubelet or the scheduler says so of a node that is only slow, too."""
    return bool(re.search("timed out|deadline|canceled|sandbox|scheduled|refused", cause))


def ending(container: Object) -> Object:
    return container["state"].get("terminated") or container["lastState"].get("terminated") or {}


def _last_lines(api: Api, pod: Object, container: Object) -> list[str]:
    """The latest first, after what its failed probes printed."""
    about, name = pod["metadata"], container["name"]
    state = next((each for each in status.container_states(pod) if each["name"] == name), None)
    if not state or state["state"].get("terminated", {}).get("exitCode") == 0:
        return []
    lines = [] if state["ready"] else warnings(api, pod, "Unhealthy", "FailedPostStartHook")[:2]
    access = PodAccess(api, about["name"], about["namespace"], name)
    for previous in (True, False) if state["restartCount"] else (False,):
        with suppress(ClusterError):
            lines += reversed(access.logs(previous=previous, tail=20).splitlines())
    return [line[:2000] for line in dict.fromkeys(lines)]


def _about_the_node(line: str, pod: Object, container: Object, node: Node) -> str:
    if module := _MODULE.search(line):
        return f"it needs {module[1]}, which the kernel of {node} lacks"
    if found := _PROGRAM.search(line):
        named = next(filter(None, found.groups()))
        program = _on_the_node(named, pod, container) or named
        absent = not node.shell.run('command -v "$1"', program, check=False).ok
        return f"it cannot find the program {program}" + f", which {node} lacks" * absent
    error = next((each for each in _ERRORS if each in line.lower()), None)
    for path in _PATH.findall(line) if error else ():
        if on_node := _on_the_node(path.rstrip("."), pod, container):
            there, mode, _, kind, options = _look(node, on_node)
            if there != on_node and not _ERRORS[str(error)]:
                return _lacks(node, on_node, there)
            barring = ("ro", "noexec", "nodev") if _ERRORS[str(error)] else ()
            limits = [each for each in options.split(",") if each in barring]
            mounted = f", mounted {','.join(limits)}" if limits else ""
            return (
                f'it gets "{error}" for {on_node}; on {node}, {there} is a {kind} '
                f"with mode {mode}{mounted}"
            )
    return ""


def _about_a_call(line: str, pod: Object, container: Object, node: Node) -> str:
    for error, meaning in _ERRORS.items():
        if meaning and error in line.lower():
            call = _CALL.search(line.lower())
            return f'{meaning} on {node}: it gets "{error}"' + (f" from {call[1]}" if call else "")
    return ""


def _unmountable(pod: Object, node: Node) -> Iterator[str]:
    for volume in pod["spec"].get("volumes", []):
        wanted = volume.get("hostPath", {})
        if wanted.get("type") and not wanted["type"].endswith("OrCreate"):
            path = posixpath.normpath(wanted["path"])
            if _look(node, path)[0] != path:
                kind = {"Directory": "folder"}.get(wanted["type"], wanted["type"].lower())
                yield f"{node} has no {kind} {path}, which its hostPath volume needs"


def _out_of_reach(pod: Object, container: Object, node: Node) -> Iterator[str]:
    user = (pod["spec"].get("securityContext", {}) | container.get("securityContext", {})).get(
        "runAsUser"
    )
    keys = ("command", "args", "readinessProbe", "livenessProbe", "startupProbe", "volumeMounts")
    for path in dict.fromkeys(_PATH.findall(json.dumps([container.get(key) for key in keys]))):
        if on_node := _on_the_node(path, pod, container):
            there, mode, owner, kind, _ = _look(node, on_node)
            if there != on_node:
                yield _lacks(node, on_node, there)
            elif user and str(user) != owner and not int(mode, 8) & 0o044:
                yield f"user {user} may not read {there} on {node}, a {kind} with mode {mode}"


def _on_the_node(path: str, pod: Object, container: Object) -> str:
    """Where a path of the container lies on the node; empty for one of the container's own."""
    hosts = {each["name"]: each.get("hostPath") for each in pod["spec"].get("volumes", [])}
    mounts = sorted(container.get("volumeMounts", []), key=lambda each: -len(each["mountPath"]))
    for mount in mounts:
        if f"{path}/".startswith(inside := mount["mountPath"].rstrip("/") + "/"):
            host = hosts.get(mount["name"])
            parts = (host["path"], mount.get("subPath", ""), path[len(inside) :]) if host else ()
            return posixpath.normpath(posixpath.join(*parts)) if parts else ""
    return path if path.startswith(_KERNELS_OWN) else ""


def _look(node: Node, path: str) -> list[str]:
    return [*node.shell.run(_LOOK, path).stdout.splitlines(), ""][:5]


def _lacks(node: Node, path: str, there: str) -> str:
    missing = posixpath.join(there, posixpath.relpath(path, there).partition("/")[0])
    who = f"the kernel of {node}" if path.startswith(_KERNELS_OWN) else node
    return f"{who} has no {missing}, which it needs"
