"""A machine on the nodes' network that is no part of the cluster, and has no route to pods."""

import json
from typing import Any

from bootgate.artifacts.images import archives
from bootgate.artifacts.images.builder import ImageBuilder
from bootgate.cluster.model import Cluster
from bootgate.core import scope
from bootgate.core.converge import NotConverged, converge
from bootgate.core.errors import HostError
from bootgate.core.families import Family
from bootgate.machines import containers
from bootgate.workloads.traffic import Client, Endpoint, result_of


class Outside(Client):
    """The probe in a container of its own: a client, and a target."""

    def __init__(self, cluster: Cluster) -> None:
        self.kit, self._engine = cluster.kit, cluster.provider.site.require_engine()
        self._label, self._port = self.kit.allocate("outside")
        self._name = f"{containers.prefix(cluster.name)}-{self._label}"
        image = ImageBuilder(self._engine).load(archives.members(cluster.probe.image.archive)[0])
        scope.defer(lambda: self._engine.run("rm", "--force", self._name, check=False))
        self._engine.run(
            *("run", "--detach", f"--name={self._name}", "--pull=never", "--tmpfs=/state"),
            *(*containers.labels(cluster.name), f"--network={containers.prefix(cluster.name)}"),
            *(f"--env=PROBE_POD={self._label}", image.ref, "serve", f"-port={self._port}"),
            timeout=120,
        )
        self._machine = containers.Container(self._engine, self._name, "worker")

    @property
    def address(self) -> str:
        """That of the cluster's primary family."""
        return self.address_in(self.kit.families[0])

    def address_in(self, family: Family) -> str:
        return self._machine.ipv6_address if family == "ipv6" else self._machine.address

    def __str__(self) -> str:
        return f"the machine {self.address} outside the cluster"

    def ask(self, op: str, timeout: float, **fields: object) -> Any:
        request = json.dumps({"op": op, "timeout": timeout, **fields}).encode()
        done = self._engine.run(
            "exec", "-i", self._name, "/probe", "once", stdin=request, timeout=timeout + 60
        )
        return result_of(json.loads(done.stdout), self)

    def place(self) -> str:
        return "a machine outside"

    def endpoint(self) -> Endpoint:
        address = self.address_in(self.kit.family)
        return Endpoint(address, self._port, self._label, "outside", "server outside")


def machine(cluster: Cluster) -> Outside:
    """For a test marked `needs("outside")`. The tests of a wave share it."""
    started = scope.shared("outside", lambda: Outside(cluster))
    try:
        converge(started.reaches(started))
    except NotConverged as error:
        raise HostError(f"bootgate's own server did not start: {error}") from None
    return started
