"""The programs that bootgate's own commands use on a node, for an image that lacks some of them.

They are those of the image built from packages, so a script behaves alike on every image.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from bootgate.artifacts import gomod, store, tools
from bootgate.artifacts.images import userland
from bootgate.config.versions import pins
from bootgate.core.errors import HostError
from bootgate.machines.confinement import TOOLBOX

_FROM_DEBIAN = """
    base64 basename cat chmod chown chroot comm cp cut date dd df dirname du env false head id
    install ln ls md5sum mkdir mkfifo mknod mktemp mv nproc od readlink realpath rm rmdir seq
    sha256sum sleep sort stat sync tac tail tee timeout touch tr true truncate uname uniq wc
    awk cmp diff find grep sed tar xargs
    findmnt flock mount mountpoint nsenter setpriv setsid umount unshare
    pgrep pkill ps sysctl ip ss ctr
"""
PROGRAMS = (*_FROM_DEBIAN.split(), "crictl")
_DEBIANS_NAME = {"awk": "mawk"}
_MARK = "bootgate-lacks:"
# Shell text that needs no program. BusyBox's and Toybox's take other options, so they do not count.
SURVEY = f"""
for name in {" ".join(PROGRAMS)}; do
    found=
    for folder in $(IFS=:; echo ${{IMAGE_PATH:-$PATH}}); do
        [ -f "$folder/$name" ] && [ -x "$folder/$name" ] && found=$folder/$name && break
    done
    for box in /bin/busybox /usr/bin/busybox /sbin/busybox /bin/toybox /usr/bin/toybox; do
        [ "$found" -ef $box ] && found=
    done
    [ -n "$found" ] || echo "{_MARK}$name"
done
"""


def lacking(surveyed: str) -> list[str]:
    """From what SURVEY printed."""
    return re.findall(rf"^{_MARK}(\w+)$", surveyed, re.MULTILINE)


def described(names: Sequence[str]) -> list[str]:
    return [f"{', '.join(names)} in {TOOLBOX}, for bootgate's own commands alone"] if names else []


def files(names: Sequence[str], arch: str) -> dict[str, bytes | Path]:
    """By their paths on a node, less the first slash. All are programs or libraries."""
    if not names:
        return {}
    try:
        held = folder(arch, crictl="crictl" in names)
    except HostError as error:
        raise HostError(
            f"the image lacks {', '.join(names)}, which bootgate needs and cannot get: {error}"
        ) from error
    top = TOOLBOX[1:]
    (loader,) = held.glob("lib/ld-linux*")
    start = f"{TOOLBOX}/lib/{loader.name} --library-path {TOOLBOX}/lib"
    chosen: dict[str, bytes | Path] = {}
    for name in names:
        if name == "crictl":
            chosen[f"{top}/bin/{name}"] = held / name
            continue
        for part in (held / f"{name}.parts").read_text().split():
            chosen[f"{top}/{part}"] = held / part
        script = f'#!/bin/sh\nexec {start} {TOOLBOX}/libexec/{name} "$@"\n'
        chosen[f"{top}/bin/{name}"] = script.encode()
    return chosen


def folder(arch: str, *, crictl: bool = True) -> Path:
    """In the cache. `NAME.parts` lists the files that a program needs."""
    if arch != tools.host_arch():
        raise HostError(f"Debian's programs for {arch} cannot be had on this host")
    key = [pins()["debian"]["suite"], arch, PROGRAMS]
    if whole := store.find("toolbox", [key, True]):
        return whole

    def build(into: Path) -> None:
        names = {name: _DEBIANS_NAME.get(name, name) for name in _FROM_DEBIAN.split()}
        for name, (program, libraries) in userland.programs(names).items():
            parts = {f"lib/{library}": content for library, content in libraries.items()}
            parts[f"libexec/{name}"] = program
            for part, content in parts.items():
                (into / part).parent.mkdir(exist_ok=True)
                (into / part).write_bytes(content)
            (into / f"{name}.parts").write_text("\n".join(parts))
        if crictl:
            (into / "crictl").write_bytes((gomod.programs("crictl", arch) / "crictl").read_bytes())

    return store.cached("toolbox", [key, crictl], build)
