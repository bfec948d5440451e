"""Debian's QEMU and firmware, unpacked in the cache, and the processor that they can use."""

import functools
import os
import re
import sys
from pathlib import Path

from bootgate.artifacts import debian, tools
from bootgate.core import process
from bootgate.core.errors import HostError, UsageError

PACKAGES = ("qemu-system-x86", "qemu-utils", "ovmf")
# About how much longer a node's work takes under software emulation.
EMULATION_SLOWDOWN = 10
KVM = Path("/dev/kvm")
_CHOICE = "BOOTGATE_ACCELERATOR"
_BARE = ("-nodefaults", "-no-user-config", "-display", "none")


def obstacle() -> str | None:
    fits = sys.platform == "linux" and tools.host_arch() == "amd64"
    return None if fits else "disks and virtual machines need a Linux host on amd64"


@functools.cache
def root() -> Path:
    if why := obstacle():
        raise HostError(why)
    return debian.unpacked(PACKAGES)


def emulator(*arguments: str) -> list[str]:
    """The command for a QEMU that has only the devices in `arguments`."""
    firmware = (
        word for name in ("qemu", "seabios") for word in ("-L", f"{root()}/usr/share/{name}")
    )
    return [*debian.launcher(root(), "usr/bin/qemu-system-x86_64"), *_BARE, *firmware, *arguments]


def environment() -> dict[str, str]:
    """Or it would load the modules of a QEMU that the host has installed."""
    modules = root() / "usr/lib/x86_64-linux-gnu/qemu"
    return {**os.environ, "QEMU_MODULE_DIR": str(modules)}


def image_tool(
    *arguments: str | Path, timeout: float = 120, check: bool = True, program: str = "qemu-img"
) -> process.Result:
    argv = [*debian.launcher(root(), f"usr/bin/{program}"), *arguments]
    return process.run(argv, timeout=timeout, check=check, env=environment())


def uefi() -> tuple[Path, Path]:
    """The firmware, and the template of its variables."""
    folder = root() / "usr/share/OVMF"
    return folder / "OVMF_CODE_4M.fd", folder / "OVMF_VARS_4M.fd"


def describe() -> str:
    said = process.run(emulator("-version"), timeout=30, env=environment()).stdout
    version = re.search(r"version (\S+)", said)
    return f"qemu {version[1] if version else ''} ({'emulated' if why_emulated() else 'KVM'})"


def processor() -> list[str]:
    if why_emulated():
        # Five-level paging and nested virtualisation cost time, and no node needs them.
        return ["-accel", "tcg,thread=multi", "-cpu", "max,la57=off,svm=off"]
    return ["-accel", "kvm", "-cpu", "host"]


def why_emulated() -> str | None:
    """None if KVM is used."""
    if why := obstacle():
        raise HostError(why)
    choice = os.environ.get(_CHOICE) or None
    if choice not in (None, "kvm", "tcg"):
        raise UsageError(f"{_CHOICE} is kvm or tcg, not {choice!r}")
    if choice == "tcg":
        return f"{_CHOICE} is tcg"
    why = kvm_lacks() or _kvm_fails()
    if why and choice:
        raise HostError(f"{_CHOICE} is kvm, but {why}")
    return why


def kvm_lacks() -> str | None:
    """What is plain without starting anything."""
    if not re.search(r"(?m)^flags\s*:.* (vmx|svm)\b", Path("/proc/cpuinfo").read_text()):
        return "this processor offers no virtualisation"
    if not KVM.exists():
        return f"there is no {KVM}"
    return None if os.access(KVM, os.R_OK | os.W_OK) else f"this user may not open {KVM}"


@functools.cache
def _kvm_fails() -> str | None:
    """Under some hypervisors KVM opens and then runs nothing, so a BIOS is run to its end."""
    trial = emulator("-accel", "kvm", "-cpu", "host", "-no-reboot", "-boot", "reboot-timeout=0")
    try:
        done = process.run(trial, timeout=20, env=environment(), check=False)
    except process.CommandTimeout:
        return "a trial machine hung under KVM"
    return None if done.ok else f"a trial machine failed under KVM: {done.stderr.strip()[-200:]}"
