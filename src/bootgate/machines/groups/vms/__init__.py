"""Virtual machines, each on its own overlay of the disk under test."""

import functools
import shutil
from pathlib import Path

from bootgate.artifacts import store, system
from bootgate.artifacts.images import NodeImage, Wanted, derived, releases
from bootgate.artifacts.images.disks import plain
from bootgate.config.profile import disks
from bootgate.config.profile.model import Role
from bootgate.config.versions import Version, pins
from bootgate.core import events, process, scope
from bootgate.core.errors import HostError, UsageError
from bootgate.machines import containers
from bootgate.machines.base import Machine
from bootgate.machines.engine import open_engine
from bootgate.machines.groups import API_PORT, MachineGroup, changes, places
from bootgate.machines.groups.base import Images, Site
from bootgate.machines.groups.vms import survey
from bootgate.machines.qemu import daemon, entry, network, programs
from bootgate.machines.qemu.console import CannotEnter, Unentered
from bootgate.machines.qemu.disk import Disk
from bootgate.machines.qemu.machine import Place, VirtualMachine
from bootgate.machines.ssh import as_root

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
        added, disk = derived.described(self._request, "amd64"), _disk(asked.image or _built(asked))
        stamp = _stamp(disk.path)
        disk.require_sound()
        with events.span("step", f"read {disk.path.name}"):
            digest = store.file_digest(disk.path)

        def look(into: Path) -> None:
            try:
                self._survey(disk, into)
            finally:
                # Another disk's answers, or its failure, must not go under this digest.
                _require_unchanged(disk.path, stamp)

        try:
            kept = store.cached("disk-surveys", [digest, added, survey.SCRIPT], look)
        except Unentered as error:
            error.disk = str(disk.path), f"sha256:{digest}"
            raise
        found = survey.Found.model_validate_json((kept / "found.json").read_bytes())
        version, wanted = Version.parse(found.kubernetes), asked.kubernetes
        if wanted and not releases.fits(wanted, version):
            raise UsageError(f"{disk.path} holds Kubernetes {version}, but {wanted} was asked for")
        return NodeImage(
            ref=str(disk.path),
            digest=f"sha256:{digest}",
            source="named",
            kubernetes=version,
            boot_ref=stamp,
            kubeadm=found.kubeadm,
            added=added,
            removed_plugins=found.removed_plugins,
            machine_id=found.machine_id,
        )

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
        if image.added and not (self._request.node_files or self._request.node_setup):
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
            assert self.site.profile.vm
            self._made[end] = VirtualMachine(
                f"{containers.prefix(self.site.name)}-{end}",
                role,
                self.site.profile.vm,
                Place(self.site.folder / "vms" / end, self._hub, port),
            )
        return self._made[end]

    def _place_shared_address(self) -> None:
        """On the oldest control plane, as kube-vip would keep it on one of them."""
        holder = self._control_planes[0]
        shared = holder.port.shared_address
        if not (done := _run(holder, _TAKE_ADDRESS, holder.port.address, shared)).ok:
            raise HostError(f"{holder.name} cannot take the address {shared}: {done.describe()}")
        for machine in filter(VirtualMachine.runs, self._made.values()):
            _run(machine, 'ip neighbour flush to "$1"', shared)

    def _survey(self, disk: Disk, into: Path) -> None:
        machine = self._surveyed
        run, in_use = functools.partial(_run, machine), self._hub.runs()
        with events.span("step", f"boot {disk.path.name}, to read its Kubernetes version"):
            try:
                self._hub.start()
                self._boot(machine, disk)
                before = found = survey.look(run, str(disk.path))
                if self._change(machine):
                    found = survey.look(run, str(disk.path))
            finally:
                # A test may ask for another disk while the cluster runs.
                machine.remove()
                if not in_use:
                    self.destroy()
        if not found.kubernetes:
            raise UsageError(f"{disk.path} is not a node image: no kubeadm or kubelet runs on it")
        found.removed_plugins += sorted(set(before.plugins) - set(found.plugins))
        (into / "found.json").write_text(found.model_dump_json())

    def _start(self, machine: VirtualMachine, image: NodeImage) -> None:
        disk = _disk(image.ref)
        _require_unchanged(disk.path, image.boot_ref)
        self._boot(machine, disk)
        port = machine.port
        place = (machine.name, port.mac, f"{port.address}/{port.cluster.prefixlen}", port.gateway)
        joined = _run(machine, _JOIN.read_text(), *place, *(port.ipv6 or ()))
        if not joined.ok:
            why = f"the disk boots, but cannot be given an address: {joined.stderr.strip()}"
            raise CannotEnter(why, machine.console.text())
        if "joined" in joined.stdout:
            events.record("added", "a host name and an address, since no cloud-init set them")
        self._change(machine)
        # A power cut must not take the way in with it.
        _run(machine, "sync")

    def _boot(self, machine: VirtualMachine, disk: Disk) -> None:
        machine.create(disk)
        machine.power_on()
        entry.enter(machine)
        changes.bring_toolbox("amd64", machine.name, functools.partial(_run, machine))

    def _change(self, machine: VirtualMachine) -> bool:
        if asked := bool(self._request.node_files or self._request.node_setup):
            changes.apply(self._request, "amd64", machine.name, functools.partial(_run, machine))
        return asked


def _disk(path: str) -> Disk:
    try:
        if format_ := disks.format_of(path):
            return Disk(Path(path), format_)
    except ValueError as error:
        raise HostError(str(error)) from None
    raise HostError(f"{path} is no longer a disk")


def _built(asked: Wanted) -> str:
    """A node that names only a version gets a disk that is built from packages."""
    with open_engine("auto") as engine:
        return str(plain(engine, asked.kubernetes or str(pins()["default_kubernetes"])))


def _run(
    machine: VirtualMachine,
    script: str,
    *args: str,
    stdin: bytes | Path = b"",
    timeout: float = 120,
) -> process.Result:
    return machine.link.run(
        as_root(["sh", "-c", script, "sh", *args]), stdin=stdin, timeout=timeout
    )


def _require_unchanged(disk: Path, stamp: str) -> None:
    if _stamp(disk) != stamp:
        raise HostError(f"{disk} has changed since its digest was taken")


def _stamp(disk: Path) -> str:
    seen = disk.stat()
    return f"{seen.st_ino}:{seen.st_size}:{seen.st_mtime_ns}"
