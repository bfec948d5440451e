"""Single values, as profiles and flags give them. Each check raises ValueError."""

import ipaddress
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from bootgate.config.profile import disks
from bootgate.config.userfile import fold, suggest
from bootgate.core.families import TITLES, Network, family_of

_HOST = r"[A-Za-z0-9_][A-Za-z0-9_.-]*|\[[0-9A-Fa-f:.]+\]"
_ENDPOINT = rf"(?P<host>{_HOST})(?::(?P<port>[0-9]{{1,5}}))?"
_REPOSITORY = rf"{_ENDPOINT}(/[\w.-]+)*"
_IMAGE_FILE_ENDINGS = (".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.zst", *disks.ENDINGS)


class SshTarget(NamedTuple):
    user: str | None
    host: str
    port: int | None


def one_of(*choices: str) -> Callable[[Any], str]:
    def choose(given: Any) -> str:
        for choice in choices:
            if fold(choice) == fold(str(given)):
                return choice
        raise ValueError(f"{given!r} is not known; {suggest(str(given), choices)}")

    return choose


def matching(pattern: str, text: str, wanted: str) -> re.Match[str]:
    """Of all of `text`. A group called `port` must hold a port's number."""
    match = re.fullmatch(pattern, text, re.ASCII)
    if not (match and 0 < int(match.groupdict().get("port") or 1) < 65536):
        raise ValueError(f"{text!r} is not {wanted}")
    return match


def kubernetes_version(text: str) -> str:
    """`1.34.3`, or `1.34` for a minor release; never with a leading v."""
    number = r"(?:0|[1-9][0-9]{0,3})"
    match = re.fullmatch(rf"[vV]?(1\.{number}(\.{number}([-+][\w.+-]+)?)?)", text.strip())
    if not match:
        raise ValueError(f"{text!r} is not a Kubernetes version such as 1.34.3 or 1.34")
    return match[1]


def subnets(given: Any) -> str:
    """One range or one of each family, as a list or with a comma; the result has the comma."""
    parts = given if isinstance(given, list) else str(given).split(",")
    found = [_subnet(str(part).strip()) for part in parts]
    if not found or len({network.version for network in found}) < len(found):
        raise ValueError("give one range, or one of IPv4 and one of IPv6")
    return ",".join(map(str, found))


def _subnet(text: str) -> Network:
    example = "fd00:10:244::/56" if ":" in text else "10.244.0.0/16"
    try:
        # Python would take an IPv6 zone, as in fd00::%eth0/56.
        given = ipaddress.ip_interface(text.replace("%", "?"))
    except ValueError:
        raise ValueError(
            f"{text!r} is not an {TITLES[family_of(text)]} range such as {example}"
        ) from None
    network = given.network
    if given.ip != network.network_address:
        raise ValueError(f"{text} does not start its range; did you mean {network}?")
    unassigned = network.version == 6 and (
        network.is_reserved or network.network_address.ipv4_mapped is not None
    )
    if network.is_loopback or network.is_multicast or network.is_link_local or unassigned:
        raise ValueError(f"{text} is a reserved range; use a private one such as {example}")
    return network


def name_start(text: str) -> str:
    """How the names of chains, tables or links begin."""
    return matching(r"([\w.-]+)\*?", text, "the start of a name, such as CILIUM_ or lxc")[1]


def address(text: str) -> str:
    try:
        return str(ipaddress.IPv4Address(text))
    except ValueError:
        raise ValueError(f"{text!r} is not an IPv4 address") from None


def ssh_target(text: str) -> SshTarget:
    pattern = rf"(?:ssh://)?(?:(?P<user>\w[\w.@-]*)@)?{_ENDPOINT}"
    match = matching(pattern, text, "[USER@]HOST[:PORT]; options belong in sshConfig")
    port = int(match["port"]) if match["port"] else None
    return SshTarget(match["user"], match["host"].strip("[]"), port)


def endpoint(text: str) -> str:
    return matching(_ENDPOINT, text, "HOST[:PORT]")[0]


def repository(text: str) -> str:
    return matching(rf"({_REPOSITORY})/?", text, "HOST[:PORT][/PATH]")[1]


def mirror(text: str) -> str:
    return matching(rf"((https?://)?{_REPOSITORY})/?", text, "[https://]HOST[:PORT][/PATH]")[1]


def workload(text: str) -> str:
    pattern = r"(?i)(daemonset|deployment|statefulset)(/[a-z0-9][a-z0-9.-]*){2}"
    matching(pattern, text, "daemonset/NAMESPACE/NAME or deployment/NAMESPACE/NAME")
    return text.lower()


def located(given: str | Path, base: Path) -> Path:
    return base / os.path.expanduser(given)  # noqa: PTH111 - Path's own raises for an unknown user.


def existing(given: str | Path, base: Path, *, folder: bool = False) -> Path:
    path = located(given, base)
    wanted = "folder" if folder else "file"
    try:
        if not (path.is_dir() if folder else path.is_file()):
            raise ValueError(f"{path} " + (f"is not a {wanted}" if path.exists() else "is missing"))
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    if not os.access(path, os.R_OK):
        raise ValueError(f"cannot read {path}: permission denied")
    return path


def image(text: str, base: Path) -> str:
    """A reference as it is, or a file's absolute path."""
    is_path = text.startswith(("/", ".", "~")) or text.lower().endswith(_IMAGE_FILE_ENDINGS)
    if is_path or os.path.isfile(located(text, base)):  # noqa: PTH113 - never raises.
        return str(existing(text, base))
    if not re.fullmatch(r"[A-Za-z0-9][\w.:/@+-]*", text, re.ASCII):
        raise ValueError(f"{text!r} is neither an image reference nor a file")
    return text
