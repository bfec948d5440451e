"""Containers as machines, and the network that one cluster's containers share."""

import json
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bootgate import paths
from bootgate.engine import Engine
from bootgate.errors import HostError
from bootgate.machines import Machine, MachineDown, Role
from bootgate.machines.relay import Tunnel

CLUSTER_LABEL = "bootgate.cluster"
# Another cache has its own locks, so only this cache's clusters can be told to be dead.
CACHE_LABEL = "bootgate.cache"
KIND_LABEL = "io.x-k8s.kind.cluster"
BLIND_SPOTS = {
    "the image's kernel, modules, swap and machine-wide sysctls": (
        "container nodes share the host's kernel; use virtual machines or your own hosts"
    )
}
_REMOVAL_ROUNDS = 5


class Container(Machine):
    def __init__(self, engine: Engine, name: str, role: Role) -> None:
        self.engine, self.name, self.role, self.env = engine, name, role, engine.env
        self._address = ""

    @property
    def address(self) -> str:
        if not self._address:
            networks = self._inspect()["NetworkSettings"]["Networks"].values()
            self._address = next((n["IPAddress"] for n in networks if n["IPAddress"]), "")
        if not self._address:
            raise MachineDown(f"{self.name} has no address")
        return self._address

    def argv(self, command: Sequence[str], *, terminal: bool = False) -> list[str]:
        return self.engine.argv("exec", "-it" if terminal else "-i", self.name, *command)

    def require_up(self) -> None:
        state = self._inspect()["State"]
        if state.get("Paused"):
            raise HostError(f"the container {self.name} is paused")
        if not state["Running"]:
            raise MachineDown(f"{self.name} is {state['Status']} (code {state['ExitCode']})")

    def connect(self, port: int, probe: Path) -> int | Tunnel:
        bound = (self._inspect()["NetworkSettings"]["Ports"] or {}).get(f"{port}/tcp")
        if bound and self.engine.private:
            return Tunnel(self.engine.in_network([str(probe), "pipe", f"{self.address}:{port}"]))
        # An engine on another host, or in another namespace, publishes on a loopback of its own.
        if bound and _listens_here(published := int(bound[0]["HostPort"])):
            return published
        return super().connect(port, probe)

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


def names(engine: Engine, cluster: str) -> list[str]:
    """The cluster's containers. kind takes no labels of ours, so its own one counts too."""
    found = set()
    for label in (f"{KIND_LABEL}={prefix(cluster)}", f"{CLUSTER_LABEL}={cluster}"):
        listed = engine.run("ps", "--all", f"--filter=label={label}", "--format={{.Names}}")
        found.update(listed.stdout.split())
    return sorted(found)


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
        removal = engine.run("rm", "--force", "--volumes", *doomed, timeout=180, check=False)
    else:
        raise HostError(f"cannot remove the containers of {cluster}: {removal.describe()}")
    engine.run("network", "rm", prefix(cluster))
