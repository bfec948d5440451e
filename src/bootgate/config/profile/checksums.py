"""What tells one profile from another of the same name, with none of its content."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from bootgate.config.profile.addons import Addon, Chart
from bootgate.config.profile.model import Profile
from bootgate.core.errors import UsageError

# These say which image is tested, and where; a report has fields of its own for that.
_ELSEWHERE = {"name", "origin", "provider", "cni", "kubernetes", "image"}
_ELSEWHERE |= {"vm", "hosts", "ssh_config", "registry_mirror", "registry_ca"}


def of_keys(profile: Profile, *, older: bool = False) -> dict[str, str]:
    """`older` reports count an archive by its absolute path, and a folder without its names."""
    keys = profile.model_dump(exclude=_ELSEWHERE, exclude_defaults=True)
    folder = "" if older else f"{Path(profile.origin).parent}/"
    if profile.pod_images:
        keys["pod_images"] = tuple(each.removeprefix(folder) for each in profile.pod_images)
    for node in keys.get("nodes", ()):
        if "image" in node:
            node["image"] = node["image"].removeprefix(folder)
    return {key: _checksum(getattr(profile, key), value, older) for key, value in keys.items()}


def _checksum(value: object, dumped: object, older: bool) -> str:
    """A file counts by its content, since another checkout has it under another path."""
    digest = hashlib.sha256()
    if isinstance(value, Path):
        with suppress(OSError):
            for file in sorted(value.iterdir()) if value.is_dir() else [value]:
                # The name of a patch says what it applies to.
                digest.update(b"" if older or file == value else os.fsencode(f"/{file.name}/"))
                digest.update(file.read_bytes() if file.is_file() else b"")
    elif isinstance(value, Chart):
        digest.update(_describe(value))
    elif isinstance(value, tuple) and all(isinstance(each, Addon) for each in value):
        digest.update(b"".join(map(_describe, value)))
    else:
        digest.update(repr(dumped).encode())
    return digest.hexdigest()[:12]


def _describe(source: Addon | Chart) -> bytes:
    keys = source.model_dump(exclude_defaults=True) | {"name": source.name}
    if isinstance(source, Addon):
        # An archive is built anew in each pipeline, with other bytes for the same image.
        keys["images"] = [Path(each).name if each[0] == "/" else each for each in source.images]
        with suppress(UsageError):
            keys["kustomize"] = source.kustomized_files()
    return json.dumps(keys, default=_content, sort_keys=True).encode()


def _content(path: Path) -> object:
    with suppress(OSError):
        if path.is_dir():
            return {each.name: each for each in path.iterdir() if each.name[0] != "."}
        return hashlib.sha256(path.read_bytes()).hexdigest()
    return ""
