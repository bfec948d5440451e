"""A machine's serial console, and what it says about a boot."""

import re
from pathlib import Path

from bootgate.core.errors import BootgateError, Explained, HostError
from bootgate.machines.base import MULTI_USER_REACHED

_KEPT_BYTES = 1 << 20
_ESCAPE = re.compile(
    r"\x1b(\[[0-?]*[ -/]*[@-~]|[\]P][^\x07\x1b]*(\x07|\x1b\\)|.)|[\0-\x08\x0b-\x1f]"
)
_NO_ROOT = r"Dropping to a shell|dracut-initqueue.*Could not boot"
# A boot never gets past these.
_DEAD_ENDS = {
    r"No bootable device": "the BIOS finds nothing to boot; a UEFI disk needs `firmware: uefi`",
    r"No bootable option|UEFI Interactive Shell": (
        "UEFI finds nothing to boot; a BIOS disk needs `firmware: bios`"
    ),
    r"grub rescue>|grub> |you need to load the kernel first": "GRUB cannot load a kernel",
    r"Kernel panic - not syncing": "its kernel panics",
    _NO_ROOT: "its initramfs finds no root",
    r"(You are in|Entering) emergency mode|Reached target .*Emergency Mode": (
        "systemd stops in emergency mode"
    ),
}
_UP = re.compile(rf"\S+ login: |{MULTI_USER_REACHED}")
_TELLING = re.compile(r"Timed out|Dependency failed|FAILED|error:|ALERT!")


class Unentered(BootgateError):
    """A first boot that did not end in a login. Its console is all the evidence that there is."""

    # Its path and digest, if it failed before there was a cluster to tell them.
    disk: tuple[str, str] | None = None

    def __init__(self, message: str, console: str) -> None:
        super().__init__(message)
        self.console = console


class DoesNotBoot(Unentered, Explained):
    pass


class CannotEnter(Unentered, HostError):
    pass


class Console:
    """All of a machine's boots are in one file."""

    def __init__(self, file: Path) -> None:
        self._file, self._mark = file, file.with_suffix(".start")

    def begin_boot(self) -> None:
        self._file.touch()
        self._mark.write_text(str(self._file.stat().st_size))

    def has_begun(self) -> bool:
        return self._file.stat().st_size > int(self._mark.read_text())

    def text(self, start: int = 0) -> str:
        try:
            with self._file.open("rb") as file:
                file.seek(max(start, self._file.stat().st_size - _KEPT_BYTES))
                return _ESCAPE.sub("", file.read().decode(errors="replace"))
        except FileNotFoundError:
            return ""

    def this_boot(self) -> str:
        return self.text(int(self._mark.read_text())) if self._mark.exists() else ""


def dead_end(text: str) -> str | None:
    """Why the boot cannot go on, with the console's own words."""
    for sign, reason in _DEAD_ENDS.items():
        if found := re.search(rf"(?m)^.*?({sign}).*", text):
            before = filter(_TELLING.search, text[: found.start()].splitlines()[-200:])
            return reason + quoted("\n".join([*list(before)[:3], found[0]]))
    return None


def may_lack_driver(text: str) -> bool:
    """Whether a boot that failed found no root, or does not say why it stopped."""
    return bool(re.search(f"{_NO_ROOT}|Unable to mount root", text)) or not dead_end(text)


def is_up(text: str) -> bool:
    return bool(_UP.search(text))


def quoted(text: str) -> str:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    return "".join(f"\n  console: {line[:200]}" for line in lines[-4:])
