"""Every setting in a user's kind or kubeadm file takes effect, or is refused by name."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from bootgate.artifacts.images import NodeImage
from bootgate.config import userfile
from bootgate.config.versions import Version
from bootgate.core import process
from bootgate.core.errors import UsageError
from bootgate.kube import manifests
from bootgate.kube.manifests import Object
from bootgate.machines.confinement import SET_PATH
from bootgate.machines.engine import Engine
from bootgate.providers.kubeadm import formats

# Runs a script, with that input, where kubeadm is.
Shell = Callable[[str, bytes], process.Result]
_UNKNOWN_FIELD = re.compile(r'unknown field \\?"([^"\\]+)')
# Not a join's invalid values: it lacks its `discovery` when kubeadm is asked.
_BAD_VALUE = re.compile(
    r"error unmarshaling configuration .*?}: (.*)|internal cfg: (.*: Invalid value: .*)"
)
_WANTED = {dict: "`key: value` lines", list: "a list", str: "text", int: "a number"}
# So that kubeadm needs no network and no runtime to read on.
_STAND_INS: dict[str, Object] = {
    "InitConfiguration": {
        "localAPIEndpoint": {"advertiseAddress": "192.0.2.1"},
        "nodeRegistration": {"name": "node", "criSocket": "unix:///run/none.sock"},
    },
    "ClusterConfiguration": {},
}


def require_shape(given: Any, shape: Any, path: str = "", *, all_of: str = "") -> None:
    """`all_of` names the program, if `shape` has every key that it knows."""
    wanted = shape if isinstance(shape, type) else type(shape)
    if given is not None and not isinstance(given, wanted):
        raise UsageError(f"{path} takes {_WANTED.get(wanted, 'true or false')}")
    for key, value in given.items() if isinstance(shape, dict) and isinstance(given, dict) else ():
        place = f"{path}.{key}".lstrip(".")
        if all_of and key not in shape:
            raise UsageError(f"{all_of} has no {place}; {userfile.suggest(str(key), shape)}")
        require_shape(value, shape.get(key, object), place, all_of=all_of)
    items = given if isinstance(shape, list) and isinstance(given, list) else []
    for index, item in enumerate(items):
        require_shape(() if item is None else item, shape[0], f"{path}[{index}]", all_of=all_of)


def overridden(theirs: Any, written: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The path of each of their values that is not in what we write, with what is there."""
    if isinstance(theirs, dict):
        for key, value in theirs.items():
            ours = written.get(key) if isinstance(written, dict) else None
            yield from overridden(value, ours, f"{path}.{key}".lstrip("."))
    elif isinstance(theirs, list) and isinstance(written, list):
        if any(each not in written for each in theirs):
            yield path, written
    elif theirs not in (None, "", written):
        yield path, written


def require_known_fields(
    file: Path, documents: Mapping[str, Object], form: str, version: Version, shell: Shell
) -> None:
    """kubeadm only warns of a misspelt field. `documents` are neutral, and by kind."""
    given = manifests.merge(_STAND_INS, dict(documents))
    given["ClusterConfiguration"]["kubernetesVersion"] = f"v{version}"
    for command, joining in (("images list --config", False), ("migrate --old-config", True)):
        chosen = [
            formats.written(document, form)
            | {"kind": kind, "apiVersion": formats.api_version(kind, form)}
            for kind, document in given.items()
            if (kind == "JoinConfiguration") == joining
        ]
        if chosen and documents:
            script = f'f=$(mktemp) && cat >"$f" && kubeadm config {command} "$f"; rm -f "$f"'
            said = shell(script, yaml.safe_dump_all(chosen).encode()).stderr
            if unknown := ", ".join(dict.fromkeys(_UNKNOWN_FIELD.findall(said))):
                raise UsageError(f"{file}: kubeadm has no {unknown}, and would go on without it")
            if bad := _BAD_VALUE.search(said):
                why = re.sub(r'token ".*?"', "token [secret]", bad[1] or bad[2])
                raise UsageError(f"{file}: kubeadm {version} refuses it: {why}")


def inside(engine: Engine, image: NodeImage) -> Shell:
    """In a container of the image that has no network, and is gone afterwards."""
    run = ("run", "--rm", "--interactive", "--network=none", "--pull=never", "--entrypoint=sh")
    return lambda script, stdin: engine.run(
        *run, image.boot_ref, "-c", f"{SET_PATH}; {script}", stdin=stdin, check=False
    )
