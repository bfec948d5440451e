"""Virtual machines, each on its own overlay of the disk under test."""

import functools
import shutil
from pathlib import Path

from bootgate.artifacts import store, system
from bootgate.artifacts.images import NodeImage, derived, releases
from bootgate.config.profile import disks
from bootgate.config.profile.model import Role
from bootgate.config.versions import Version
from bootgate.core import events, process, scope
from bootgate.core.errors import HostError, UsageError
from bootgate.machines import containers
from bootgate.machines.base import Machine
from bootgate.machines.groups import MachineGroup, changes, places
from bootgate.machines.groups.base import Images, Site
from bootgate.machines.groups.vms import survey
from bootgate.machines.qemu import daemon, entry, network, programs
from bootgate.machines.qemu.console import CannotEnter, Unentered
from bootgate.machines.qemu.disk import Disk
from bootgate.machines.qemu.machine import Place, VirtualMachine
from bootgate.machines.ssh import as_root

_JOIN = Path(__file__).with_name("join.sh")


class Vms(MachineGroup):
    features = frozenset({"reboot", "power-cut", "late-join", "own-kernel"})

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        profile, folder = site.profile, site.folder / "vms"
        assert profile.vm
        self._request = site.resolver.request
        every = [*places(profile), ("late", "worker"), ("survey", "worker")]
        self._hub = network.Hub(folder, len(every))
        ports = network.ports(len(every), (profile.pod_subnet, profile.service_subnet))
        *self._first, self._late, self._surveyed = (
            VirtualMachine(
                f"{containers.prefix(site.name)}-{end}",
                role,
                profile.vm,
                Place(folder / end, self._hub, port),
            )
            for (end, role), port in zip(every, ports, strict=True)
        )

    def image(self) -> NodeImage:
        """The first run on a disk boots it once more, to ask what it holds."""
        system.require("openssh-client", purpose="Getting into a virtual machine")
        added, disk = derived.described(self._request, "amd64"), self._disk()
        stamp = _stamp(disk.path)
        disk.require_sound()
        with events.span("step", f"read {disk.path.name}"):
            digest = store.file_digest(disk.path)

        def look(into: Path) -> None:
            try:
                self._survey(into)
            finally:
                # Another disk's answers, or its failure, must not go under this digest.
                _require_unchanged(disk.path, stamp)

        try:
            kept = store.cached("disk-surveys", [digest, added, survey.SCRIPT], look)
        except Unentered as error:
            error.disk = str(disk.path), f"sha256:{digest}"
            raise
        found = survey.Found.model_validate_json((kept / "found.json").read_bytes())
        version, wanted = Version.parse(found.kubernetes), self.site.profile.kubernetes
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

    def add(self, name: str, role: Role, image: NodeImage) -> Machine:
        if image.added and not (self._request.node_files or self._request.node_setup):
            raise HostError(f"the files that {self._late.name} is to be set up with are gone")
        self._late.remove()
        try:
            self._start(self._late, image)
        except BaseException:
            self._late.remove()
            raise
        return self._late

    def remove(self, machine: Machine) -> None:
        assert isinstance(machine, VirtualMachine)
        machine.remove()

    def destroy(self) -> None:
        scope.each(VirtualMachine.remove, [*self._first, self._late, self._surveyed])
        daemon.kill_all(self.site.folder)
        shutil.rmtree(self.site.folder / "vms", ignore_errors=True)

    def _disk(self) -> Disk:
        path = self.site.profile.image or ""
        try:
            if format_ := disks.format_of(path):
                return Disk(Path(path), format_)
        except ValueError as error:
            raise HostError(str(error)) from None
        raise HostError(f"{path} is no longer a disk")

    def _survey(self, into: Path) -> None:
        machine, disk = self._surveyed, self._disk()
        run = functools.partial(_run, machine)
        with events.span("step", f"boot {disk.path.name}, to read its Kubernetes version"):
            try:
                self._hub.start()
                self._boot(machine, disk)
                before = found = survey.look(run, str(disk.path))
                if self._change(machine):
                    found = survey.look(run, str(disk.path))
            finally:
                self.destroy()
        if not found.kubernetes:
            raise UsageError(f"{disk.path} is not a node image: no kubeadm or kubelet runs on it")
        found.removed_plugins += sorted(set(before.plugins) - set(found.plugins))
        (into / "found.json").write_text(found.model_dump_json())

    def _start(self, machine: VirtualMachine, image: NodeImage) -> None:
        disk = self._disk()
        _require_unchanged(disk.path, image.boot_ref)
        self._boot(machine, disk)
        port = machine.port
        place = (machine.name, port.mac, f"{port.address}/{port.cluster.prefixlen}", port.gateway)
        joined = _run(machine, _JOIN.read_text(), *place)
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

    def _change(self, machine: VirtualMachine) -> bool:
        if asked := bool(self._request.node_files or self._request.node_setup):
            changes.apply(self._request, "amd64", machine.name, functools.partial(_run, machine))
        return asked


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
