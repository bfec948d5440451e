"""Virtual machines, each on its own overlay of the disk under test."""

import shutil
from dataclasses import replace
from pathlib import Path

from bootgate.artifacts import store, system
from bootgate.artifacts.images import NodeImage, Wanted, derived, kubeadm_images, releases, shipped
from bootgate.artifacts.images.disks import plain
from bootgate.artifacts.images.shipped import Shipped
from bootgate.artifacts.images.shipped.cloud_init import Opening
from bootgate.config.profile.model import Role
from bootgate.config.versions import Version, pins
from bootgate.core import events, scope
from bootgate.core.errors import HostError, UsageError
from bootgate.machines import containers
from bootgate.machines.base import Machine
from bootgate.machines.engine import open_engine
from bootgate.machines.groups import API_PORT, MachineGroup, changes, places
from bootgate.machines.groups.base import Images, Site
from bootgate.machines.groups.vms import survey
from bootgate.machines.qemu import console, daemon, entry, network, programs, seed
from bootgate.machines.qemu.console import CannotEnter, DoesNotBoot, Unentered
from bootgate.machines.qemu.disk import Disk
from bootgate.machines.qemu.machine import Controller, VirtualMachine

_JOIN = Path(__file__).with_name("join.sh")
_SPARE_PORTS = 4
_TAKE_ADDRESS = 'ip address add "$2/24" dev "$(ip -o address show to "$1" | cut -d " " -f 2)"'


