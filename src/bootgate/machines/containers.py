"""Containers as machines, and the network that one cluster's containers share."""

import contextlib
import json
import re
import secrets
import shlex
import socket
from collections.abc import Sequence
from ipaddress import IPv6Network, ip_address
from pathlib import Path
from typing import Any

from bootgate.config.profile.model import Role
from bootgate.core import paths
from bootgate.core.converge import Condition, Impossible, NotConverged, Seen, converge, scaled
from bootgate.core.errors import ClusterError, HostError
from bootgate.core.families import TITLES, Family, Network, family_of, networks, pick
from bootgate.machines import confinement
from bootgate.machines.base import MULTI_USER_REACHED, Machine, MachineDown
from bootgate.machines.engine import Engine, cgroups
from bootgate.machines.relay import Tunnel

CLUSTER_LABEL = "bootgate.cluster"
# Another cache has its own locks, so only this cache's clusters can be told to be dead.
CACHE_LABEL = "bootgate.cache"
KIND_LABEL = "io.x-k8s.kind.cluster"
BLIND_SPOTS = {
    "the image's kernel, modules, swap and machine-wide sysctls": (
        "container nodes share the host's kernel; use virtual machines or your own hosts"
    ),
    "the image's time daemon, audit rules, disks and watchdog": (
        "container nodes are kept from the host's; use virtual machines or your own hosts"
    ),
}
# Podman's default of 2,048 tasks ends a node at about 70 pods (kind#2830). Docker has none.
NO_TASK_LIMIT = "--pids-limit=-1"
_REMOVAL_ROUNDS = 5
# Docker offers its ranges in turn, and 16 of them are in 192.168.0.0/16.
_NETWORK_ROUNDS = 20
# systemd gives a unit 90 s to stop, and as much again to the processes that are then left.
_SHUTDOWN_SECONDS = 200
# As long as kind waits for the same line on the console.
_BOOT_SECONDS = 30
_KILLED = 137
# systemd makes its folders a moment before it listens.
_SYSTEMD_ANSWERS = "test -d /run/systemd/units && systemctl show --property=Version"
_IS_DELAYED = "systemd-inhibit --list | grep -q 'shutdown.*delay'"
_POWER_OFF = ("systemd-run", "--quiet", "--no-block", "systemctl", "poweroff")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
# What kind starts its nodes with. The image's own sysctl files come after, and so prevail.
_IPV6_SYSCTLS = (
    "--sysctl=net.ipv6.conf.all.disable_ipv6=0",
    "--sysctl=net.ipv6.conf.all.forwarding=1",
)


