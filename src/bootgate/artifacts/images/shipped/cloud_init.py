"""Let a disk whose cloud-init accepts only its own cloud read the NoCloud volume.

The lines that name the cloud are overwritten in place with `#` or spaces. No file changes its
size, so that works on any file system and volume, and needs no machine to mount them.
"""

import re
import stat
from collections.abc import Iterator

import yaml
from pydantic import BaseModel

from bootgate.artifacts.images.shipped.files import Files
from bootgate.machines.qemu.disk import Patch

# A key, and the lines that go on with its value.
_SOURCES = re.compile(rb"""(?m)^["']?datasource_list["']? *:.*(\n([ \t#\]-].*|\r?$))*""")
_FORCED = re.compile(rb"(?m)^[ \t]*datasource *:.*")
_ARGUMENT = re.compile(rb"(?i)(?<=[ =])(ci\.datasource|ci\.ds|ds)=(?!nocloud)\w+(?=\s)")
_BOOT_FILES = ("/boot/grub/grub.cfg", "/boot/grub2/grub.cfg", "/boot/grub2/grubenv")


class Opening(BaseModel):
    patches: list[Patch] = []
    # For the report.
    added: list[str] = []
    # The data sources that each kind of setting named.
    named: dict[str, str] = {}


def opening(files: Files) -> Opening:
    found = Opening()
    for path, match, byte in _restrictions(files):
        for line in re.finditer(rb"[^\r\n]+", match[0]):
            place = files.locate(path, match.start() + line.start(), line[0])
            found.patches += [Patch(offset, size, ord(byte)) for offset, size in place]
        key, value = re.split(
            r"[:=]", re.sub("#.*", "", match[0].decode(errors="replace")), maxsplit=1
        )
        key, sources = key.strip("\t '\""), ", ".join(re.findall(r"\w+", value)) or "nothing"
        found.named.setdefault(key, sources)
        found.added.append(
            f"{path} without its `{key}` ({sources}), so that cloud-init reads NoCloud"
        )
    return found


def _restrictions(files: Files) -> Iterator[tuple[str, re.Match[bytes], str]]:
    settings = ["/etc/cloud/cloud.cfg", *_inside(files, "/etc/cloud/cloud.cfg.d", ".cfg")]
    lists = [(path, match) for path in settings for match in _SOURCES.finditer(_read(files, path))]
    # The last one counts, and the one before it would then take its place.
    while lists and not _allows_seed(lists[-1][1][0]):
        yield *lists.pop(), "#"
    for match in _FORCED.finditer(_read(files, path := "/etc/cloud/ds-identify.cfg")):
        if not _allows_seed(match[0].strip()):
            yield path, match, "#"
    for path in (*_BOOT_FILES, *_inside(files, "/boot/loader/entries", ".conf")):
        yield from ((path, match, " ") for match in _ARGUMENT.finditer(_read(files, path)))


def _allows_seed(setting: bytes) -> bool:
    try:
        return "nocloud" in str(yaml.safe_load(setting)).lower()
    except yaml.YAMLError:
        # The image's own mistake, which is not to be repaired.
        return True


def _inside(files: Files, folder: str, ending: str) -> list[str]:
    names = [each.name for each in found.sub_file_entries] if (found := files.get(folder)) else []
    return [f"{folder}/{name}" for name in sorted(names) if name.endswith(ending)]


def _read(files: Files, path: str) -> bytes:
    file = files.get(path)
    return file.read() if file and stat.S_ISREG(file.file_mode) else b""
