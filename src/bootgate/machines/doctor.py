"""What this host offers, and the command that fixes what it lacks. Nothing is started."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bootgate.artifacts import debian, system
from bootgate.core import paths
from bootgate.core.errors import HostError
from bootgate.machines.engine import Engine, cgroups, host, kernel, private
from bootgate.machines.qemu import programs as qemu

_DISK_GB = 8
# On cgroup v2 containerd takes an instance for each container, pause containers included.
_INOTIFY_INSTANCES_A_NODE = 100
# Each node runs a systemd, a kubelet and a runtime, and all count against one user.
_INOTIFY_FOLDER = Path("/proc/sys/fs/inotify")
_INOTIFY = {"max_user_instances": (256, 512), "max_user_watches": (65536, 524288)}
# Each feature: what needs it, and whether the default profile does.
_FEATURES = {
    "vxlan": ("flannel and Calico", True),
    "br_netfilter": ("flannel", True),
    "ipset": ("network policy", True),
    "ipip": ("the kind-calico-ipip profile", False),
    "ipv6": ("`ipFamily: ipv6` and `dual`", False),
    "ipvs": ("`kubeProxyMode: ipvs`", False),
}


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    found: str
    # A shell command; empty when there is nothing to fix.
    fix: str = ""
    # False if a default run may well work without it.
    required: bool = True

    def __str__(self) -> str:
        return f"{self.name}: {self.found}" + (f"; try `{self.fix}`" if self.fix else "")


def examine() -> list[Check]:
    engines, reasons = host.search(first_only=True)
    engine = engines[0] if engines else None
    checks = [_engine(engine, reasons), _root(engine)]
    if engine or sys.platform == "linux":
        checks.append(_cgroups(engine))
    if sys.platform == "linux" and (engine is None or engine.shares_kernel):
        checks += [*_kernel(), *_inotify(engine), system_packages(required=engine is None)]
    return [*checks, _virtual_machines(), *_cache()]


def for_nodes(engine: Engine | None, count: int) -> list[Check]:
    """What `count` container nodes cannot do without, apart from the engine and the kernel."""
    if sys.platform != "linux" or not (engine is None or engine.shares_kernel):
        return []
    return [_cgroups(engine), *(check for check in _inotify(engine, count) if check.required)]


def no_engine() -> Check:
    reasons = host.search(first_only=True)[1]
    found = "; ".join([*reasons, *filter(None, [private.obstacle()])])
    return Check("there is no container engine", False, found, _engine(None, reasons).fix)


def kernel_lacks(features: Iterable[str], engine: Engine | None = None) -> list[str]:
    """The features that are surely absent. Pass the engine: its kernel may not be this one."""
    if engine and not engine.shares_kernel:
        return []
    return [name for name, present in kernel.probe(features).items() if present is False]


def kernel_fix(features: Iterable[str]) -> str:
    """The command that loads these features, if the kernel has them as modules."""
    return _as_root(f"modprobe -a {' '.join(kernel.MODULES[name] for name in features)}")


def _as_root(command: str) -> str:
    return command if system.is_root() else f"sudo {command}"


def _engine(engine: Engine | None, reasons: list[str]) -> Check:
    if engine:
        return Check("engine", True, f"{engine.name} {engine.version} ({engine.arch})")
    obstacle = private.obstacle()
    if not obstacle:
        return Check("engine", True, "no Docker or Podman answers; the private engine will be used")
    found = "; ".join([*reasons, obstacle])
    if sys.platform != "linux":
        fix = "open -a Docker" if shutil.which("docker") else "brew install --cask docker-desktop"
    elif "permission denied" in " ".join(reasons).lower():
        fix = 'sudo usermod -aG docker "$USER" && newgrp docker'
    elif os.environ.get("DOCKER_HOST"):
        fix = "unset DOCKER_HOST"
    elif shutil.which("dockerd"):
        fix = _as_root("systemctl start docker")
    else:
        fix = system.install_command(["docker.io" if shutil.which("apt-get") else "podman"])
    return Check("engine", False, found, fix)


def _root(engine: Engine | None) -> Check:
    if system.is_root():
        return Check("root", True, "yes")
    if engine:
        return Check("root", True, "no; with a working engine none is needed")
    return Check("root", False, "no; without an engine it is needed", "sudo -s", required=False)


def _cgroups(engine: Engine | None) -> Check:
    version = engine.cgroup_version if engine else cgroups.version()
    if engine and engine.rootless and version == 1:
        found = "v1; a rootless engine needs v2 to run nodes"
        return Check("cgroups", False, found, "sudo bootgate run --engine private")
    if not engine and system.is_root() and not os.access(cgroups.ROOT, os.W_OK) and version == 2:
        return Check("cgroups", False, "v2, read-only", f"mount -o remount,rw {cgroups.ROOT}")
    return Check("cgroups", True, f"v{version}")


def _kernel() -> Iterator[Check]:
    for name, present in kernel.probe(_FEATURES).items():
        user, required = _FEATURES[name]
        if present is False:
            found = f"absent; needed for {user}"
            yield Check(f"kernel {name}", False, found, kernel_fix([name]), required)
        else:
            found = "present" if present else "unknown; telling takes root"
            yield Check(f"kernel {name}", True, found, required=required)


def _inotify(engine: Engine | None, nodes: int = 2) -> Iterator[Check]:
    unified = (engine.cgroup_version if engine else cgroups.version()) == 2
    for name, (least, advised) in _INOTIFY.items():
        if not (path := _INOTIFY_FOLDER / name).exists():
            continue
        value, why = int(path.read_text()), "several nodes at once can run out"
        if required := unified and name == "max_user_instances":
            least = nodes * _INOTIFY_INSTANCES_A_NODE
            why = f"on cgroup v2 each container takes one, and {nodes} nodes need up to {least}"
        if value >= least:
            yield Check(f"inotify {name}", True, str(value), required=required)
        else:
            fix = _as_root(f"sysctl -w fs.inotify.{name}={max(advised, 2 * least)}")
            yield Check(f"inotify {name}", False, f"{value}; {why}", fix, required)


def system_packages(*, required: bool = True) -> Check:
    wanted = debian.builders()
    if not (absent := system.missing(wanted)):
        return Check("system packages", True, ", ".join(wanted))
    names = ", ".join(absent)
    if system.is_root() and shutil.which("apt-get"):
        return Check("system packages", True, f"{names}: will be installed when first needed")
    found = f"no {names}; needed for the private engine and to build images from packages"
    return Check("system packages", False, found, system.install_command(absent), required)


def _virtual_machines() -> Check:
    name = "virtual machines"
    if why := qemu.obstacle():
        return Check(name, False, why, required=False)
    to_unpack = () if debian.find_unpacked(qemu.PACKAGES) else debian.SYSTEM_PACKAGES
    absent = system.missing(["openssh-client", *to_unpack])
    if absent and not (system.is_root() and shutil.which("apt-get")):
        found = f"no {', '.join(absent)}; needed to test a disk"
        return Check(name, False, found, system.install_command(absent), required=False)
    if why := qemu.kvm_lacks():
        found = f"emulated, and about {qemu.EMULATION_SLOWDOWN} times as slow: {why}"
        fix = 'sudo usermod -aG kvm "$USER" && newgrp kvm' if "may not" in why else ""
        return Check(name, False, found, fix, required=False)
    return Check(name, True, f"{qemu.KVM} can be opened", required=False)


def _cache() -> Iterator[Check]:
    move = "export BOOTGATE_CACHE=/var/tmp/bootgate"
    try:
        folder = paths.cache()
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, HostError) as error:
        yield Check("cache", False, f"cannot be written: {error}", move)
        return
    if os.statvfs(folder).f_flag & getattr(os, "ST_NOEXEC", 0):
        yield Check("cache", False, f"{folder} is mounted noexec", move)
    else:
        yield Check("cache", True, str(folder))
    free = shutil.disk_usage(folder).free / 1e9
    if free >= _DISK_GB:
        yield Check("disk", True, f"{free:.0f} GB free")
    else:
        yield Check("disk", False, f"{free:.1f} GB free; a first run needs {_DISK_GB}", move)