class Container(Machine):
    def __init__(self, engine: Engine, name: str, role: Role) -> None:
        self.engine, self.name, self.role, self.env = engine, name, role, engine.env
        self.shares_kernel = engine.shares_kernel
        self._addresses: dict[Family, str] = {}

    def address_in(self, family: Family) -> str:
        if not self._addresses.get(family):
            joined = self._inspect()["NetworkSettings"]["Networks"].values()
            given = (each.get(key) for each in joined for key in ("IPAddress", "GlobalIPv6Address"))
            self._addresses[family] = pick(given, family)
        if not self._addresses[family]:
            raise MachineDown(f"{self.name} has no {TITLES[family]} address")
        return self._addresses[family]

    def argv(self, command: Sequence[str], *, terminal: bool = False) -> list[str]:
        flags = "-it" if terminal else "-i"
        return self.engine.argv("exec", flags, self.name, *confinement.ENTER, *command)

    def require_up(self) -> None:
        state = self._inspect()["State"]
        if state.get("Paused"):
            raise HostError(f"the container {self.name} is paused")
        if not state["Running"]:
            if state["ExitCode"] == confinement.GUARD_FAILED:
                raise HostError(f"the guard of {self.name} failed:\n{self._console()}")
            raise MachineDown(f"{self.name} is {state['Status']} (code {state['ExitCode']})")

    def connect(self, port: int, probe: Path) -> int | Tunnel:
        if self.engine.private:
            return Tunnel(self.engine.in_network([str(probe), "pipe", f"{self.address}:{port}"]))
        bound = (self._inspect()["NetworkSettings"]["Ports"] or {}).get(f"{port}/tcp")
        # An engine on another host, or in another namespace, publishes on a loopback of its own.
        if bound and _listens_here(published := int(bound[0]["HostPort"])):
            return published
        return super().connect(port, probe)

    def power_off(self, *, clean: bool) -> None:
        if not clean:
            self.engine.run("kill", self.name)
            self.engine.run("wait", self.name)
            return
        if self.engine.run(
            "exec", self.name, *confinement.ENTER, "sh", "-c", _IS_DELAYED, check=False
        ).ok:
            self._ask_logind()
            return
        limit = round(scaled(_SHUTDOWN_SECONDS))
        self.engine.run("stop", "-t", str(limit), self.name, timeout=_SHUTDOWN_SECONDS + 60)
        if self._inspect()["State"]["ExitCode"] == _KILLED:
            raise ClusterError(f"{self.name} had not shut down after {limit} s")

    def power_on(self) -> None:
        self.engine.run("start", self.name)
        self.let_boot()

    def let_boot(self) -> None:
        """Run no command in it while systemd starts.

        On cgroup v2 the command would land in the root cgroup, and while it is there systemd
        can hand no controller down, so the kubelet cannot start (kind#2409).
        """
        if self.engine.cgroup_version == 1:
            return

        def look() -> Seen:
            state = self._inspect()["State"]
            if not state["Running"]:
                return Seen(True, f"it is {state['Status']}")
            since = f"--since={state['StartedAt']}"
            console = self.engine.run("logs", since, self.name, check=False)
            booted = bool(re.search(MULTI_USER_REACHED, console.stdout))
            return Seen(booted, "it has" if booted else "its console does not say so")

        # A silent console is no fault, and a boot that hangs is best examined from inside.
        with contextlib.suppress(NotConverged):
            converge(Condition(f"{self.name} has booted", look), timeout=_BOOT_SECONDS)

    def await_systemd(self) -> None:
        def look() -> Seen:
            asked = (*confinement.ENTER, "sh", "-c", _SYSTEMD_ANSWERS)
            init = self.engine.run("exec", self.name, *asked, check=False)
            if not init.ok:
                try:
                    self.require_up()
                except MachineDown as error:
                    raise Impossible(f"{error}:\n{self._console()}") from None
            return Seen(init.ok, "it runs" if init.ok else "its entrypoint is still at work")

        converge(Condition(f"systemd runs on {self.name}", look))

    def _ask_logind(self) -> None:
        """The engine's signal goes to systemd itself, past those who have asked to be told."""

        def look() -> Seen:
            state = self._inspect()["State"]
            return Seen(not state["Running"], f"it is {state['Status']}")

        if self.engine.name == "docker":
            # kind has Docker start a node again that ends by itself.
            self.engine.run("update", "--restart=no", self.name)
        self.engine.run("exec", self.name, *confinement.ENTER, *_POWER_OFF)
        converge(Condition(f"{self.name} has shut down", look), timeout=2 * _SHUTDOWN_SECONDS)

    def _console(self) -> str:
        said = self.engine.run("logs", "--tail=20", self.name, check=False)
        return (said.stdout + said.stderr).strip()

    def _inspect(self) -> Any:
        answer = self.engine.run("container", "inspect", self.name, check=False)
        if not answer.ok:
            self.engine.require_alive()
            raise HostError(f"the container {self.name} is gone: {answer.describe()}")
        return json.loads(answer.stdout)[0]


def _listens_here(port: int) -> bool:
    try:
        socket.create_connection(("127.0.0.1", port), timeout=2).close()
    except OSError:
        return False
    return True


def prefix(cluster: str) -> str:
    """The name of the cluster's network, and how its containers' names start."""
    return f"bootgate-{cluster}"


def labels(cluster: str) -> list[str]:
    return [f"--label={CLUSTER_LABEL}={cluster}", f"--label={CACHE_LABEL}={paths.cache()}"]


def create_network(engine: Engine, cluster: str, *options: str) -> None:
    engine.run("network", "create", *labels(cluster), *options, prefix(cluster))


def create_fixed_network(engine: Engine, cluster: str, *avoided: str) -> Network:
    """A network on which containers can be given addresses that outlast a restart.

    It has IPv6 too if one of the cluster's own ranges, which are `avoided`, does.
    """
    taken = [network for each in avoided for network in networks(each)]
    # Unique local addresses, which RFC 4193 keeps apart by 40 random bits.
    unique = IPv6Network(((0xFD << 40 | secrets.randbits(40)) << 80, 64))
    ipv6 = ["--ipv6", f"--subnet={unique}"] if any(each.version == 6 for each in taken) else []
    # Docker allows that only in a range that was asked for, and only it knows which ones are free.
    for _ in range(_NETWORK_ROUNDS):
        create_network(engine, cluster)
        free = subnet(engine, cluster)
        engine.run("network", "rm", prefix(cluster))
        if clash := [each for each in taken if each.version == 4 and free.overlaps(each)]:
            problem = HostError(
                f"{engine.name} puts the nodes in {free}; choose another range than {clash[0]}"
            )
            continue
        try:
            create_network(engine, cluster, f"--subnet={free}", *ipv6)
        except HostError as refused:
            problem = refused
        else:
            return free
    raise problem


