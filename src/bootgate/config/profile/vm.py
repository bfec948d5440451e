"""A profile's `vm` keys: what each virtual machine is given, and how to get into it."""

import re
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, model_validator

from bootgate.config.profile import values
from bootgate.config.profile.fields import from_folder
from bootgate.config.userfile import Refusal, SettingsFile

Firmware = Literal["auto", "bios", "uefi"]
# Below these, kubeadm's preflight fails, and the disk would get the blame.
_LEAST_CPUS, _LEAST_MIB = 2, 2048
_MOST_CPUS, _MOST_MIB = 128, 1 << 20


def _mebibytes(given: object) -> int:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *(?:([mg])i?b?)?", str(given).strip().lower())
    if not match:
        raise ValueError(f"{given!r} is not a size such as 4G or 3072M")
    return round(float(match[1]) * (1024 if match[2] == "g" else 1))


def _user(text: str) -> str:
    return values.matching(r"\w[\w.-]{0,31}", text, "a user name")[0]


def _key(path: Path, base: Path) -> Path:
    path = values.existing(path, base)
    if path.suffix == ".pub":
        raise ValueError(f"{path} is the public half; name the private key")
    if path.stat().st_mode & 0o077:
        raise ValueError(f"ssh ignores a key that others can read; run `chmod 600 {path}`")
    return path


class Vm(SettingsFile, use_attribute_docstrings=True):
    cpus: int = 2
    """For each node, 2 to 128."""
    memory: Annotated[int, BeforeValidator(_mebibytes)] = 3072
    """For each node, as `4G` or `4096M`, from `2G` to `1024G`. A plain number is MiB."""
    firmware: Annotated[Firmware, BeforeValidator(values.one_of(*get_args(Firmware)))] = "auto"
    """`bios` or `uefi`, without Secure Boot. `auto` is UEFI for a GPT disk with no BIOS boot
    code."""
    user: Annotated[str, AfterValidator(_user)] | None = None
    """An account that the disk has: root, or one with passwordless sudo. Without it, cloud-init is
    asked to make the account `bootgate`."""
    identity_file: Annotated[Path, from_folder(_key)] | None = None
    """The private key of `user`, which only you may read. Set both or neither."""

    @model_validator(mode="after")
    def _check(self) -> "Vm":
        if not _LEAST_CPUS <= self.cpus <= _MOST_CPUS:
            raise Refusal(f"use {_LEAST_CPUS}, which kubeadm needs, to {_MOST_CPUS}", "cpus")
        if not _LEAST_MIB <= self.memory <= _MOST_MIB:
            raise Refusal(
                f"that is {self.memory} MiB; use 2G, which kubeadm needs, to 1024G", "memory"
            )
        if bool(self.user) != bool(self.identity_file):
            given = "user" if self.user else "identity_file"
            raise Refusal("user and identityFile go together; set both or neither", given)
        return self