class Vms(MachineGroup):
    features = frozenset({"reboot", "power-cut", "late-join", "own-kernel"})

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        profile = site.profile
        self._request = site.resolver.request
        # The first nodes, a late one, a disk's first boot, and then room to replace every node.
        size = 2 * profile.node_count + 2 + _SPARE_PORTS
        self._hub = network.Hub(site.folder / "vms", size)
        self._ports = iter(network.ports(size, (profile.pod_subnet, profile.service_subnet)))
        self._made: dict[str, VirtualMachine] = {}
        self._first = [self._machine(end, role) for end, role in places(profile)]
        self._machine("late", "worker")
        self._surveyed = self._machine("survey", "worker")
        self._control_planes = [m for m in self._first if m.role == "control-plane"]
        if profile.load_balancer:
            # The shared address does not outlast a reboot.
            self.features -= {"reboot", "power-cut"}

    def image(self, own: Wanted | None = None) -> NodeImage:
        """The first run on a disk boots it once more, to ask what it holds."""
        system.require("openssh-client", purpose="Getting into a virtual machine")
        asked = own or Wanted(self.site.profile.image, self.site.profile.kubernetes)
        given = shipped.at(asked.image or _built(asked))
        path, found = given.path, self._found(given)
        version, wanted = Version.parse(found.kubernetes), asked.kubernetes
        if wanted and not releases.fits(wanted, version):
            raise UsageError(f"{path} holds Kubernetes {version}, but {wanted} was asked for")
        image = NodeImage(
            ref=str(path),
            digest=given.digest,
            source="named",
            kubernetes=version,
            boot_ref=given.stamp,
            kubeadm=found.kubeadm,
            added=derived.described(self._request, "amd64"),
            removed_plugins=found.removed_plugins,
            machine_id=found.machine_id,
            bypassed={f"cloud-init.{key}": value for key, value in found.opening.named.items()},
        )
        refs = kubeadm_images.named(found.wanted, image, kubeadm_images.repository_of(image))
        lacking = [ref for ref in refs if found.held is not None and ref not in found.held]
        return self._supplied(replace(image, control_plane=refs, lacking=lacking))

    def fetch(self) -> None:
        self.site.resolver.note_tool(programs.root())

    def machines(self) -> list[Machine]:
        return list(self._first)

    def start(self, images: Images) -> None:
        self._hub.start()
        scope.each(lambda machine: self._start(machine, images[machine.name]), self._first)
        if self.site.profile.load_balancer:
            self._place_shared_address()

    def balancer(self) -> str:
        return f"{self._surveyed.port.shared_address}:{API_PORT}"

    def add(self, name: str, role: Role, image: NodeImage) -> Machine:
        machine = self._machine(name, role)
        if image.added and not changes.are_asked(self._request):
            raise HostError(f"the files that {machine.name} is to be set up with are gone")
        machine.remove()
        try:
            self._start(machine, image)
        except BaseException:
            machine.remove()
            raise
        self._control_planes += [machine] * (role == "control-plane")
        return machine

    def remove(self, machine: Machine) -> None:
        assert isinstance(machine, VirtualMachine)
        machine.remove()
        held_the_address = machine is self._control_planes[0] and self.site.profile.load_balancer
        self._control_planes = [each for each in self._control_planes if each is not machine]
        if held_the_address:
            self._place_shared_address()

    def destroy(self) -> None:
        scope.each(VirtualMachine.remove, self._made.values())
        daemon.kill_all(self.site.folder)
        shutil.rmtree(self.site.folder / "vms", ignore_errors=True)

    def _machine(self, end: str, role: Role) -> VirtualMachine:
        if end not in self._made:
            if not (port := next(self._ports, None)):
                raise HostError("the machines' network has no room for another")
            name, settings = f"{containers.prefix(self.site.name)}-{end}", self.site.profile.vm
            assert settings
            folder = self.site.folder / "vms" / end
            self._made[end] = VirtualMachine(name, role, settings, folder, self._hub, port)
        return self._made[end]

    def _place_shared_address(self) -> None:
        """On the oldest control plane, as kube-vip would keep it on one of them."""
        holder = self._control_planes[0]
        shared = holder.port.shared_address
        if not (done := holder.run(_TAKE_ADDRESS, holder.port.address, shared)).ok:
            raise HostError(f"{holder.name} cannot take the address {shared}: {done.describe()}")
        for machine in filter(VirtualMachine.runs, self._made.values()):
            machine.run('ip neighbour flush to "$1"', shared)

    def _found(self, given: Shipped) -> survey.Found:
        # Before its digest is taken, so that a bad one is refused quickly.
        disk = given.disk

        def look(into: Path) -> None:
            try:
                (into / "found.json").write_text(self._survey(given).model_dump_json())
            finally:
                given.require_unchanged()

        key = [given.digest, derived.described(self._request, "amd64"), survey.SCRIPT]
        try:
            kept = store.cached("disk-surveys", key, look)
        except Unentered as error:
            error.disk = disk.name, given.digest
            raise
        return survey.Found.model_validate_json((kept / "found.json").read_bytes())

    def _survey(self, given: Shipped) -> survey.Found:
        machine, name, opening = self._surveyed, str(given.path), survey.opening(given.disk)
        in_use = self._hub.runs()
        with events.span("step", f"boot {given.path.name}, to read its Kubernetes version"):
            try:
                self._hub.start()
                controller = self._first_boot(machine, given, opening)
                before = found = survey.look(machine, name)
                if self._change(machine):
                    found = survey.look(machine, name)
            finally:
                # A test may ask for another disk while the cluster runs.
                machine.remove()
                if not in_use:
                    self.destroy()
        if not found.kubernetes:
            raise UsageError(f"{name} is not a node image: no kubeadm or kubelet runs on it")
        found.removed_plugins += sorted(set(before.plugins) - set(found.plugins))
        found.opening, found.controller = opening, controller
        return found

    def _first_boot(self, machine: VirtualMachine, given: Shipped, opening: Opening) -> Controller:
        """An initramfs may have drivers only for the hypervisor that the disk was made for."""
        try:
            self._boot(machine, given.disk, opening, "virtio")
            return "virtio"
        except DoesNotBoot as error:
            if not console.may_lack_driver(error.console):
                raise
            if given.format in ("vpc", "vhdx"):
                hint = "It may have drivers for Hyper-V alone; try --as-container"
                raise CannotEnter(f"{error}\n{hint}", error.console) from None
            if given.format != "vmdk":
                raise
            machine.remove()
            try:
                self._boot(machine, given.disk, opening, "pvscsi")
            except DoesNotBoot:
                raise error from None
            return "pvscsi"

    def _start(self, machine: VirtualMachine, image: NodeImage) -> None:
        given = shipped.at(image.ref, image.boot_ref)
        found = self._found(given)
        self._boot(machine, given.disk, found.opening, found.controller)
        for line in found.opening.added:
            events.record("added", line)
        if found.controller != "virtio":
            events.record("added", "a PVSCSI controller, since the disk does not boot on virtio")
        if not machine.settings.user:
            events.record("added", f"the account {seed.USER}, through cloud-init or Ignition")
        port = machine.port
        place = (machine.name, port.mac, f"{port.address}/{port.cluster.prefixlen}", port.gateway)
        joined = machine.run(_JOIN.read_text(), *place, *(port.ipv6 or ()))
        if not joined.ok:
            why = f"the disk boots, but cannot be given an address: {joined.stderr.strip()}"
            raise CannotEnter(why, machine.console.text())
        if "joined" in joined.stdout:
            events.record("added", "a host name and an address, since no cloud-init set them")
        self._change(machine)
        # A power cut must not take the way in with it.
        machine.run("sync")

    def _boot(
        self, machine: VirtualMachine, disk: Disk, opening: Opening, controller: Controller
    ) -> None:
        machine.create(disk, opening.patches, controller)
        machine.power_on()
        entry.enter(machine)
        changes.bring_toolbox(machine, "amd64")

    def _change(self, machine: VirtualMachine) -> bool:
        if asked := changes.are_asked(self._request):
            changes.apply(self._request, machine, "amd64")
        return asked


def _built(asked: Wanted) -> str:
    """A node that names only a version gets a disk that is built from packages."""
    with open_engine("auto") as engine:
        return str(plain(engine, asked.kubernetes or str(pins()["default_kubernetes"])))