def _subnets(engine: Engine, cluster: str) -> list[Network]:
    """The IPv4 range first. Docker gives a network one even if the cluster does not use it."""
    (network,) = json.loads(engine.run("network", "inspect", prefix(cluster)).stdout)
    if engine.name == "podman":
        ranges = [each["subnet"] for each in network["subnets"]]
    else:
        ranges = [each["Subnet"] for each in network["IPAM"]["Config"]]
    return sorted(networks(",".join(ranges)), key=lambda each: each.version)


def subnet(engine: Engine, cluster: str, family: Family = "ipv4") -> Network:
    return next(each for each in _subnets(engine, cluster) if family_of(each) == family)


def create(engine: Engine, cluster: str, name: str, address: str, *arguments: str) -> None:
    """`arguments` are more options, and then the image. The container is not started.

    On a network with IPv6, it gets the same place in that range as `address` has in its own.
    """
    # Docker hands the proxies in its client's configuration to every container.
    direct = [f"--env={case(key)}=" for key in _PROXIES for case in (str.lower, str.upper)]
    ipv4, *others = _subnets(engine, cluster)
    place, fixed = int(ip_address(address)) - int(ipv4.network_address), [f"--ip={address}"]
    for ipv6 in others:
        fixed += [f"--ip6={ipv6[place]}", *_IPV6_SYSCTLS]
    engine.run(
        *("create", f"--name={name}", f"--hostname={name}", "--pull=never", *labels(cluster)),
        *(f"--network={prefix(cluster)}", *fixed, *direct, *arguments),
        timeout=120,
    )


def system_options(engine: Engine) -> list[str]:
    """What a container needs to boot systemd and run containers of its own."""
    options = [
        *("--privileged", "--tty", "--init=false", "--cgroupns=private"),
        *("--security-opt=seccomp=unconfined", "--security-opt=apparmor=unconfined"),
        *("--tmpfs=/tmp", "--tmpfs=/run", "--stop-signal=SIGRTMIN+3"),
    ]
    if engine.name == "podman":
        # Its volumes forbid programs and devices unless told otherwise.
        options += ["--mount=type=volume,target=/var,suid,exec,dev", "--env=container=podman"]
        options += [NO_TASK_LIMIT]
    else:
        options += ["--volume=/var", "--userns=host"]
    if not engine.shares_kernel or engine.private or Path("/lib/modules").is_dir():
        options.append("--volume=/lib/modules:/lib/modules:ro")
    return options + ["--device=/dev/fuse"] * engine.rootless


def names(engine: Engine, cluster: str) -> list[str]:
    """The cluster's containers. kind takes no labels of ours, so its own one counts too."""
    found = set()
    for label in (f"{KIND_LABEL}={prefix(cluster)}", f"{CLUSTER_LABEL}={cluster}"):
        listed = engine.run("ps", "--all", f"--filter=label={label}", "--format={{.Names}}")
        found.update(listed.stdout.split())
    return sorted(found)


def cgroups_of(engine: Engine, containers: Sequence[str], controller: str) -> list[Path]:
    told = engine.run("container", "inspect", "--format={{.Id}}", *containers, check=False).stdout
    return cgroups.of_containers(re.findall(r"\b[0-9a-f]{64}\b", told), controller)


def clusters(engine: Engine) -> list[str]:
    """The clusters that this cache made in the engine. A network is made first and goes last."""
    listed = engine.run(
        "network", "ls", f"--filter=label={CACHE_LABEL}={paths.cache()}", "--format={{.Name}}"
    )
    return [name.removeprefix(prefix("")) for name in listed.stdout.split()]


def remove(engine: Engine, cluster: str) -> None:
    if cluster not in clusters(engine):
        return
    # The engine may still finish a `run` whose client was killed, so look until none is left.
    for _ in range(_REMOVAL_ROUNDS):
        if not (doomed := names(engine, cluster)):
            break
        # A runc that died while it held a pod's cgroup frozen has left it so.
        on_v1 = engine.cgroup_version == 1
        frozen = cgroups.thaw(cgroups_of(engine, doomed, "freezer")) if on_v1 else []
        removal = engine.run("rm", "--force", "--volumes", *doomed, timeout=180, check=False)
    else:
        thaw = "".join(f"\nas root, first: echo THAWED > {shlex.quote(str(f))}" for f in frozen)
        raise HostError(f"cannot remove the containers of {cluster}: {removal.describe()}{thaw}")
    engine.run("network", "rm", prefix(cluster))
