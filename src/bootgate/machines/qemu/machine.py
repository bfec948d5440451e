"""One virtual machine: its files, its power switch, and ssh to it."""

import contextlib
import os
import shutil
import socket
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from bootgate.config.profile.model import Role
from bootgate.config.profile.vm import Vm
from bootgate.core import process
from bootgate.core.converge import Condition, Impossible, NotConverged, Seen, converge, scaled
from bootgate.core.errors import HostError
from bootgate.machines.base import MachineDown
from bootgate.machines.qemu import console, programs, seed
from bootgate.machines.qemu.daemon import Daemon
from bootgate.machines.qemu.disk import Disk, Patch
from bootgate.machines.qemu.network import Hub, Port
from bootgate.machines.ssh import Link, SshMachine, Unreachable, as_root

# systemd gives a unit 90 s to stop, and as much again to the processes that are then left.
_SHUTDOWN_SECONDS = 200
_PORT_ROUNDS = 5
_POWER_OFF = ("systemd-run", "--quiet", "--no-block", "systemctl", "poweroff")
Controller = Literal["virtio", "pvscsi"]
_DRIVES = {
    "virtio": ("virtio-blk-pci,drive=root,bootindex=0,addr=5", "virtio-blk-pci,drive=seed,addr=6"),
    "pvscsi": ("pvscsi,addr=5", "scsi-hd,drive=root,bootindex=0", "scsi-cd,drive=seed"),
}


