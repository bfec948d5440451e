"""Containers booted from the node image, each with an address that outlasts a reboot."""

import contextlib
import itertools
import socket

from bootgate.artifacts.images import NodeImage, upstream
from bootgate.config.profile.model import Role
from bootgate.core import scope
from bootgate.core.families import with_port
from bootgate.machines import containers
from bootgate.machines.base import Machine, MachineDown
from bootgate.machines.containers import Container
from bootgate.machines.groups import API_PORT, MachineGroup, haproxy, places
from bootgate.machines.groups.base import Images, Site

# Places in the network's range, whose first address is the gateway's.
_BALANCER, _FIRST_NODE = 8, 10


class Containers(MachineGroup):
    features = frozenset({"reboot", "power-cut", "late-join"})
    blind_spots = containers.BLIND_SPOTS

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        # By name. A new machine gets no old one's address, so what is left of that one shows.
        self._places = {m.name: _FIRST_NODE + n for n, m in enumerate(self.machines())}
        self._control_planes = {m.name for m in self.machines() if m.role == "control-plane"}

    def fetch(self) -> None:
        if self.site.profile.is_balanced:
            self.site.resolver.pod_image(upstream("haproxy"))

    def machines(self) -> list[Container]:
        engine = self.site.require_engine()
        return [Container(engine, self._name(end), role) for end, role in places(self.site.profile)]

    def start(self, images: Images) -> None:
        engine, profile = self.site.require_engine(), self.site.profile
        own = profile.pod_subnet, profile.service_subnet
        subnet = containers.create_fixed_network(engine, self.site.name, *own)
        addresses = {m: str(subnet[_FIRST_NODE + n]) for n, m in enumerate(self.machines())}
        scope.each(lambda m: self._boot(m, addresses[m], images[m.name]), addresses)
        if self.site.profile.is_balanced:
            haproxy.start(
                self.site, self._name("balancer"), self._address(_BALANCER), self._servers()
            )

    def balancer(self) -> str:
        engine, primary = self.site.require_engine(), self.site.profile.families[0]
        address = containers.subnet(engine, self.site.name, primary)[_BALANCER]
        return with_port(str(address), API_PORT)

    def add(self, name: str, role: Role, image: NodeImage) -> Machine:
        machine = Container(self.site.require_engine(), self._name(name), role)
        self.remove(machine)
        if machine.name not in self._places:
            self._places[machine.name] = self._free_place()
        try:
            self._boot(machine, self._address(self._places[machine.name]), image)
            if role == "control-plane" and self.site.profile.is_balanced:
                self._control_planes.add(machine.name)
                haproxy.reload(self.site, self._name("balancer"), self._servers())
        except BaseException:
            self.remove(machine)
            raise
        return machine

    def remove(self, machine: Machine) -> None:
        engine = self.site.require_engine()
        self._control_planes.discard(machine.name)
        if machine.name in containers.names(engine, self.site.name):
            engine.run("rm", "--force", "--volumes", machine.name, timeout=180)

    def destroy(self) -> None:
        containers.remove(self.site.require_engine(), self.site.name)

    def _servers(self) -> list[str]:
        return [self._address(self._places[name]) for name in sorted(self._control_planes)]

    def _free_place(self) -> int:
        """A killed run may have left a machine in a cluster that stays."""
        engine = self.site.require_engine()
        others = set(containers.names(engine, self.site.name)) - {self._name("balancer")}
        unknown = others - self._places.keys()
        taken = set()
        for name in unknown:
            with contextlib.suppress(MachineDown):
                taken.add(Container(engine, name, "worker").address)
        later = itertools.count(max(self._places.values()) + 1)
        return next(place for place in later if self._address(place) not in taken)

    def _name(self, end: str) -> str:
        return f"{containers.prefix(self.site.name)}-{end}"

    def _address(self, place: int) -> str:
        return str(containers.subnet(self.site.require_engine(), self.site.name)[place])

    def _boot(self, machine: Container, address: str, image: NodeImage) -> None:
        engine = self.site.require_engine()
        options = containers.system_options(engine)
        if machine.role == "control-plane":
            options.append("--env=KUBECONFIG=/etc/kubernetes/admin.conf")
            if not engine.private:
                # A port of the engine's choosing would change with every reboot.
                options.append(f"--publish=127.0.0.1:{_free_port()}:{API_PORT}")
        containers.create(engine, self.site.name, machine.name, address, *options, image.boot_ref)
        machine.power_on()
        machine.await_systemd()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
