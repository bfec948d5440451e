"""Debian packages, fetched and signature-checked by mmdebstrap."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from bootgate.artifacts import store, system, tools
from bootgate.config import versions
from bootgate.core import events, process
from bootgate.core.errors import HostError

SYSTEM_PACKAGES = ("mmdebstrap", "debian-archive-keyring", "util-linux")
_UNWANTED = ("doc", "info", "lintian", "locale", "man")


def builders() -> tuple[str, ...]:
    """The host's packages with which this user builds a root."""
    return (*SYSTEM_PACKAGES, *(() if system.is_root() else ("uidmap",)))


def require_builders() -> None:
    _require(builders(), "Building a Debian root")


def root_tarball(packages: Sequence[str]) -> Path:
    """A Debian root with `packages` installed, as a tar."""

    def build(folder: Path) -> None:
        options = [f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in _UNWANTED]
        options += ["--dpkgopt=path-include=/usr/share/doc/*/copyright"]
        options += ["--dpkgopt=force-unsafe-io"]
        # mmdebstrap copies these two from the host.
        options += ['--customize-hook=: > "$1/etc/resolv.conf"; : > "$1/etc/hostname"']
        mode = "root" if system.is_root() else "unshare"
        _mmdebstrap(packages, "apt", mode, options, folder / "root.tar")

    return store.cached("debian", _key(packages, "apt"), build) / "root.tar"


def has_root_tarball(packages: Sequence[str]) -> bool:
    return store.find("debian", _key(packages, "apt")) is not None


def unpacked(packages: Sequence[str]) -> Path:
    """A folder with the /usr and /etc of `packages` and all they need. No script of theirs runs."""

    def build(folder: Path) -> None:
        mode = "root" if system.is_root() else "chrootless"
        _mmdebstrap(packages, "extract", mode, [], folder / "root")
        for name in _UNWANTED:
            shutil.rmtree(folder / "root/usr/share" / name, ignore_errors=True)
        for name in ("usr", "etc"):
            (folder / "root" / name).rename(folder / name)
        shutil.rmtree(folder / "root")

    return store.cached("debian", _key(packages, "folder"), build)


def find_unpacked(packages: Sequence[str]) -> Path | None:
    """What `unpacked` gives, if that takes no download."""
    return store.find("debian", _key(packages, "folder"))


def launcher(root: Path, program: str) -> list[str]:
    """The command that runs an unpacked program with its own libraries, whatever the host's are."""
    loader = next((root / "usr/lib").glob("*-linux-gnu/ld-linux-*.so.*"))
    return [str(loader), "--library-path", str(loader.parent), str(root / program)]


def _key(packages: Sequence[str], variant: str) -> object:
    return [versions.pins()["debian"]["suite"], tools.host_arch(), variant, _pinned(packages)]


def _pinned(packages: Sequence[str]) -> list[str]:
    patterns = versions.pins()["debian"]["packages"]
    return sorted({f"{name}={patterns[name]}" if name in patterns else name for name in packages})


def _require(packages: Sequence[str], purpose: str) -> None:
    if sys.platform != "linux":
        raise HostError("building from Debian's packages needs a Linux host; use a pulled image")
    system.require(*packages, purpose=purpose)


def _mmdebstrap(
    packages: Sequence[str], variant: str, mode: str, options: list[str], target: Path
) -> None:
    _require(builders() if mode == "unshare" else SYSTEM_PACKAGES, "Getting Debian's packages")
    suite = versions.pins()["debian"]["suite"]
    argv = ["mmdebstrap", f"--mode={mode}", f"--variant={variant}", *options]
    argv += [f"--keyring={system.DEBIAN_KEYRING}", '--aptopt=Acquire::Retries "3"']
    argv += [f"--include={name}" for name in _pinned(packages)]
    argv += [suite, str(target)]
    env = system.apt_environment()
    scratch = target.parent / "scratch"
    scratch.mkdir()
    if mode != "unshare":  # whose subordinate ids may not enter the user's home
        env["TMPDIR"] = str(scratch)
    if mode == "root" and process.run(["unshare", "--mount", "true"], timeout=10, check=False).ok:
        # However it ends, its mounts and processes end with it.
        argv = ["unshare", "--mount", "--pid", "--kill-child", "--mount-proc", *argv]
    shown = ", ".join(packages[:3]) + (", ..." if len(packages) > 3 else "")
    with events.span("step", f"get Debian packages ({shown})"):
        process.run(argv, timeout=1800, env=env)
    shutil.rmtree(scratch)