class VirtualMachine(SshMachine):
    stays_off = True
    script_seconds = 120

    def __init__(
        self, name: str, role: Role, settings: Vm, folder: Path, hub: Hub, port: Port
    ) -> None:
        """`folder` lies beside the hub's."""
        self.settings, self.port = settings, port
        self._folder, self._hub = folder, hub
        self._qemu = Daemon(self._folder)
        self._switched_off = self._folder / "off"
        self.console = console.Console(self._folder / "console.log")
        ipv6 = port.ipv6[0].partition("/")[0] if port.ipv6 else ""
        super().__init__(self.new_link(name), name, role, (port.address, ipv6))

    def new_link(self, name: str, *options: str) -> Link:
        """The user's ssh configuration is left out: it is not about this machine."""
        own = ["-F", str(self._folder / "ssh_config"), "-oStrictHostKeyChecking=accept-new"]
        return Link(name, "vm", [*own, *options], self._folder)

    def create(self, disk: Disk, patches: Sequence[Patch], controller: Controller) -> None:
        folder, settings = self._folder, self.settings
        folder.mkdir(parents=True)
        disk.overlay(folder / "disk", patches)
        public_keys = []
        for kind in () if settings.identity_file else seed.KEY_TYPES:
            generate = [
                "ssh-keygen",
                "-q",
                "-t",
                kind,
                "-N",
                "",
                "-C",
                self.name,
                "-f",
                f"key-{kind}",
            ]
            process.run(generate, timeout=30, cwd=folder)
            public_keys.append((folder / f"key-{kind}.pub").read_text().strip())
        if settings.identity_file:
            (folder / "key").symlink_to(settings.identity_file)
        seed.write(folder / "seed", self.name, self.port, public_keys)
        (folder / "ignition").write_text(seed.ignition(self.name, public_keys))
        if controller == "pvscsi":
            (folder / "pvscsi").touch()
        (folder / "uuid").write_text(str(uuid.uuid4()))
        if settings.firmware == "uefi" or (settings.firmware == "auto" and disk.needs_uefi()):
            for source, name in zip(programs.uefi(), ("uefi", "uefi-variables"), strict=True):
                shutil.copyfile(source, folder / name)

    def remove(self) -> None:
        if self._folder.exists():
            self.link.close()
            self._qemu.kill()
            shutil.rmtree(self._folder)

    def runs(self) -> bool:
        return self._folder.exists() and self._qemu.runs()

    def forget_host_key(self) -> None:
        (self._folder / "known_hosts").unlink(missing_ok=True)

    def require_power(self) -> None:
        """MachineDown if it is off, and HostError if that is neither its own doing nor ours."""
        self._hub.require_up()
        if self._qemu.runs():
            return
        if self._switched_off.exists():
            raise MachineDown(f"{self.name} is switched off")
        if self._qemu.ended_by_itself():
            raise MachineDown(f"{self.name} has switched itself off")
        raise HostError(f"the QEMU of {self.name} has ended: {self._qemu.last_words()}")

    def require_up(self) -> None:
        self.require_power()
        try:
            super().require_up()
        except Unreachable as error:
            # Nothing lies between here and there, so the silence is the machine's own.
            self.require_power()
            raise MachineDown(f"{error}{console.quoted(self.console.this_boot())}") from None

    def boot(self) -> str:
        self.require_power()
        if reason := console.dead_end(self.console.this_boot()):
            raise Impossible(f"{self.name} does not come back: {reason}")
        return super().boot()

    def power_off(self, *, clean: bool) -> None:
        self._leaving = self.boot()
        if clean:
            self._shut_down()
        self._switched_off.touch()
        # What the machine had not yet written to its disk goes with the process.
        self._qemu.kill()
        self.link.close()

    def power_on(self) -> None:
        for _ in range(_PORT_ROUNDS):
            if self._qemu.runs():
                return
            self._start()
            # Another process may take the port between our choosing it and QEMU's binding it.
            if "forwarding rule" not in self._qemu.last_words():
                break
        self.require_power()

    def _shut_down(self) -> None:
        # sshd may be gone before it has answered, so only the machine's end counts.
        argv = self.link.argv(as_root(_POWER_OFF))
        asked = process.run(argv, timeout=scaled(60), env=self.env, check=False)
        if asked.code not in (0, 255):
            raise HostError(f"cannot shut {self.name} down: {asked.stderr.strip()}")

        def look() -> Seen:
            return Seen(not self._qemu.runs(), console.quoted(self.console.this_boot()))

        converge(Condition(f"{self.name} has shut down", look), timeout=_SHUTDOWN_SECONDS)
        with contextlib.suppress(MachineDown):
            self.require_power()

    def _start(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            ssh_port = int(listener.getsockname()[1])
        self._write_ssh_config(ssh_port)
        self.console.begin_boot()
        self._qemu.start(programs.emulator(*self._options(ssh_port)), programs.environment())
        self._switched_off.unlink(missing_ok=True)

        def look() -> Seen:
            return Seen(self.console.has_begun() or not self._qemu.runs(), "its firmware is silent")

        try:
            converge(Condition(f"the QEMU of {self.name} has started", look))
        except NotConverged as error:
            raise HostError(str(error)) from None

    def _options(self, ssh_port: int) -> list[str]:
        """Every path is relative and ours, since a comma in one would start another option."""
        options = [
            *("-name", self.name, "-uuid", (self._folder / "uuid").read_text()),
            # Without graphics, the BIOS writes to the serial port too.
            *("-machine", "pc,graphics=off", *programs.processor()),
            *("-smp", str(self.settings.cpus), "-m", str(self.settings.memory)),
            *("-smbios", "type=1,serial=ds=nocloud"),
            *(
                "-chardev",
                "file,id=console,path=console.log,append=on",
                "-serial",
                "chardev:console",
            ),
            *self.port.options(ssh_port),
            # A flush reaches this host's page cache, which outlasts the machine's power.
            *("-drive", "id=root,if=none,file=disk,format=qcow2,cache=unsafe,werror=report"),
            *("-drive", "id=seed,if=none,file=seed,format=raw,readonly=on"),
            *("-device", "virtio-rng-pci,addr=7"),
            # Some boot loaders stop if there is no screen to draw their menu on.
            *("-device", "VGA,addr=2"),
        ]
        for device in _DRIVES["pvscsi" if (self._folder / "pvscsi").exists() else "virtio"]:
            options += ["-device", device]
        for key in seed.IGNITION_KEYS if (self._folder / "ignition").exists() else ():
            options += ["-fw_cfg", f"name={key},file=ignition"]
        if (self._folder / "uefi").exists():
            options += ["-drive", "if=pflash,format=raw,file=uefi,readonly=on"]
            options += ["-drive", "if=pflash,format=raw,file=uefi-variables"]
        return options

    def _write_ssh_config(self, port: int) -> None:
        def path(name: str) -> str:
            text = os.fspath(self._folder / name).replace("%", "%%")
            return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

        keys = sorted(self._folder.glob("key*"), reverse=True)
        lines = (
            *("HostName 127.0.0.1", f"Port {port}", f"User {self.settings.user or seed.USER}"),
            *(f"IdentityFile {path(key.name)}" for key in keys if not key.suffix),
            *("IdentitiesOnly yes", "HostKeyAlias vm"),
            # These cost an emulated processor least.
            *("KexAlgorithms ^curve25519-sha256", "Ciphers ^aes128-gcm@openssh.com"),
            *(f"UserKnownHostsFile {path('known_hosts')}", f"GlobalKnownHostsFile {os.devnull}"),
        )
        (self._folder / "ssh_config").write_text("\n".join(lines) + "\n")
