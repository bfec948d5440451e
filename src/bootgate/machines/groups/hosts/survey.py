"""Look at the user's hosts without changing them, and refuse those that must not be touched."""

import hashlib
import os
import re
import secrets
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from pydantic import BaseModel

from bootgate.config.profile import Profile, SshHost
from bootgate.core import atomic, events, scope
from bootgate.core.errors import HostError, UsageError
from bootgate.core.families import networks
from bootgate.machines.ssh import Link, as_root, sh

RESET_SCRIPT = "/var/lib/bootgate/keeper"
_SCRIPT = Path(__file__).with_name("survey.sh")
_FILE = "hosts.json"
_ARCHES = {"x86_64": "amd64", "aarch64": "arm64", "arm64": "arm64"}
_NODE_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?")
Facts = dict[str, list[str]]


class Found(BaseModel):
    """One host."""

    name: str
    address: str
    arch: str
    system: str
    container: bool
    # What its kubeadm says, if it has one.
    release: str
    digest: str
    plugins: list[str]
    missing: list[str]
    ipv6_address: str = ""


class Survey(BaseModel):
    # What this cluster's mark on a host begins with.
    token: str
    hosts: list[Found]

    @property
    def arch(self) -> str:
        return self.hosts[0].arch


def link_to(host: SshHost, profile: Profile, folder: Path) -> Link:
    user, name, port = host.target
    given = {"-F": profile.ssh_config, "-l": user, "-p": port, "-i": host.identity_file}
    options = [word for flag, value in given.items() if value for word in (flag, str(value))]
    # Or the agent's other keys may use up the server's patience first.
    options += ["-oIdentitiesOnly=yes"] if host.identity_file else []
    return Link(host.ssh, name, options, folder)


def survey(profile: Profile, folder: Path) -> Survey:
    """Made once for a cluster, and then read from its folder."""
    file = folder / _FILE
    if file.exists():
        return Survey.model_validate_json(file.read_bytes())
    links = {host.ssh: link_to(host, profile, folder) for host in profile.hosts}
    try:
        with events.span("step", f"look at {len(links)} host(s)"):
            found = scope.each(lambda host: look(links[host.ssh], host, profile), profile.hosts)
        _require_fit_together(profile, found)
    except BaseException:
        for link in links.values():
            link.close()
        raise
    made = Survey(token=secrets.token_hex(8), hosts=found)
    atomic.write_text(file, made.model_dump_json())
    return made


def forget(folder: Path) -> None:
    (folder / _FILE).unlink(missing_ok=True)


def look(link: Link, host: SshHost, profile: Profile, *, marked: bool = False) -> Found:
    """With `marked`, the mark on it is known to be this cluster's."""
    greeting = link.run(["sh", "-c", 'echo "fact connection $SSH_CONNECTION"'], timeout=12)
    done = link.run(as_root(sh(_SCRIPT.read_text(), *_this_machine())))
    facts: Facts = {}
    for name, value in re.findall(r"^fact (\w+) (.*)", greeting.stdout + done.stdout, re.MULTILINE):
        facts.setdefault(name, []).append(value.strip())
    if "end" not in facts:
        said = (done.stderr or done.stdout).strip()[-500:]
        if "connection" in facts and "system" not in facts:
            raise HostError(
                f"{host.ssh} needs root, or sudo that asks for no password or terminal: {said}"
            )
        raise HostError(f"{host.ssh} does not run a POSIX shell's commands: {said}")
    _require_free(host, facts, marked)
    system, machine, name = facts["system"][0], facts["machine"][0], facts["hostname"][0].lower()
    if system != "Linux" or machine not in _ARCHES or "systemd" not in facts:
        raise HostError(f"{host.ssh} is not Linux with systemd on amd64 or arm64")
    if name.startswith("localhost") or not _NODE_NAME.fullmatch(name):
        raise HostError(f"{host.ssh} is called {name!r}, which cannot name a node")
    identity = "\n".join([*facts["os"], *facts.get("program", [])])
    return Found(
        name=name,
        address=(address := _address(host, facts, profile)),
        ipv6_address=_ipv6_address(host, facts, profile, address),
        arch=_ARCHES[machine],
        system=facts["os"][0],
        container="container" in facts,
        release=facts["kubeadm"][0],
        digest=hashlib.sha256(identity.encode()).hexdigest(),
        plugins=facts.get("plugin", []),
        missing=facts.get("missing", []),
    )


def _this_machine() -> list[str]:
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return [boot, *(os.readlink(f"/proc/self/ns/{kind}") for kind in ("pid", "net"))]  # noqa: PTH115
    # Without /proc it is no Linux, and could not be a node.
    return ["none"] * 3


def _require_free(host: SshHost, facts: Facts, marked: bool) -> None:
    if "local" in facts:
        raise UsageError(f"{host.ssh} is the machine that bootgate runs on, and is left alone")
    if "owner" in facts and not marked:
        raise UsageError(
            f"{host.ssh} is in use by {facts['owner'][0]}. Remove that with `bootgate down` or "
            f"`bootgate clean` there; if it is gone, run `sudo sh {RESET_SCRIPT} reset` on the host"
        )
    if "member" in facts:
        raise UsageError(
            f"{host.ssh} already belongs to a cluster, and is left alone: {facts['member'][0]}"
        )


def _address(host: SshHost, facts: Facts, profile: Profile) -> str:
    own = facts.get("address", [])
    if not own:
        raise HostError(f"{host.ssh} has no IPv4 address that `ip address` shows")
    every = [*own, *(pair.split()[1] for pair in facts.get("ipv6", []))]
    for key, subnet in (
        ("podSubnet", profile.pod_subnet),
        ("serviceSubnet", profile.service_subnet),
    ):
        if inside := [a for a in every if any(ip_address(a) in each for each in networks(subnet))]:
            raise UsageError(f"{host.ssh} has the address {inside[0]}; choose another {key}")
    if host.address and host.address not in own:
        raise UsageError(f"{host.ssh} has no address {host.address}; it has {', '.join(own)}")
    dialled = facts.get("connection", [""])[0].split()[2:3]
    return next(a for a in (host.address, *dialled, *facts.get("default", []), *own) if a in own)


def _ipv6_address(host: SshHost, facts: Facts, profile: Profile, address: str) -> str:
    """The first lasting one on the link that has `address`."""
    if "ipv6" not in profile.families:
        return ""
    for ipv4, ipv6 in map(str.split, facts.get("ipv6", [])):
        if ipv4 == address:
            return ipv6
    raise HostError(
        f"{host.ssh} has no global or unique local IPv6 address on the link with {address}, "
        f"and `ipFamily: {profile.ip_family}` needs one"
    )


def _require_fit_together(profile: Profile, found: list[Found]) -> None:
    pairs = list(zip(profile.hosts, found, strict=True))
    for index, (host, one) in enumerate(pairs):
        for earlier, other in pairs[:index]:
            both = f"{earlier.ssh} and {host.ssh}"
            if one.name == other.name:
                raise UsageError(f"{both} are both called {one.name}; nodes need their own names")
            if one.address == other.address:
                raise UsageError(f"{both} both have {one.address}; give each its own `address`")
            if one.arch != other.arch:
                raise UsageError(f"{both} are {other.arch} and {one.arch}; use one architecture")
