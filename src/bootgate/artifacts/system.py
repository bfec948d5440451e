"""The few things that must be installed on the host itself."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from bootgate.artifacts import store
from bootgate.core import events, paths, process
from bootgate.core.errors import HostError

DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
# What shows that a package is there: programs on PATH, or a file.
_SIGNS = {
    "mmdebstrap": ["mmdebstrap"],
    "debian-archive-keyring": [str(DEBIAN_KEYRING)],
    "util-linux": ["unshare", "nsenter", "setsid"],
    "openssh-client": ["ssh", "ssh-keygen"],
    "uidmap": ["newuidmap"],
}


def is_root() -> bool:
    return os.geteuid() == 0


def missing(packages: Iterable[str]) -> list[str]:
    """Those of `packages` that are absent. An unknown one is looked for as a program."""
    return [name for name in packages if not all(map(_exists, _SIGNS.get(name, [name])))]


def install_command(packages: Iterable[str]) -> str:
    names = " ".join(packages)
    sudo = "" if is_root() else "sudo "
    if not shutil.which("apt-get") and shutil.which("dnf"):
        return f"{sudo}dnf install {names.replace('debian-archive-keyring', 'debian-keyring')}"
    return f"{sudo}apt-get update; {sudo}apt-get install --no-install-recommends {names}"


def require(*packages: str, purpose: str) -> None:
    """Install what is missing if this is root on a host with apt; otherwise say how to."""
    if missing(packages) and is_root() and shutil.which("apt-get"):
        with store.exclusive(paths.cache() / "apt.lock", "another run's apt-get"):
            if absent := missing(packages):
                _install(absent)
    if absent := missing(packages):
        raise HostError(f"{purpose} needs {', '.join(absent)}. Run: {install_command(absent)}")


def apt_environment() -> dict[str, str]:
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    env["PATH"] = env.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
    # apt reads only the lower-case proxy variables.
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"):
        if name in env:
            env.setdefault(name.lower(), env[name])
    return env


def _exists(sign: str) -> bool:
    return Path(sign).exists() if sign.startswith("/") else bool(shutil.which(sign))


def _install(packages: list[str]) -> None:
    apt = ["apt-get", "-q", "-o", "DPkg::Lock::Timeout=120"]
    env = apt_environment()
    with events.span("step", f"install {', '.join(packages)} on this host"):
        # An unrelated source may fail; only the install's result counts.
        process.run([*apt, "update"], timeout=300, env=env, check=False)
        install = [*apt, "install", "-y", "--no-install-recommends", *packages]
        process.run(install, timeout=600, env=env)
